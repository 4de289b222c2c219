"""Interruptions, and runs that would overlap."""

import re
import signal
import subprocess
import sys
import time
from collections import Counter
from datetime import timedelta

import pytest

from planner.live import hold, lease
from tests.lab import ApiError
from tests.live.harness import NODES, move, start, stop
from tests.live.interruptions import Line, cut_off, resume_after_each_cut
from tests.live.objects import budget, controller, deployment, node, pod, stateful_set

END = {"web": {"right": 1}, "db": {"left": 1}, "api": {"new": 1}, "bare": {"new": 1}, "eager": {None: 1}}


@pytest.fixture
def planned(site):
    """Every kind of step, beside a Pending pod."""
    site.add(node("left", 1), deployment("web"), ready=1)
    site.add(node("right", 1), stateful_set("db"), ready=2)
    small = [deployment("api", cpu="100m"), controller("ReplicaSet", "bare", 1, cpu="100m")]
    site.add(node("old", "500m"), *small, budget("api", minAvailable=1), ready=4)
    site.add(node("new", "500m"), pod("eager"), ready=4, pending=1)
    site.plan(
        [stop("web", "left"), move("api", "old", "new", "surge")],
        [move("db", "right", "left"), move("bare", "old", "new", "surge")],
        [start("web", "right")],
        emptied=["old"],
    )
    return site


def test_a_run_resumes_after_a_lost_connection_at_every_write(planned, monkeypatch):
    seen = set()

    def is_new(method, path, body):
        write = (
            method,
            path,
            "" if "policies" in path else re.sub(r"'resourceVersion': '\d+'", "", str(body)),
        )
        return write not in seen and not seen.add(write)

    line = Line(monkeypatch, is_new)
    with planned.watching() as record:
        result = resume_after_each_cut(planned, line, most_runs=80)
    assert result.exit_code == 0, result.output
    assert len(seen) > 25
    assert planned.placement() == END
    assert record.nodes == {"web": {"right"}, "db": {"left"}, "api": {"new"}, "bare": {"new"}}
    assert (record.fewest_ready["api"], record.fewest_ready["bare"]) == (1, 1)
    assert (planned.traces(), planned.cordoned()) == ([], {"old"})


@pytest.mark.parametrize("last_write", [r"/pods$", r"/api-.*/eviction$", r"/db-0/eviction$"])
def test_cleanup_removes_all_and_every_replica_is_wanted_again(planned, monkeypatch, last_write):
    def nodes():
        return [(each["metadata"]["labels"], each["spec"]) for each in planned.items(NODES)]

    before = nodes()
    cut_off(planned, monkeypatch, lambda method, path, body: bool(re.search(last_write, path)))
    left = planned.traces()
    listed = planned.planner("apply", "--cleanup", "--dry-run", kubeconfig=planned.operator).stdout
    assert "ValidatingAdmissionPolicy placement-planner" in listed
    assert planned.traces() == left != []

    planned.clean_up()
    planned.settle(ready=4, pending=1)
    assert {name: sum(counts.values()) for name, counts in planned.placement().items()} == dict.fromkeys(
        END, 1
    )
    assert (planned.traces(), nodes()) == ([], before)
    assert "0 objects" in planned.clean_up()


def test_a_resumption_that_is_stale_says_that_cleanup_is_due(site, monkeypatch):
    site.add(node("old"), deployment("web"), ready=1)
    site.add(node("new"))
    site.plan([move("web", "old", "new")])
    cut_off(site, monkeypatch, lambda method, path, body: "/nodes/" in path)
    site.remove(node("new"))
    assert "still in force" in site.apply(exits=4)


def test_the_hold_lapses_when_nobody_cleans_up(site, monkeypatch):
    site.add(node("old"), deployment("web"), ready=1)
    site.plan([stop("web", "old")], [start("web", "old")])
    monkeypatch.setattr(hold, "LAPSES_AFTER", timedelta(seconds=5))
    Line(monkeypatch, lambda method, path, body: path.endswith("/eviction"))
    (old,) = site.pods("web")
    site.apply(exits=1)
    site.lab.wait(
        lambda: [each["metadata"]["uid"] for each in site.pods("web")] not in ([], [old["metadata"]["uid"]])
    )
    assert site.lab.call("GET", hold.POLICY_PATH)


def test_signals_and_overlapping_runs_of_the_real_command(site):
    site.add(node("old"), deployment("web", 3), budget("web", maxUnavailable=1), ready=3)
    site.add(node("new"))
    site.plan(*([move("web", "old", "new", mode)] for mode in ("restart", "surge", "restart")))
    words = [sys.executable, "-m", "planner", "apply", site.plan_file, "--yes", "--kubeconfig", site.operator]
    site.lab.never_ready = lambda pod: True

    def make_ready():
        for each in site.pods("web"):
            try:
                site.set_ready(each, True)
            except ApiError as error:
                assert error.status == 404

    def running_on_new():
        return sum(
            each["spec"].get("nodeName") == "new" and each["status"]["phase"] == "Running"
            for each in site.pods("web")
        )

    with site.watching() as record:
        for count, ending in enumerate([signal.SIGINT, signal.SIGKILL], 1):
            # A child of a background job would inherit that SIGINT is ignored.
            previous = signal.signal(signal.SIGINT, signal.default_int_handler)
            with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
                signal.signal(signal.SIGINT, previous)
                try:
                    site.lab.wait(lambda count=count: running_on_new() == count)
                    if ending == signal.SIGKILL:
                        assert "another run is at work" in site.apply(exits=1)
                        refused = site.planner("apply", "--cleanup", kubeconfig=site.operator)
                        assert refused.exit_code == 1
                    run.send_signal(ending)
                    output = run.communicate(timeout=120)[0]
                finally:
                    run.kill()
            if ending == signal.SIGINT:
                assert run.returncode == 130
                assert "0 of 3 steps done" in output
            make_ready()
        site.lab.never_ready = None
        saved = site.plan_file.read_text()
        site.lab.call("PATCH", lease.PATH, {"spec": {"leaseDurationSeconds": 1}})
        site.plan_file.write_text(saved.replace('"surge"', '"restart"'))
        assert "a run of another plan was interrupted" in site.apply(exits=1)
        site.plan_file.write_text(saved)
        site.apply()
    assert site.placement() == {"web": {"new": 3}}
    assert record.fewest_ready == {"web": 2}
    assert site.traces() == []


def test_a_run_that_has_lost_its_lease_touches_nothing_more(site, monkeypatch):
    site.add(node("old"), deployment("web", 2), ready=2)
    site.add(node("new"))
    site.plan([move("web", "old", "new")], [move("web", "old", "new")])
    monkeypatch.setattr(lease, "TRUSTED_FOR", 0)

    def usurp(method, path, body):
        if path.endswith("/eviction"):
            site.lab.call("PATCH", lease.PATH, {"spec": {"holderIdentity": "another"}})

    Line(monkeypatch, usurp)
    assert "another run has taken the Lease over" in site.apply(exits=1)
    assert site.placement()["web"]["old"] >= 1
    assert site.lab.call("GET", lease.PATH)["spec"]["holderIdentity"] == "another"
    assert site.lab.call("GET", hold.POLICY_PATH)


def test_a_step_keeps_its_own_copy_when_the_run_resumes(site, monkeypatch):
    """Another step's copy being Ready is no reason to evict."""
    site.add(node("a", 1), node("b", 1), deployment("web", 2), ready=2)
    site.add(node("new"))
    site.plan([move("web", "a", "new", "surge"), move("web", "b", "new", "surge")])
    made = []
    site.lab.never_ready = lambda pod: pod["metadata"]["name"] == made[0]

    def at_the_eviction(method, path, body):
        if path.endswith("/pods"):
            made.append(body["metadata"]["name"])
            time.sleep(1.1)  # so that their ages differ
        return path.endswith("/eviction")

    with site.watching() as seen:
        cut_off(site, monkeypatch, at_the_eviction)
        assert "to become Ready" in " ".join(site.apply("--timeout", 3, exits=1).split())
    assert seen.fewest_ready == {"web": 2}


@pytest.mark.parametrize(
    "waves", [["ab", "ca"], ["ab bc"], ["ab ac"]], ids=["refill", "through one node", "two targets"]
)
def test_steps_of_one_workload_are_told_apart_after_every_write(site, monkeypatch, waves):
    steps = [[move("web", *route, "surge") for route in wave.split()] for wave in waves]
    sources = Counter(step["from"] for wave in steps for step in wave)
    site.add(*(node(name, count) for name, count in sources.items()), deployment("web", 2), ready=2)
    site.add(*(node(name) for name in "abc" if name not in sources))
    for name in sources:
        site.lab.call("PATCH", f"{NODES}/{name}/status", {"status": node(name)["status"]})
    plan = site.plan(*steps)
    line = Line(monkeypatch, lambda method, path, body: "/pods" in path and not path.endswith("/status"))
    with site.watching() as seen:
        result = resume_after_each_cut(site, line, most_runs=20)
    assert result.exit_code == 0, result.output
    assert (site.placement()["web"], seen.fewest_ready) == (plan.workloads[0].after, {"web": 2})
    assert "0 steps" in site.apply()


def test_a_pod_that_is_deleted_while_a_run_resumes_is_still_steered(site, monkeypatch, when, slow_exits):
    site.add(node("old"), deployment("web"), stateful_set("db"), ready=2)
    site.add(node("new"), node("roomy", 64))
    site.plan([move("web", "old", "new", "surge"), move("db", "old", "new")], emptied=["old"])
    cut_off(site, monkeypatch, lambda method, path, body: path.endswith("/pods"))
    slow_exits("db", 8)
    when("step_done", lambda: site.remove(site.pods("db")[0]))
    site.apply()
    assert site.placement() == {"web": {"new": 1}, "db": {"new": 1}}
