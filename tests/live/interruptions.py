"""A connection that is lost in the middle of a run."""

import re

from planner.live import lease
from planner.live.client import Client, Unreachable


class Line:
    """Goes dead once the API server has taken a write that `cuts` picks, before its answer arrives."""

    def __init__(self, monkeypatch, cuts):
        self.dead, original = False, Client._request

        def request(client, method, path, query, body=None, *media):
            if not self.dead:
                answer = original(client, method, path, query, body, *media)
                writes = method != "GET" and not query.get("dryRun") and not re.search("lease|review", path)
                if writes and cuts(method, path, body):  # the Lease's thread must not revive it
                    self.dead = True
            if self.dead:
                raise Unreachable("the line is dead")
            return answer

        monkeypatch.setattr(Client, "_request", request)


def let_lease_lapse(site):
    """Spares a test the wait for a dead holder's Lease."""
    site.lab.call("PATCH", lease.PATH, {"spec": {"leaseDurationSeconds": 1, "holderIdentity": None}})


def cut_off(site, monkeypatch, cuts):
    with monkeypatch.context() as patch:
        Line(patch, cuts)
        site.apply(exits=1)
    let_lease_lapse(site)


def resume_after_each_cut(site, line, most_runs):
    """The result of the last run."""
    for _ in range(most_runs):
        line.dead = False
        result = site.planner("apply", site.plan_file, "--yes", kubeconfig=site.operator)
        if not line.dead:
            break
        assert result.exit_code == 1
        assert "planner apply --cleanup" in result.stdout
        let_lease_lapse(site)
    return result
