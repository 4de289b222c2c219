"""Quotas, admission rules and a faltering API server refuse our requests."""

import json
import re

import pytest
import urllib3

from planner.live import marks
from planner.live.client import ApiError, Client
from tests import lab as labs
from tests.live.harness import move, start
from tests.live.interruptions import cut_off
from tests.live.objects import deployment, node, stateful_set


def limit_pods(site, hard):
    spec = {"hard": {"pods": str(hard)}}
    site.add({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": spec})
    status = spec | {"used": {"pods": str(len(site.lab.pods()))}}
    site.lab.wait(lambda: site.items("/api/v1/resourcequotas")[0]["status"] == status)


@pytest.fixture
def fix_owners(site):
    """Installs a rule that no pod's owner may change."""
    named = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "owners"}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]}
    unchanged = "object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences"
    validations = [{"expression": unchanged, "message": "owners are fixed", "reason": "Forbidden"}]
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule]},
            "validations": validations,
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": "owners", "validationActions": ["Deny"]},
    }
    objects = [named | {"kind": kind, "spec": spec} for kind, spec in specs.items()]

    def in_force():
        path = labs.path_of(site.lab.pods()[0])
        try:
            site.lab.call("PATCH", f"{path}?dryRun=All", {"metadata": {"ownerReferences": None}})
        except labs.ApiError as error:
            return "owners are fixed" in str(error)
        return False

    def install():
        site.add(*objects)
        site.lab.wait(in_force)

    yield install
    for each in objects:
        site.remove(each)
    site.lab.wait(lambda: not in_force())


@pytest.mark.parametrize("owner", [deployment, stateful_set])
def test_a_restart_needs_a_quota_that_is_at_most_full(site, owner):
    site.add(node("old"), owner("web", 2), ready=2)
    site.add(node("new"))
    site.plan([move("web", "old", "new")])
    limit_pods(site, 1)
    assert "quota default/team has 2 of 1 pods in use" in " ".join(
        site.apply("--timeout", 5, exits=1).split()
    )
    assert (site.placement(), site.traces()) == ({"web": {"old": 2}}, [])

    site.lab.call("DELETE", "/api/v1/namespaces/default/resourcequotas/team")
    limit_pods(site, 2)
    site.apply()
    assert site.placement() == {"web": {"old": 1, "new": 1}}


def test_a_surge_needs_room_in_its_quota(site):
    site.add(node("old"), deployment("web"), ready=1)
    site.add(node("new"))
    site.plan([move("web", "old", "new", "surge")])
    limit_pods(site, 1)
    output = site.apply(exits=1)
    assert "could not be replaced" in output
    assert "Wave 1" not in output


def test_a_start_may_not_take_the_share_of_a_quota_that_a_restart_frees(site):
    site.add(node("old"), deployment("web"), ready=1)
    limit_pods(site, 1)
    site.add(node("new"), deployment("api"))
    site.lab.wait(lambda: len(site.items("/apis/apps/v1/replicasets")) == 2)
    site.plan([move("web", "old", "new"), start("api", "new")])
    assert "default/api could not be replaced" in site.apply("--timeout", 5, exits=1)
    assert site.placement() == {"web": {"old": 1}}


def test_a_run_resumes_although_its_own_copy_has_filled_the_quota(site, monkeypatch):
    site.add(node("old"), deployment("web"), deployment("api"), ready=2)
    site.add(node("new"))
    site.plan([move("web", "old", "new", "surge")], [move("api", "old", "new", "surge")])
    limit_pods(site, 3)
    cut_off(site, monkeypatch, lambda method, path, body: path.endswith("/pods"))
    site.apply()
    assert site.placement() == {"web": {"new": 1}, "api": {"new": 1}}


def test_a_copy_that_could_not_be_handed_over_costs_no_eviction(site, fix_owners):
    site.add(node("old"), deployment("web"), ready=1)
    site.add(node("new"))
    site.plan([move("web", "old", "new", "surge")], emptied=["old"])
    fix_owners()
    assert "owners are fixed" in " ".join(site.apply(exits=1).split())
    site.settle(ready=1)
    assert (site.placement(), site.traces(), site.cordoned()) == ({"web": {"old": 1}}, [], set())


def test_cleanup_removes_the_rest_when_one_request_is_refused(site, monkeypatch, fix_owners):
    site.add(node("old"), deployment("web"), ready=1)
    site.add(node("new"))
    site.plan([move("web", "old", "new", "surge")], emptied=["old"])
    cut_off(site, monkeypatch, lambda method, path, body: path.endswith("/eviction"))
    site.settle(ready=1)
    (copy,) = site.pods("web")
    fix_owners()
    refused = site.planner("apply", "--cleanup", kubeconfig=site.operator)
    assert (refused.exit_code, site.cordoned()) == (1, set())
    assert {each.rpartition("/")[2] for each in site.traces()} == {copy["metadata"]["name"], marks.NAME}
    assert not any("admission" in each for each in site.traces())

    site.settle(ready=2)
    site.clean_up()
    site.settle(ready=1)
    assert site.traces() == []


def test_a_replica_that_is_down_gets_its_node_although_the_hold_cannot_be_changed(
    site, monkeypatch, slow_exits
):
    site.add(node("old"), stateful_set("db"), deployment("web"), ready=2)
    site.add(node("new", 2), node("roomy", 64))
    site.plan([move("db", "old", "new"), move("web", "old", "new")])
    slow_exits("db", 4)
    patch = Client.patch

    def failing(client, path, body, **options):
        if "policies" in path and all(each["spec"].get("nodeName") != "old" for each in site.pods("web")):
            raise ApiError(500, "etcdserver: leader changed")
        return patch(client, path, body, **options)

    monkeypatch.setattr(Client, "patch", failing)
    assert "leader changed" in site.apply(exits=1)
    assert (site.placement(), site.traces()) == ({"db": {"new": 1}, "web": {"new": 1}}, [])


@pytest.mark.parametrize("lands", [False, True])
def test_a_patch_or_a_deletion_that_meets_a_server_error_is_sent_again(site, monkeypatch, lands):
    site.add(node("old"), deployment("web"), ready=1)
    site.add(node("new"))
    site.plan([move("web", "old", "new", "surge")], emptied=["old"])
    cut_off(site, monkeypatch, lambda method, path, body: "/nodes/" in path)  # so that the Lease is patched
    original, failed = urllib3.HTTPSConnectionPool._make_request, set()

    def failing_once(pool, connection, method, url, **options):
        request = (method, url, re.sub(r'"resourceVersion": "\d+"', "", options.get("body") or ""))
        if method not in ("PATCH", "DELETE") or request in failed:
            return original(pool, connection, method, url, **options)
        failed.add(request)
        if lands:
            original(pool, connection, method, url, **options).drain_conn()
        return urllib3.HTTPResponse(json.dumps({"message": "etcdserver: timed out"}).encode(), status=500)

    monkeypatch.setattr(urllib3.HTTPSConnectionPool, "_make_request", failing_once)
    site.apply()
    assert {method for method, *_ in failed} == {"PATCH", "DELETE"}
    assert (site.placement(), site.traces()) == ({"web": {"new": 1}}, [])
