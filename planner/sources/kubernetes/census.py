"""Lists the workloads: one for each chain of controllers, whether or not its top is in the input."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from planner.cluster.findings import Finding
from planner.cluster.workloads import Pin
from planner.plan.wording import counted
from planner.sources.kubernetes.controllers import (
    deployment_behind,
    read_controller,
    wanted_by,
    with_rollout_surge,
)
from planner.sources.kubernetes.fields import dig
from planner.sources.kubernetes.live_pods import Head, Lineage, LivePod, is_static
from planner.sources.kubernetes.objects import CONTROLLER_KINDS, Key, Object, Objects, is_known
from planner.sources.kubernetes.owners import Owner, Template, is_manifest

_PINS: dict[str, Pin] = {"DaemonSet": "daemon", "Job": "running-job"}


def take_census(
    objects: Objects,
    lineage: Lineage,
    foreign: Sequence[Owner],
    pods: Mapping[Head, list[LivePod]],
    findings: list[Finding],
) -> Iterator[tuple[Owner, list[LivePod]]]:
    pods_of = {head.key: members for head, members in pods.items()}
    seen: set[Key] = set()
    for owner in foreign:
        seen.add(key := (owner.namespace, owner.kind, owner.name))
        yield owner, pods_of.get(key, [])
    below: dict[Key, list[Object]] = defaultdict(list)
    for each in objects.of(*CONTROLLER_KINDS):
        below[lineage.head_of(each).key].append(each)
    for key, controllers in below.items():
        if key in seen:
            continue
        seen.add(key)
        top, members = objects.get(*key), pods_of.get(key, [])
        found = read_controller(top, findings) if top else deployment_behind(key, controllers, findings)
        if found is None:
            continue
        if top and not members:
            findings.extend(_absent_pods(top.live))
        template, replica_sets = found.templates[0], [each for each in controllers if each is not top]
        if template.replicas is None and replica_sets:
            found = replace(found, templates=(replace(template, replicas=wanted_by(replica_sets)),))
        if top and top.metadata.deletion_timestamp:
            found = replace(found, templates=())  # it makes no more pods
        else:
            found = with_rollout_surge(found, replica_sets)
        spent = template.replicas == 0 and not found.manifest and (not top or key[1] in ("ReplicaSet", "Job"))
        if members or not spent:
            stripped = top is not None and not top.manifest and is_manifest(top.value)
            yield replace(found, pinned=_PINS.get(found.kind), stripped=stripped), members
    for head, members in pods.items():
        if head.key not in seen:
            pod = objects.get(*head.key) if head.key[1] == "Pod" else None
            if members or (pod and pod.manifest):
                yield (_lone_pod(pod) if pod else _implied(head, members)), members


def _lone_pod(pod: Object) -> Owner:
    templates = (Template(pod.value, pod.source, 1),) if pod.manifest else ()
    pin: Pin = "daemon" if is_static(pod) else "ownerless"
    metadata = {"labels": pod.metadata.labels, "annotations": pod.metadata.annotations}
    return Owner(
        "v1",
        "Pod",
        pod.namespace,
        pod.name,
        templates,
        pod.source,
        pod.manifest,
        pinned=pin,
        metadata=metadata,
    )


def _implied(head: Head, pods: list[LivePod]) -> Owner:
    namespace, kind, name = head.key
    known = kind in CONTROLLER_KINDS and is_known(head.api_version, kind)
    first = pods[0].blueprint
    return Owner(
        head.api_version or {"Job": "batch/v1", "ReplicationController": "v1"}.get(kind, "apps/v1"),
        kind,
        namespace,
        name,
        (),
        first.source,
        manifest=False,
        mode="surge" if known and kind in ("Deployment", "ReplicaSet") else "restart",
        pinned=_PINS.get(kind) if known else "unknown-controller",
        metadata={"labels": first.labels},
    )


def _absent_pods(controller: Object) -> Iterator[Finding]:
    counts = (
        dig(controller.value, "status", key) for key in ("replicas", "currentNumberScheduled", "active")
    )
    if count := next((each for each in counts if type(each) is int and each > 0), None):
        message = (
            f"{controller.kind} {controller.namespace}/{controller.name} has {counted(count, 'pod')}, "
            "but the input holds none; it is planned as not running"
        )
        fix = "add the output of `kubectl get pods -A -o json`"
        yield Finding("warning", "missing-pods", message, controller.source.at("status"), fix)
