"""What a step waits for, and for how long."""

import itertools

import pytest

from planner.live import pods
from planner.live.replacing import Replacement
from tests.lab import path_of
from tests.live.harness import move
from tests.live.objects import budget, claim_template, deployment, node, pod, stateful_set, volume


@pytest.fixture(autouse=True)
def tell_soon(monkeypatch):
    monkeypatch.setattr("planner.live.waves.WORTH_TELLING", 0.5)


def scratch(storage_class=""):
    spec = claim_template("scratch")["spec"] | {"storageClassName": storage_class}
    return [{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}]


def free_volume(name, storage_class=""):
    made = volume(name)
    made["spec"] |= {"claimRef": None, "storageClassName": storage_class}
    return made


def test_min_ready_seconds_and_a_grace_period_come_on_top_of_the_timeout(site, slow_exits):
    site.add(node("old"), deployment("web", spec={"minReadySeconds": 6}), stateful_set("db"), ready=2)
    site.add(node("new"))
    site.plan([move("web", "old", "new", "surge"), move("db", "old", "new")])
    slow_exits("db", 6)
    site.apply("--timeout", 4)
    assert site.placement() == {"web": {"new": 1}, "db": {"new": 1}}


def test_a_copy_whose_readiness_flaps_does_not_put_the_deadline_off(site, monkeypatch):
    site.add(node("old"), deployment("web"), ready=1)
    site.add(node("new"))
    site.plan([move("web", "old", "new", "surge")])
    advance, looks = Replacement.advance, itertools.count()

    def flap(task):
        look = next(looks)
        assert look < 500
        if not look:
            site.add(budget("web", minAvailable=9))
        for each in site.pods("web"):
            if each["spec"].get("nodeName") == "new" and each["status"]["phase"] == "Running":
                site.set_ready(each, bool(look % 2))
        return advance(task)

    monkeypatch.setattr(Replacement, "advance", flap)
    assert "waited 2 s" in site.apply("--timeout", 2, exits=1)


def test_only_a_replica_that_the_plan_found_unready_is_not_waited_for(site):
    site.add(node("old"), stateful_set("db", 2), ready=2)
    site.set_ready(site.pods("db")[1], False)
    site.add(node("new"))
    plan = site.solve("--drain", "old", "--allow-downtime", "--max-parallel", 1)
    assert {step.pod: step.unready for wave in plan.waves for step in wave} == {"db-0": None, "db-1": True}
    site.lab.never_ready = lambda _: True
    for _ in range(2):
        assert "pod db-0 to become Ready" in " ".join(site.apply("--timeout", 3, exits=1).split())
    site.set_ready(site.pods("db")[0], True)
    site.apply()
    assert site.placement() == {"db": {"new": 2}}


def test_a_pod_stays_gated_until_its_new_claim_is_bound(site, when):
    site.add(node("old"), free_volume("first"), deployment("web", volumes=scratch()), ready=1)
    site.add(node("new", 1), node("roomy", 64))
    site.plan([move("web", "old", "new")])
    gated = []

    def provision():
        gated.extend(filter(pods.is_gated, site.pods("web")))
        site.add(free_volume("second"))

    when("step_waits", provision, lambda leg, waiting: "be bound" in waiting.what)
    site.apply("--timeout", 60)
    assert (len(gated), site.placement()) == (1, {"web": {"new": 1}})


def test_a_claim_that_waits_for_its_consumer_holds_nothing_up(site):
    late = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "late"}}
    late |= {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    volumes = [free_volume(name, "late") for name in ("first", "second")]
    site.add(node("old"), late, *volumes, deployment("web", volumes=scratch("late")), ready=1)
    site.add(node("new", 1), node("roomy", 64))
    site.plan([move("web", "old", "new")])
    site.apply("--timeout", 60)
    assert site.placement() == {"web": {"new": 1}}


def test_a_nomination_that_the_scheduler_drops_is_made_again(site, when):
    """Kubernetes 1.33 drops it after a failed attempt."""
    site.add(node("old", 1), deployment("web"), ready=1)
    site.add(node("new", 1))
    site.plan([move("web", "old", "new", "surge")])

    def drop():
        (copy,) = filter(pods.is_surge_copy, site.pods("web"))
        site.lab.call("PATCH", f"{path_of(copy)}/status", {"status": {"nominatedNodeName": None}})

    when("wave_starts", lambda: site.add(pod("squatter", nodeName="new"), ready=2))
    when("step_waits", drop, lambda leg, waiting: "scheduled" in waiting.what)
    version = site.lab.call("GET", "/api/v1/pods?limit=1")["metadata"]["resourceVersion"]
    assert "to be scheduled" in " ".join(site.apply("--timeout", 4, exits=1).split())
    events = site.lab.watch(f"/api/v1/pods?resourceVersion={version}")
    statuses = (
        each["object"]["status"]
        for each in itertools.takewhile(lambda each: each["type"] != "DELETED", events)
    )
    nominations = [name for name, _ in itertools.groupby(each.get("nominatedNodeName") for each in statuses)]
    assert nominations.count("new") >= 2
