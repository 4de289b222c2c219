"""A plan's steps, divided into those that a run carries out and those that the operator must."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from planner.checker.availability import resumed_pairs
from planner.cluster.findings import InputError
from planner.cluster.source import NOWHERE
from planner.cluster.steps import Step
from planner.live import marks
from planner.live.view import View
from planner.plan.model import Plan, PlanStep, PlanWorkload

_OUTSIDE_KUBERNETES = {"rancher": "Rancher", "swarm": "Swarm"}


@dataclass(frozen=True, eq=False, slots=True)
class Leg:
    """A step, with its place in the plan."""

    step: PlanStep
    workload: PlanWorkload
    wave: int  # counted from 0
    paired: bool  # a stop that a later start resumes, or that start
    mark: str  # on the pod that it makes

    @property
    def source(self) -> str | None:
        return self.step.from_node

    @property
    def target(self) -> str | None:
        return self.step.to_node

    @property
    def subject(self) -> str:
        return f"{self.workload.id} (pod {self.step.pod})" if self.step.pod else self.workload.id


@dataclass(frozen=True)
class Itinerary:
    waves: list[list[Leg]]  # what this run carries out, numbered as in the plan
    manual: dict[Leg, str]  # with the reason why we cannot
    absent: list[str]  # nodes that the operator has yet to add
    postponed: list[Leg]  # they must wait for a manual step
    closing: frozenset[str]  # nodes that end up cordoned

    def legs_from(self, number: int) -> list[Leg]:
        return [leg for wave in self.waves[number:] for leg in wave]


def itinerary(plan: Plan, view: View) -> Itinerary:
    waves = legs_of(plan)
    ours = by_workload(leg for wave in waves for leg in wave)
    absent = set(plan.add_nodes) - view.cluster.node_by_name.keys()
    manual: dict[Leg, str] = {}
    for name, legs in list(ours.items()):
        if reason := next(filter(None, (_obstacle(leg, view, absent) for leg in legs)), None):
            manual |= dict.fromkeys(_not_yet_done(legs, view.counts(name)), reason)
            del ours[name]
    own = [[leg for leg in wave if leg.workload.id in ours] for wave in waves]

    # A later wave may need the room that a manual step frees. Other platforms' hosts share nothing with us.
    blocking = [leg.wave + 1 for leg in manual if leg.workload.platform not in _OUTSIDE_KUBERNETES]
    end = min(blocking, default=len(own))
    while sum(1 if leg.source else -1 for wave in own[:end] for leg in wave if leg.paired):
        end -= 1  # never leave a replica stopped
    postponed = [leg for wave in own[end:] for leg in wave]
    busy = {node for leg in (*manual, *postponed) for node in (leg.source, leg.target)}
    closing = {each.name for each in plan.nodes if each.change in ("emptied", "drained")} - busy
    return Itinerary(
        own[:end], manual, sorted(absent), postponed, frozenset(closing & view.cluster.node_by_name.keys())
    )


def legs_of(plan: Plan) -> list[list[Leg]]:
    """Room that is kept for an autoscaler needs no action, and is left out."""
    workloads = {each.id: each for each in plan.workloads}
    waves = [[step for step in wave if not step.reserve] for wave in plan.waves]
    for number, step in ((number, step) for number, wave in enumerate(waves) for step in wave):
        ends = (step.from_node is not None, step.to_node is not None, step.mode is not None)
        if step.workload not in workloads:
            problem = f"names {step.workload}, which the plan's workloads lack"
        elif ends != (step.action != "start", step.action != "stop", step.action == "move"):
            problem = f"has nodes or a mode that do not suit a {step.action}"
        else:
            continue
        raise InputError.at(NOWHERE, "bad-plan", f"a step of wave {number + 1} {problem}", "solve again")
    paired = resumed_pairs(
        [
            [Step(step.action, step.replica_class or step.workload, pod=step.pod) for step in wave]
            for wave in waves
        ]
    )
    return [
        [
            Leg(step, workloads[step.workload], number, (number, at) in paired, _mark(step, number, at))
            for at, step in enumerate(wave)
        ]
        for number, wave in enumerate(waves)
    ]


def _mark(step: PlanStep, wave: int, at: int) -> str:
    return marks.token(f"{wave}/{at}/{step.workload}/{step.from_node}/{step.to_node}")


def by_workload(legs: Iterable[Leg]) -> dict[str, list[Leg]]:
    grouped = defaultdict(list)
    for leg in legs:
        grouped[leg.workload.id].append(leg)
    return grouped


def shifted(counts: Counter[str], legs: Iterable[Leg]) -> Counter[str]:
    """One workload's replicas by node, after these steps."""
    after = Counter(counts)
    for leg in legs:
        after.update({node: change for node, change in ((leg.source, -1), (leg.target, 1)) if node})
    return after


def _obstacle(leg: Leg, view: View, absent: set[str]) -> str | None:
    workload = leg.workload
    if workload.platform in _OUTSIDE_KUBERNETES:
        return f"{_OUTSIDE_KUBERNETES[workload.platform]} is not reached through Kubernetes"
    if workload.platform == "gdc":
        return "VM Runtime moves its VMs itself, once their scheduling fields are patched"
    if workload.id not in view.cluster.workload_by_id:
        return None  # which makes the plan stale
    if leg.target in absent:
        return f"node {leg.target} has to be added first; then solve again"
    if workload.platform == "kubevirt":
        return None if leg.step.mode == "live" else "this VM has to be stopped or started"
    if not view.controllers_of(workload.id) and leg.source:
        return "only the pods of ReplicaSets and StatefulSets can be made again"
    return None


def _not_yet_done(legs: list[Leg], now: Counter[str]) -> list[Leg]:
    counts, done = Counter(legs[0].workload.before), 0
    for number, leg in enumerate(legs, 1):
        counts = shifted(counts, [leg])
        if counts == now and leg.workload.platform not in _OUTSIDE_KUBERNETES:
            done = number
    return legs[done:]
