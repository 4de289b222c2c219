"""What we ask of a pod, and what we do to one. A pod can go at any moment, so that is never an error here."""

from __future__ import annotations

import json

from planner.live import marks
from planner.live.client import ApiError, Client, unless_gone
from planner.live.kinds import POD, Json


def name_of(item: Json) -> str:
    return str(item["metadata"]["name"])


def annotation(item: Json, key: str) -> str | None:
    value: str | None = item["metadata"].get("annotations", {}).get(key)
    return value


def node_of(pod: Json) -> str | None:
    node: str | None = pod["spec"].get("nodeName")
    return node


def is_finished(pod: Json) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")


def is_active(pod: Json) -> bool:
    """Whether its controller counts it."""
    return not (pod["metadata"].get("deletionTimestamp") or is_finished(pod))


def is_ready(pod: Json) -> bool:
    return is_active(pod) and condition(pod, "Ready").get("status") == "True"


def condition(item: Json, name: str) -> Json:
    return next((each for each in item.get("status", {}).get("conditions") or () if each["type"] == name), {})


def controller_of(item: Json) -> Json:
    """Its controlling owner reference. That of a surge copy is the one that it is going to get."""
    if promised := annotation(item, marks.HEIR_OF):
        return dict(json.loads(promised))
    return next((each for each in item["metadata"].get("ownerReferences", ()) if each.get("controller")), {})


def is_surge_copy(pod: Json) -> bool:
    return annotation(pod, marks.HEIR_OF) is not None


def is_gated(pod: Json) -> bool:
    return {"name": marks.GATE} in pod["spec"].get("schedulingGates", ())


def evict(client: Client, pod: Json, *, dry_run: bool = False, only_unchanged: bool = False) -> None:
    """Never takes down a later pod of the same name."""
    fields = ("uid", "resourceVersion") if only_unchanged else ("uid",)
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name_of(pod)},
        "deleteOptions": {"preconditions": {field: pod["metadata"][field] for field in fields}},
    }
    with unless_gone():
        client.create(f"{POD.path_of(pod)}/eviction", eviction, dry_run=dry_run)


def delete(client: Client, pod: Json) -> None:
    client.delete(POD.path_of(pod), uid=pod["metadata"]["uid"])


def nominate(client: Client, pod: Json, node: str | None) -> None:
    """The scheduler tries a pod's nominated node before any other, with all of its filters."""
    _patch(client, pod, {"status": {"nominatedNodeName": node}}, "/status")


def renominate(client: Client, pod: Json, node: str) -> None:
    """Some schedulers drop a nomination after a failed attempt. Conflicts if the pod was bound meanwhile."""
    if not pod["status"].get("nominatedNodeName"):
        unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        _patch(client, pod, {"metadata": unchanged, "status": {"nominatedNodeName": node}}, "/status")


def ungate(client: Client, pod: Json) -> None:
    """Leaves the gates of others as they are by now."""
    _patch(client, pod, {"spec": {"schedulingGates": [{"name": marks.GATE, "$patch": "delete"}]}})


def let_onto(client: Client, pod: Json, node: str) -> None:
    """Lets a Pending pod past this node's reservation."""
    tolerations, toleration = pod["spec"].get("tolerations", []), toleration_for(node)
    if toleration not in tolerations:
        nominate(client, pod, node)
        _patch(client, pod, {"spec": {"tolerations": [*tolerations, toleration]}})


def toleration_for(node: str | None) -> Json:
    """Of the reservation of this node, or of every node."""
    match = {"operator": "Equal", "value": marks.token(node)} if node else {"operator": "Exists"}
    return {"key": marks.RESERVED, **match, "effect": "NoSchedule"}


def may_be_meant_for(pod: Json, node: str | None) -> bool:
    """A DaemonSet ties each of its pods to one node by name."""
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}).get("nodeSelectorTerms", ())
    fields = [field for term in terms for field in term.get("matchFields", ()) if field["operator"] == "In"]
    return not fields or any(node in field["values"] for field in fields)


def hand_over(client: Client, copy: Json, *, dry_run: bool = False) -> None:
    """Gives a surge copy to its ReplicaSet."""
    owners = [controller_of(copy), {"$patch": "replace"}]
    metadata = {"ownerReferences": owners, "annotations": {marks.HEIR_OF: None}}
    _patch(client, copy, {"metadata": metadata}, dry_run=dry_run)


def unmark(client: Client, pod: Json) -> None:
    annotations = dict.fromkeys((marks.TARGET, marks.STEP, marks.REPLACES))
    _patch(client, pod, {"metadata": {"labels": {marks.PLAN: None}, "annotations": annotations}})


def _patch(client: Client, pod: Json, change: Json, part: str = "", *, dry_run: bool = False) -> None:
    """Never changes a later pod of the same name."""
    path, uid = POD.path_of(pod), pod["metadata"]["uid"]
    body = change | {"metadata": {**change.get("metadata", {}), "uid": uid}}
    try:
        client.patch(path + part, body, strategic=True, dry_run=dry_run)
    except ApiError:
        if (now := client.find(path)) and now["metadata"]["uid"] == uid:
            raise
