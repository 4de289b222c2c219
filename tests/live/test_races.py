"""The control plane acts on what it saw a moment ago, and others write between our reads and our writes."""

import json
import signal

import pytest

from planner.live import hold, marks, pods
from planner.live.client import Client
from planner.live.controllers import Controller
from tests.lab import ApiError, collection, path_of
from tests.live.harness import move, start, stop
from tests.live.objects import deployment, node, stateful_set


def is_refused(site, controller):
    """Whether the API server refuses the pod that this controller would make."""
    client = Client(None, site.operator)
    made = controller.read(client).new_pod(client, f"{controller.name}-9")
    try:
        site.lab.call("POST", f"{collection(made)}?dryRun=All", made)
    except ApiError as error:
        assert marks.NAME in str(error)
        return True
    return False


def once_before(monkeypatch, name, action):
    """Runs the action on the pod, just before the first real request of this kind."""
    original, pending = getattr(pods, name), [action]

    def request(client, pod, *arguments, **options):
        if pending and not options.get("dry_run"):
            pending.pop()(pod)
        original(client, pod, *arguments, **options)

    monkeypatch.setattr(pods, name, request)


def test_a_hold_that_was_dropped_does_not_vouch_for_the_next(site):
    """The API server goes on enforcing a policy for up to a second after it has changed."""
    site.add(node("only"), deployment("web"), stateful_set("db"), ready=2)
    both = [Controller.of(each) for each in site.lab.pods()]
    held = hold.Hold(Client(None, site.operator), "plan")
    for earlier in both:
        held.keep([])
        site.lab.wait(lambda: not any(is_refused(site, each) for each in both))
        held.keep([earlier])
        held.keep([])
        held.keep(both)
        assert [is_refused(site, each) for each in both] == [True, True]


def test_a_replica_set_is_held_until_it_has_seen_its_new_pod(site, monkeypatch, when):
    """One that has seen only the eviction would make a pod too many, and might then delete ours."""
    site.add(node("old"), deployment("web", 2), ready=2)
    site.add(node("new"))
    site.plan([move("web", "old", "new")])
    site.lab.wait(lambda: site.items("/apis/apps/v1/replicasets")[0]["status"].get("availableReplicas") == 2)
    site.lab.never_ready = lambda pod: True
    held_while_behind, held_after = [], []

    def held():
        return len(json.loads(site.lab.call("GET", hold.POLICY_PATH)["metadata"]["annotations"][marks.HELD]))

    def catch_up():
        held_while_behind.append(held())
        site.lab.signal_controllers(signal.SIGCONT)

    monkeypatch.setattr("planner.live.waves.WORTH_TELLING", 0.5)
    once_before(monkeypatch, "evict", lambda _: site.lab.signal_controllers(signal.SIGSTOP))
    when("step_waits", catch_up, lambda leg, waiting: "Ready" in waiting.what)
    lift = hold.Hold.lift
    monkeypatch.setattr(hold.Hold, "lift", lambda self: (held_after.append(held()), lift(self)))
    try:
        assert "to become Ready" in site.apply("--timeout", 5, exits=1)
    finally:
        site.lab.signal_controllers(signal.SIGCONT)
    assert (held_while_behind, held_after) == ([1], [0])
    assert site.placement() == {"web": {"old": 1, "new": 1}}


@pytest.mark.parametrize("owner", [deployment, stateful_set])
@pytest.mark.parametrize("moment", ["nominate", "ungate"])
def test_a_new_pod_that_is_deleted_stops_the_run_and_its_replica_comes_back(site, monkeypatch, owner, moment):
    site.add(node("old", 64), owner("web"), ready=1)
    site.add(node("new", 1))
    site.plan([move("web", "old", "new")], emptied=["old"])
    once_before(monkeypatch, moment, site.remove)
    assert "has failed or was deleted" in site.apply(exits=1)
    site.settle(ready=1)
    assert (site.traces(), site.cordoned()) == ([], set())
    site.apply()
    assert site.placement() == {"web": {"new": 1}}


@pytest.mark.parametrize("owner", [deployment, stateful_set])
def test_a_controller_that_gets_past_the_hold_is_named_at_once(site, monkeypatch, owner):
    """As it could through an API server that has not loaded the policy."""
    site.add(node("old"), owner("web"), ready=1)
    site.add(node("roomy", 64), node("new", 1))
    site.plan([move("web", "old", "new")], emptied=["old"])
    evict = pods.evict

    def evict_unheld(client, pod, *, dry_run=False, **options):
        if not dry_run:
            site.lab.call("DELETE", hold.BINDING_PATH)
            site.lab.wait(lambda: not is_refused(site, Controller.of(pod)))
        evict(client, pod, dry_run=dry_run, **options)
        if not dry_run:
            site.lab.wait(lambda: site.placement() == {"web": {"roomy": 1}})

    monkeypatch.setattr(pods, "evict", evict_unheld)
    output = site.apply("--timeout", 20, exits=1)
    (own,) = site.pods("web")
    assert f"pod {own['metadata']['name']} on node roomy" in " ".join(output.split())
    assert (site.placement(), site.traces()) == ({"web": {"roomy": 1}}, [])
    assert "has 1 on node roomy" in site.apply(exits=4)


@pytest.mark.parametrize("moment", ["nominate", "ungate", "unmark"])
def test_cleanup_goes_on_when_a_pod_vanishes_under_it(site, monkeypatch, moment):
    site.add(node("old"), deployment("web"), ready=1)
    site.add(node("new"))
    site.plan([stop("web", "old")], [start("web", "new")])

    def interrupt(_):
        raise KeyboardInterrupt

    once_before(monkeypatch, "nominate", interrupt)
    site.apply(exits=130)
    once_before(monkeypatch, moment, site.remove)
    site.clean_up()
    site.settle(ready=1)
    assert site.traces() == []


def test_a_controller_that_keeps_replacing_its_pending_pod_stops_the_run(site, monkeypatch):
    site.add(node("only", 1), deployment("api", tolerations=[{"operator": "Exists"}]), ready=1)
    spare = node("spare", 1) | {"spec": {"taints": [{"key": "kept", "effect": "NoSchedule"}]}}
    site.add(spare, deployment("web"), ready=1, pending=1)
    site.plan([move("api", "only", "spare")], [start("web", "only")])
    evict, withdrawn = pods.evict, []

    def evict_unheld(client, pod, **options):
        if not withdrawn and not options.get("dry_run"):
            site.lab.call("DELETE", hold.BINDING_PATH)
            site.lab.wait(lambda: not is_refused(site, Controller.of(pod)))
        evict(client, pod, **options)
        if not options.get("dry_run"):
            withdrawn.append(pod)
            assert len(withdrawn) < 30
            site.settle(ready=1, pending=1)

    monkeypatch.setattr(pods, "evict", evict_unheld)
    assert "still has a Pending pod" in " ".join(site.apply(exits=1).split())
    assert (site.placement(), site.traces()) == ({"api": {"only": 1}, "web": {None: 1}}, [])


def test_a_gate_that_a_webhook_gave_the_new_pod_stays_for_its_owner_to_remove(site, monkeypatch):
    theirs = {"name": "example.com/quota"}
    site.add(node("old", 64), deployment("web"), ready=1)
    site.add(node("new", 1))
    site.plan([move("web", "old", "new")])
    create, ungate, left = Client.create, pods.ungate, []

    def create_gated(client, path, body, **options):
        if body.get("kind") == "Pod":
            gates = [*body["spec"].get("schedulingGates", ()), theirs]
            body = body | {"spec": body["spec"] | {"schedulingGates": gates}}
        return create(client, path, body, **options)

    def ungate_in_turn(client, pod):
        ungate(client, pod)
        left.extend(site.lab.call("GET", path_of(pod))["spec"]["schedulingGates"])
        site.change(pod, {"spec": {"schedulingGates": None}})

    monkeypatch.setattr(Client, "create", create_gated)
    monkeypatch.setattr(pods, "ungate", ungate_in_turn)
    site.apply()
    assert (left, site.placement()) == ([theirs], {"web": {"new": 1}})
