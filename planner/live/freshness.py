"""Whether the rest of a plan still suits the cluster. Only what the plan touches can make it stale."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from planner.checker.verify import verify
from planner.cluster.steps import Step, Waves
from planner.cluster.workloads import ReplicaClass, Workload
from planner.live.itinerary import Itinerary, Leg
from planner.live.stops import Stale
from planner.live.view import View
from planner.plan.basis import basis_of, differences
from planner.plan.model import Basis, Plan
from planner.planning.wording import describe_violation

# The other aspects come from inventories and flags, or change as the plan is carried out.
_OF_A_TARGET = ("capacity", "labels", "taints", "cordon", "attach limits")
_OF_A_WORKLOAD = ("requests", "labels", "scheduling rules", "volumes")
_OF_A_MOVING_WORKLOAD = ("requests", "scheduling rules")  # a claim binds when its pod starts


def check_identity(plan: Plan, uid: str) -> None:
    saved = Basis(cluster_uid=plan.basis.cluster_uid, cluster_name=plan.basis.cluster_name)
    if found := differences(saved, Basis(cluster_uid=uid)):
        raise Stale(found[0].message)


def check_unchanged(plan: Plan, route: Itinerary, view: View, legs: list[Leg], moving: set[str]) -> None:
    """`legs` are still to be carried out, and the workloads in `moving` have had a step already."""
    found = [
        *_changed(plan, view, legs, moving),
        *_rescaled(view, legs),
        *_newcomers(plan, route, view),
    ]
    if found:
        raise Stale(*dict.fromkeys(found))


def check_safe(plan: Plan, view: View, waves: list[list[Leg]], first: int) -> None:
    """Replays the waves from number `first` on, against the rules that the cluster itself knows."""
    # An inventory's maxUnavailable may be the plan's limit, and the cluster cannot tell us of it.
    workloads = tuple(replace(each, max_unavailable=None) for each in view.cluster.workloads)
    cluster = replace(view.cluster, workloads=workloads)
    placement = {each.id: Counter(each.current) for each in cluster.classes}
    steps: Waves = [[] for _ in range(first)]
    class_of_pod: dict[tuple[str, str | None], ReplicaClass] = {
        (each.workload, pod.name): each
        for each in cluster.classes
        if each.role != "terminating"
        for pod in each.pods
    }
    for wave in waves:
        steps.append([])
        for leg in wave:
            workload, step = cluster.workload_by_id[leg.workload.id], leg.step
            replica = class_of_pod.get((workload.id, step.pod)) or _class_for(leg, workload, placement)
            if step.pod:
                class_of_pod[workload.id, step.pod] = replica
            placement[replica.id].update(
                {node: by for node, by in ((leg.source, -1), (leg.target, 1)) if node}
            )
            steps[-1].append(Step(step.action, replica.id, leg.source, leg.target, step.mode))
    found = [
        describe_violation(each)
        for each in verify(cluster, {name: +counts for name, counts in placement.items()}, steps)
        # The end state was judged against the breaches of the plan's start, which are not today's.
        if each.wave is not None
        and not (
            each.cause and each.cause.kind == "last-ready-replica" and each.cause.workload in plan.downtime
        )
    ]
    if found:
        raise Stale(*found)


def _class_for(leg: Leg, workload: Workload, placement: dict[str, Counter[str]]) -> ReplicaClass:
    """Classes are told apart anew on every read, so the plan's name for one is only a hint."""

    def fit(replica: ReplicaClass) -> tuple[bool, bool]:
        counts = placement[replica.id]
        has_one = counts[leg.source] > 0 if leg.source else counts.total() < replica.replicas
        return has_one, replica.id == leg.step.replica_class

    return max((each for each in workload.classes if each.role != "terminating"), key=fit)


def _changed(plan: Plan, view: View, legs: list[Leg], moving: set[str]) -> Iterator[str]:
    cluster, saved = view.cluster, plan.basis
    nodes: dict[str, tuple[str, ...]] = {leg.source: () for leg in legs if leg.source}
    nodes |= {leg.target: _OF_A_TARGET for leg in legs if leg.target}
    yield from (f"node {name} is gone" for name in sorted(nodes.keys() - cluster.node_by_name.keys()))
    nodes = {
        name: nodes[name] for name in nodes if name in cluster.node_by_name and name not in plan.add_nodes
    }

    # A manifest that is not deployed yet misleads the whole plan, whether or not its workload has steps.
    written = {name for name, aspects in saved.workloads.items() if "manifest" in aspects}
    undeployed = {each.id for each in plan.workloads if each.id in written and each.platform == "kubernetes"}
    workloads = {
        name: _OF_A_MOVING_WORKLOAD if name in moving else _OF_A_WORKLOAD
        for name in (*undeployed, *(leg.workload.id for leg in legs))
    }
    touched = replace(
        cluster,
        nodes=tuple(cluster.node_by_name[name] for name in nodes),
        workloads=tuple(each for each in cluster.workloads if each.id in workloads),
    )

    def narrowed(basis: Basis) -> Basis:
        return Basis(
            nodes=_narrowed(basis.nodes, {name: nodes[name] for name in nodes.keys() & saved.nodes.keys()}),
            workloads=_narrowed(
                basis.workloads, {name: workloads[name] for name in workloads.keys() & saved.workloads.keys()}
            ),
        )

    for each in differences(narrowed(saved), narrowed(basis_of(touched))):
        from_manifest = each.subject == "workload" and each.name in undeployed
        yield (
            f"workload {each.name} is not deployed as its manifest has it" if from_manifest else each.message
        )


def _narrowed(
    digests: dict[str, dict[str, str]], wanted: dict[str, tuple[str, ...]]
) -> dict[str, dict[str, str]]:
    return {
        name: {aspect: digests[name][aspect] for aspect in aspects if aspect in digests[name]}
        for name, aspects in wanted.items()
        if name in digests
    }


def _rescaled(view: View, legs: list[Leg]) -> Iterator[str]:
    """We never change a number of replicas, and a controller would undo it if we did."""
    shrinking = {leg.workload.id for leg in legs if not leg.target and not leg.paired}
    for name, planned in {leg.workload.id: leg.workload for leg in legs}.items():
        workload = view.cluster.workload_by_id[name]
        wanted = sum(each.replicas for each in workload.classes if each.role != "terminating")
        placed = sum(planned.after.values()) - sum(planned.reserved.values())
        if placed > wanted or (name in shrinking and placed < wanted):
            cause = f"it is set to {wanted}: scale it first"
            if workload.rollout_surge:
                cause = f"its rollout keeps {wanted}: finish or undo that first"
            yield f"the plan gives {name} {placed} replicas, but {cause}"


def _newcomers(plan: Plan, route: Itinerary, view: View) -> Iterator[str]:
    known = {each.id: each.before for each in plan.workloads}
    stepping = {step.workload for wave in plan.waves for step in wave}
    for replica in view.cluster.classes:
        if replica.occupies and replica.pinned != "running-job" and replica.workload not in stepping:
            for node in sorted(route.closing.intersection(replica.current)):
                if replica.current[node] > known.get(replica.workload, {}).get(node, 0):
                    yield f"{replica.workload} has a new pod on node {node}, which the plan empties"
