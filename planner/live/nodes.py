"""What a run does to nodes. Each change is written together with the record of how to undo it."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass

from planner.cluster.nodes import CORDON
from planner.live import marks
from planner.live.client import ApiError, Client
from planner.live.kinds import NODE, Json
from planner.live.pods import annotation, name_of

OPT_OUTS = ("karpenter.sh/do-not-disrupt", "cluster-autoscaler.kubernetes.io/scale-down-disabled")
_ATTEMPTS = 8  # a kubelet's status update makes a write conflict


@dataclass(frozen=True, slots=True)
class Guard:
    protected: bool = False  # from autoscalers
    reserved: bool = False  # tainted, for our pods only
    cordoned: bool = False


class Guards:
    def __init__(self, client: Client, plan: str) -> None:
        self._client, self._plan = client, plan
        self._set: dict[str, Guard | None] = {}
        self._read = False
        # It stays set, as the scheduler may see a new pod before it sees that a taint has gone.
        self.has_reserved = False

    def keep(self, protected: Collection[str], reserved: Collection[str], cordoned: Collection[str]) -> None:
        """Guards just these nodes, and restores any other that this run or an earlier one changed."""
        if not self._read:
            left = self._client.items(NODE, selector=marks.PLAN)
            self._set, self._read = dict.fromkeys(map(name_of, left)), True
            taints = (taint for node in left for taint in node["spec"].get("taints", ()))
            self.has_reserved = any(taint["key"] == marks.RESERVED for taint in taints)
        self.has_reserved |= bool(reserved)
        for name in sorted({*self._set, *protected, *reserved, *cordoned}):
            guard = Guard(name in protected, name in reserved, name in cordoned)
            if guard != self._set.get(name):
                self._write(name, guard)
                self._set[name] = guard

    def lift(self, name: str, *, stays_cordoned: bool) -> None:
        self._write(name, Guard(cordoned=stays_cordoned), for_good=True)
        self._set.pop(name, None)

    def _write(self, name: str, guard: Guard, *, for_good: bool = False) -> None:
        for attempts_left in reversed(range(_ATTEMPTS)):
            if (node := self._client.find(NODE.path(name=name))) is None:
                return
            plan = None if for_good or guard == Guard() else self._plan
            try:
                self._client.patch(NODE.path(name=name), _change(node, guard, plan))
            except ApiError as error:
                if error.status not in (404, 409) or not attempts_left:
                    raise
            else:
                return


def _change(node: Json, guard: Guard, plan: str | None) -> Json:
    """The patch that puts `guard` on the node. With no plan, it leaves no mark."""
    before = json.loads(annotation(node, marks.RESTORE) or "{}")
    annotations: Json = {}
    for key in OPT_OUTS:
        if guard.protected:
            before.setdefault(key, annotation(node, key))
            annotations[key] = "true"
        elif key in before:
            annotations[key] = before.pop(key)
    spec: Json = {
        "taints": [each for each in node["spec"].get("taints", ()) if each["key"] != marks.RESERVED]
    }
    if guard.reserved:
        value = marks.token(name_of(node))
        spec["taints"].append({"key": marks.RESERVED, "value": value, "effect": "NoSchedule"})
    if guard.cordoned:
        before.setdefault("unschedulable", node["spec"].get("unschedulable"))
        spec["unschedulable"] = True
    elif "unschedulable" in before:
        spec["unschedulable"] = before.pop("unschedulable")
    metadata = {
        "resourceVersion": node["metadata"]["resourceVersion"],
        "labels": {marks.PLAN: plan},
        "annotations": annotations | {marks.RESTORE: json.dumps(before) if plan else None},
    }
    return {"metadata": metadata, "spec": spec}


def unguarded(node: Json) -> Json:
    """The node's labels, taints and cordon as they would be without a run."""
    if not marks.is_ours(node):
        return node
    before = json.loads(annotation(node, marks.RESTORE) or "{}")
    cordoned = bool(before.get("unschedulable", node["spec"].get("unschedulable")))
    ours = {marks.RESERVED} if cordoned else {marks.RESERVED, CORDON.key}
    taints = [each for each in node["spec"].get("taints", ()) if each["key"] not in ours]
    labels = {key: value for key, value in node["metadata"]["labels"].items() if key != marks.PLAN}
    spec = node["spec"] | {"taints": taints, "unschedulable": cordoned}
    return node | {"metadata": node["metadata"] | {"labels": labels}, "spec": spec}
