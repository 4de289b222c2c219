"""A run stops at the first surprise, loses nothing, and leaves nothing."""

import json

import pytest

from planner.live import pods
from tests.live.harness import NODES, move, start, stop
from tests.live.objects import budget, deployment, node, pod, stateful_set

KARPENTER = "karpenter.sh/do-not-disrupt"
AUTOSCALER = "cluster-autoscaler.kubernetes.io/scale-down-disabled"


def block_evictions(site, app):
    """A budget that appears after the last check."""
    site.add(budget(app, minAvailable=9))
    site.lab.wait(
        lambda: site.items("/apis/policy/v1/poddisruptionbudgets")[0]["status"].get("observedGeneration")
    )


def before_the_first_eviction(monkeypatch, action):
    original, pending = pods.evict, [action]

    def evict(*arguments, **options):
        if pending:
            pending.pop()()
        original(*arguments, **options)

    monkeypatch.setattr(pods, "evict", evict)


@pytest.mark.parametrize("mode", ["restart", "surge"])
def test_a_refused_eviction_is_retried_until_the_deadline(site, monkeypatch, mode):
    site.add(node("old"), deployment("web", 2), ready=2)
    site.add(node("new"))
    site.plan([move("web", "old", "new", mode)], [move("web", "old", "new", mode)], emptied=["old"])
    before_the_first_eviction(monkeypatch, lambda: block_evictions(site, "web"))
    with site.watching() as seen:
        output = site.apply("--timeout", 5 if mode == "surge" else 2, exits=1)
    assert "for the eviction of pod web-" in output
    assert "The disruption budget web needs 9" in output
    assert "0 of 2 steps done" in output
    assert seen.fewest_ready == {"web": 2}
    site.settle(ready=2)
    assert site.placement() == {"web": {"old": 2}}
    assert (site.traces(), site.cordoned()) == ([], set())


def test_a_refusal_that_ends_lets_the_run_go_on(site, monkeypatch, when):
    site.add(node("old"), deployment("web", 2), ready=2)
    site.add(node("new"))
    site.plan([move("web", "old", "new")])
    monkeypatch.setattr("planner.live.waves.WORTH_TELLING", 0.3)
    before_the_first_eviction(monkeypatch, lambda: block_evictions(site, "web"))
    when("step_waits", lambda: site.remove(budget("web")))
    assert "waiting default/web, for the eviction" in site.apply()
    assert site.placement() == {"web": {"old": 1, "new": 1}}


@pytest.mark.parametrize(("mode", "end"), [("surge", {"old": 2}), ("restart", {"old": 1, "new": 1})])
def test_a_replacement_that_never_becomes_ready_stops_the_run(site, mode, end):
    site.add(node("old"), deployment("web", 2), ready=2)
    site.add(node("new"))
    site.plan([move("web", "old", "new", mode)], [move("web", "old", "new", mode)])
    site.lab.never_ready = lambda pod: True
    with site.watching() as seen:
        assert "to become Ready" in site.apply("--timeout", 4, exits=1)
    assert seen.fewest_ready == {"web": end["old"]}
    site.lab.wait(lambda: site.placement() == {"web": end})
    assert site.traces() == []


def test_a_node_removed_half_way_makes_the_rest_stale(site, when):
    site.add(node("old"), deployment("web", 2), ready=2)
    site.add(node("first"), node("second"))
    site.plan([move("web", "old", "first")], [move("web", "old", "second")], emptied=["old"])
    when("step_done", lambda: site.remove(node("second")))
    output = site.apply(exits=4)
    assert "node second is gone" in output
    assert "1 of 2 steps done" in output
    assert site.placement() == {"web": {"old": 1, "first": 1}}
    assert (site.traces(), site.cordoned()) == ([], set())


@pytest.mark.parametrize("owner", [deployment, stateful_set])
def test_a_stopped_replica_comes_back_when_the_run_stops(site, when, owner):
    site.add(node("old"), owner("web"), ready=1)
    site.add(node("new"))
    site.plan([stop("web", "old")], [start("web", "new")])
    when("step_done", lambda: site.remove(node("new")))
    site.apply(exits=4)
    site.settle(ready=1)
    assert site.traces() == []


def test_a_pod_that_lands_elsewhere_is_noticed(site, when):
    site.add(node("old"), deployment("web"), ready=1)
    site.add(node("new", 1))
    site.plan([move("web", "old", "new", "surge")])
    when("wave_starts", lambda: site.add(pod("squatter", nodeName="new"), ready=2))
    with site.watching() as seen:
        assert "landed on node old, not on new" in site.apply(exits=1)
    assert seen.fewest_ready["web"] == 1
    site.settle(ready=2)
    assert site.placement()["web"] == {"old": 1}


def test_targets_opt_out_of_autoscalers_and_other_pods_still_start(site, when):
    site.add(node("old"), deployment("web", 2), ready=2)
    site.add(node("plain"), node("marked", annotations={KARPENTER: "false", AUTOSCALER: "true"}))

    def annotations():
        return {
            each["metadata"]["name"]: each["metadata"].get("annotations", {}) for each in site.items(NODES)
        }

    before, during = annotations(), {}
    site.plan([stop("web", "old")], [start("web", "plain")], [move("web", "old", "marked")])

    def meanwhile():
        during.update(annotations())
        site.add(deployment("other"), ready=2)

    when("step_done", meanwhile)
    site.apply()
    for name in ("plain", "marked"):
        assert (during[name][KARPENTER], during[name][AUTOSCALER]) == ("true", "true")
    assert annotations() == before


def test_steps_for_the_operator_are_listed_first_and_hold_up_later_waves(site):
    site.add(node("old"), deployment("web", 2), pod("lone"), ready=3)
    site.add(node("new"))
    site.plan(
        [move("web", "old", "new"), move("lone", "old", "new")], [move("web", "old", "new")], emptied=["old"]
    )
    plan = json.loads(site.plan_file.read_text())
    plan["workloads"].append(plan["workloads"][0] | {"id": "shop/cart", "platform": "swarm"})
    plan["waves"][0].append(move("shop/cart", "host-1", "host-2"))
    site.plan_file.write_text(json.dumps(plan))
    output = site.apply(exits=1)
    assert output.index("Swarm is not reached through Kubernetes") < output.index("Wave 1")
    assert output.index("move default/lone (pod lone) from old to new") < output.index("Wave 1")
    assert site.placement()["web"] == {"old": 1, "new": 1}
    assert site.cordoned() == set()

    site.remove(pod("lone"))
    site.settle(ready=2)
    site.add(pod("lone", nodeName="new"), ready=3)
    assert "default/lone" not in site.apply(exits=1)
    assert site.placement()["web"] == {"new": 2}
    assert site.cordoned() == {"old"}
