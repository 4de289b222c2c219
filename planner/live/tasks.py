"""What every step in progress has in common."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from planner.live import pods
from planner.live.client import Client
from planner.live.controllers import Controller, Replicas
from planner.live.hold import Hold
from planner.live.itinerary import Leg
from planner.live.kinds import NODE, POD, Json
from planner.live.nodes import Guards, unguarded
from planner.live.stops import Stale, Stop

# A list by labels makes the server scan the namespace, so past this many it is listed whole, once.
FEW_CONTROLLERS = 3


@dataclass
class Scene:
    """What the steps of a run share."""

    client: Client
    plan: str  # its digest
    hold: Hold
    guards: Guards
    rehearsed: set[tuple[Controller, bool]] = field(default_factory=set)  # with whether a pod is added
    _seen: dict[str, dict[Controller, Replicas]] = field(default_factory=dict)  # by namespace
    _listed: dict[str, list[Json]] = field(default_factory=dict)

    def look_again(self) -> None:
        self._seen.clear()
        self._listed.clear()

    def replicas(self, controller: Controller) -> Replicas:
        namespace = controller.namespace
        seen = self._seen.setdefault(namespace, {})
        if controller not in seen:
            if len(seen) == FEW_CONTROLLERS:
                self._listed[namespace] = self.client.items(POD, namespace)
            seen[controller] = controller.read(self.client, self._listed.get(namespace))
        return seen[controller]

    def open_node(self, name: str) -> Json:
        """Raises Stale unless the node still takes pods."""
        node = self.client.find(NODE.path(name=name))
        if node is None or node["metadata"].get("deletionTimestamp"):
            raise Stale(f"node {name} is gone")
        if unguarded(node)["spec"].get("unschedulable"):
            raise Stale(f"node {name} is cordoned")
        if pods.condition(node, "Ready").get("status", "True") != "True":
            raise Stale(f"node {name} is not Ready")
        return node


@dataclass(frozen=True, slots=True)
class Waiting:
    what: str  # follows "waiting for"; each has its own deadline
    detail: str = ""
    allowance: float = 0  # seconds beyond the timeout, which the pod's own spec asks for


class Task(ABC):
    """Each call of `advance` looks at the cluster, does what is due, and never blocks."""

    def __init__(self, leg: Leg, scene: Scene) -> None:
        self.leg, self.scene = leg, scene
        self._ready_since: float | None = None

    @abstractmethod
    def advance(self) -> Waiting | None:
        """None once the step is done. Raises Stop."""

    @abstractmethod
    def rehearse(self) -> None:
        """Makes the step's first request as a dry run. Raises Stop or ApiError."""

    @property
    def needs_held(self) -> Controller | None:
        return None

    @property
    def is_down(self) -> bool:
        """Whether the replica has left its node and has no other yet."""
        return False

    def check_landing(self, name: str, node: str | None) -> None:
        assert self.leg.target
        if node != self.leg.target:
            self.scene.open_node(self.leg.target)
            raise Stop(
                f"{self.leg.workload.namespace}/{name} landed on node {node}, not on {self.leg.target}"
            )

    def await_start(self, pod: Json, *, ready: bool = True, seconds: float = 0) -> Waiting | None:
        """Until the pod is on the planned node, and has been Ready for so many seconds."""
        assert self.leg.target
        name = pods.name_of(pod)
        if pods.node_of(pod) is None:
            refusal = pods.condition(pod, "PodScheduled")
            if refusal.get("reason") == "Unschedulable":
                self.scene.open_node(self.leg.target)
                pods.renominate(self.scene.client, pod, self.leg.target)
            return Waiting(f"pod {name} to be scheduled", refusal.get("message", ""))
        self.check_landing(name, pods.node_of(pod))
        if pod["status"].get("nominatedNodeName"):  # binding need not clear it
            pods.nominate(self.scene.client, pod, None)
        if not ready or pod["status"].get("phase") == "Succeeded":
            return None
        if not pods.is_ready(pod):
            self._ready_since = None
            return Waiting(f"pod {name} to become Ready", pods.condition(pod, "Ready").get("message", ""))
        self._ready_since = self._ready_since or time.monotonic()
        if time.monotonic() - self._ready_since < seconds:
            return Waiting(f"pod {name} to stay Ready", f"minReadySeconds is {seconds}", seconds)
        return None
