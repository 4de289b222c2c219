"""Rollouts, autoscalers and Jobs go on with their own work before and during a run."""

import re

import pytest
from typer.testing import CliRunner

from planner.cli.app import app
from planner.live.waves import Driver
from tests.lab import path_of
from tests.live.harness import app_of, is_ready, move, start
from tests.live.objects import budget, deployment, job, node, stateful_set


def is_bad(pod):
    return pod["spec"]["containers"][0]["image"] == "bad"


def stick_in_a_rollout(site, owner):
    """Its new pod runs beside the old ones, and never becomes Ready."""
    site.lab.never_ready = is_bad
    site.release(owner, "bad")
    site.lab.wait(
        lambda: [each["status"]["phase"] for each in site.lab.pods() if is_bad(each)] == ["Running"]
    )


def scale(site, owner, replicas, ready):
    site.change(owner, {"spec": {"replicas": replicas}})
    site.settle(ready)


@pytest.mark.parametrize("mode", ["restart", "surge"])
@pytest.mark.parametrize("arrive", [stick_in_a_rollout, lambda site, web: scale(site, web, 2, ready=2)])
def test_anothers_pod_on_the_target_is_not_the_replacement(site, mode, arrive):
    web = deployment("web")
    site.add(node("old", 1), web, ready=1)
    site.add(node("new"))
    site.plan([move("web", "old", "new", mode)])
    arrive(site, web)
    before = site.versions()
    assert "default/web has a new pod on node new" in site.apply("--timeout", 5, exits=4)
    assert site.versions() == before


def test_a_stuck_rollout_is_left_alone_and_can_be_drained_within_its_budget(site):
    """Its ReplicaSet would replace a stopped pod, and its budget counts from the Deployment's replicas."""
    web = deployment("web", 3)
    site.add(node("old", 8), web, budget("web", maxUnavailable=1), ready=3)
    stick_in_a_rollout(site, web)
    assert site.solve("--goal", "repair").waves == []

    site.add(node("new", 8))
    inventory = site.folder / "inventory.yaml"
    inventory.write_text("workloads: [{name: web, surge: false}]")
    plan = site.solve(inventory, "--drain", "old")
    assert [(step.action, step.mode) for wave in plan.waves for step in wave] == [("move", "restart")] * 4
    with site.watching() as seen:
        site.apply("--timeout", 20)
    assert (site.placement(), seen.fewest_ready) == ({"web": {"new": 4}}, {"web": 2})
    assert sum(map(is_bad, site.lab.pods())) == 1


def test_a_stateful_set_that_gets_another_revision_half_way_stops_the_run(site, when):
    db = stateful_set("db", 2, spec={"updateStrategy": {"type": "OnDelete"}})
    site.add(node("old"), db, ready=2)
    site.add(node("new"))
    site.plan([move("db", "old", "new")], [move("db", "old", "new")])

    def release():
        site.release(db, "bad")
        site.lab.wait(lambda: site.lab.call("GET", path_of(db))["status"]["observedGeneration"] == 2)

    when("step_done", release)
    assert "finish its rollout first" in " ".join(site.apply(exits=1).split())
    assert not any(map(is_bad, site.lab.pods()))


@pytest.fixture
def in_turn(site):
    """web moves, and then api."""
    site.add(node("old"), deployment("web"), deployment("api"), ready=2)
    site.add(node("new"), node("roomy", 64))
    site.plan([move("web", "old", "new")], [move("api", "old", "new")], emptied=["old"])
    return site


@pytest.mark.parametrize("name", ["web", "api"])
def test_a_workload_may_grow_once_its_steps_are_done(in_turn, monkeypatch, name):
    run = Driver.run

    def run_and_grow(driver, tasks, held):
        run(driver, tasks, held)
        if name in tasks[0].leg.subject:
            scale(in_turn, deployment(name), 2, ready=3)

    monkeypatch.setattr(Driver, "run", run_and_grow)
    in_turn.apply()
    assert (in_turn.placement()[name], in_turn.cordoned()) == ({"new": 1, "roomy": 1}, {"old"})
    assert "0 steps" in in_turn.apply()


@pytest.mark.parametrize(("roomy_is_open", "exits"), [(True, 0), (False, 4)])
def test_a_run_resumes_after_a_finished_workload_grew_unless_onto_an_emptied_node(
    in_turn, when, roomy_is_open, exits
):
    def interrupt():
        raise KeyboardInterrupt

    when("wave_starts", interrupt, lambda number, _: number == 1)
    in_turn.apply(exits=130)
    in_turn.clean_up()
    closed = [] if roomy_is_open else [node("new"), node("roomy")]
    for each in closed:
        in_turn.change(each, {"spec": {"unschedulable": True}})
    scale(in_turn, deployment("web"), 2, ready=3)
    for each in closed:
        in_turn.change(each, {"spec": {"unschedulable": None}})
    in_turn.apply(exits=exits)
    assert in_turn.placement()["api"] == {"new" if roomy_is_open else "old": 1}


def test_one_workloads_growth_does_not_finish_anothers_step(site):
    site.add(node("old"), deployment("web"), stateful_set("db"), deployment("api"), ready=3)
    site.add(node("new"), node("roomy", 64))
    site.plan([move("web", "old", "new"), move("db", "old", "new")], [move("api", "old", "new")])
    site.lab.never_ready = lambda pod: app_of(pod) == "db"
    site.apply("--timeout", 4, exits=1)
    site.change(deployment("web"), {"spec": {"replicas": 2}})
    site.lab.wait(lambda: sum(map(is_ready, site.pods("web"))) == 2)
    assert "pod db-0 to become Ready" in " ".join(site.apply("--timeout", 2, exits=1).split())
    assert site.placement()["api"] == {"old": 1}


def test_a_rollouts_extra_pod_is_not_taken_for_a_desired_replica(site):
    web = deployment("web", 3)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}}
    site.add(node("only", 8), web, scaler | {"spec": {"scaleTargetRef": target, "maxReplicas": 5}}, ready=3)
    stick_in_a_rollout(site, web)
    assert site.solve("--replicas", "max").workloads[0].reserved == {"only": 2}
    site.solve("--scale", "web=3")
    assert "its rollout keeps 4" in site.apply(exits=4)
    inventory = site.folder / "inventory.yaml"
    inventory.write_text("workloads: [{name: web, maxPerHost: 3}]")
    assert "finish or undo the rollout of default/web" in site.planner("explain", inventory).stdout


@pytest.mark.parametrize(("flags", "noted"), [([], []), (["--scale", "web=2"], ["2"])])
def test_a_patch_counts_no_rollouts_extra_pod(site, flags, noted):
    web = deployment("web", 3)
    site.add(node("old"), web, ready=3)
    stick_in_a_rollout(site, web)
    site.add(node("new"))
    dump = site.folder / "dump.json"
    dump.write_text(site.planner("snapshot").stdout)
    site.solve(dump, "--drain", "old", *flags, live=False)
    words = ["patch", "--plan", site.plan_file, dump, "--out-dir", site.folder / "patched"]
    result = CliRunner().invoke(app, [*map(str, words)])
    assert (result.exit_code, re.findall(r"The plan is for (\d+)", result.output)) == (0, noted)


def test_a_job_may_finish_once_it_has_started(site, when):
    site.add(node("large", 2), deployment("web"), ready=1)
    site.add(node("small", 1), job("batch", "2"), ready=1, pending=1)
    site.plan([move("web", "large", "small")], [start("batch", "large")])

    def finish():
        (started,) = site.pods("batch")
        site.lab.call("PATCH", f"{path_of(started)}/status", {"status": {"phase": "Succeeded"}})
        site.lab.wait(lambda: "completionTime" in site.lab.call("GET", path_of(job("batch")))["status"])

    when("step_done", finish, lambda leg: "batch" in leg.subject)
    assert "2 steps, each ending where the plan said" in site.apply()
    assert "0 steps" in site.apply()
