"""Changes to a workload's desired number of replicas."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from planner.cluster.model import Cluster
from planner.cluster.workloads import ReplicaClass, Workload
from planner.sources import limits
from planner.sources.eligibility import NodeFinder

_RACK = "cassandra.datastax.com/rack"


def desired(workload: Workload) -> int:
    return sum(each.replicas for each in workload.classes if each.role == "ordinary")


def specified(workload: Workload) -> int:
    """As its owner states it, without the extra pods of an unfinished rollout."""
    return desired(workload) - workload.rollout_surge


def is_scalable(workload: Workload) -> bool:
    return bool(workload.classes) and workload.classes[0].role == "ordinary"


def scaled(workload: Workload, replicas: int) -> Workload:
    """The workload as its controller would scale it. Cassandra's racks share the replicas evenly."""
    racks: dict[str | None, list[ReplicaClass]] = defaultdict(list)
    for each in workload.classes:
        if each.role == "ordinary":
            racks[each.spec.labels.get(_RACK) if workload.platform == "cassandra" else None].append(each)
    share, extra = divmod(replicas, len(racks))
    by_ordinal = workload.kind == "StatefulSet" or workload.platform == "cassandra"
    wanted: dict[str, int] = {}
    for position, rack in enumerate(racks.values()):
        wanted |= _shares(rack, share + (position < extra), by_ordinal)
    classes = (replace(each, replicas=wanted.get(each.id, each.replicas)) for each in workload.classes)
    return replace(workload, classes=tuple(classes), follows_nodes=False, rollout_surge=0)


def _shares(classes: list[ReplicaClass], replicas: int, by_ordinal: bool) -> dict[str, int]:
    """Existing replicas are kept in the controller's order. Any further ones get the newest template."""
    wanted = dict.fromkeys((each.id for each in classes), 0)
    if by_ordinal:
        named = sorted((len(pod.name), pod.name, each.id) for each in classes for pod in each.pods)
        for *_, identity in named[:replicas]:
            wanted[identity] += 1
    left = replicas - sum(wanted.values())
    ready_first = sorted(classes, key=lambda each: not each.ready)
    for each, most in [*((e, e.running) for e in ready_first), *((e, e.replicas) for e in classes)]:
        kept = max(0, min(left, most - wanted[each.id]))
        wanted[each.id] += kept
        left -= kept
    wanted[classes[0].id] += left
    return wanted


def with_followers_settled(cluster: Cluster) -> Cluster:
    """Gives each `perHost` workload that names no `replicas` the number that its nodes call for."""
    if not any(workload.follows_nodes for workload in cluster.workloads):
        return cluster
    finder = NodeFinder(node for node in cluster.nodes if node.offer is None)

    so_far = 0

    def settled(workload: Workload) -> Workload:
        nonlocal so_far
        first: ReplicaClass = workload.classes[0]
        total = (workload.min_per_host or 0) * sum(1 for _ in finder.usable(first.spec))
        if (so_far := so_far + total) > limits.REPLICAS:
            what = f"{workload.id} brings the cluster to {so_far:,} replicas"
            raise limits.past_limit(workload.source_of("perHost"), what, limits.REPLICAS)
        first = replace(first, replicas=max(0, total - (desired(workload) - first.replicas)))
        return replace(workload, classes=(first, *workload.classes[1:]), rollout_surge=0)

    workloads = (settled(each) if each.follows_nodes else each for each in cluster.workloads)
    return replace(cluster, workloads=tuple(workloads))


def with_reserve(workload: Workload, peak: int) -> Workload:
    """Adds a class that keeps room for the replicas from the desired number up to `peak`."""
    first = workload.classes[0]
    missing = peak - sum(each.replicas for each in workload.classes if each.occupies)
    if missing <= 0:
        return workload
    reserve = ReplicaClass(
        f"{workload.id}#reserve", workload.id, first.namespace, first.spec, missing, role="reserve"
    )
    return replace(workload, classes=(*workload.classes, reserve))
