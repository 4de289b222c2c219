"""The start of a Pending pod that we could not make again: a Job's, a DaemonSet's, or one with no owner."""

from __future__ import annotations

from planner.live import pods
from planner.live.itinerary import Leg
from planner.live.kinds import POD, Json
from planner.live.stops import Stale
from planner.live.tasks import Scene, Task, Waiting


class Admission(Task):
    """The nodes that the pod could take are reserved, and it gets a toleration for the planned one."""

    def __init__(self, leg: Leg, scene: Scene, pod: Json) -> None:
        super().__init__(leg, scene)
        self._pod = pod

    def rehearse(self) -> None:
        self._read()

    def advance(self) -> Waiting | None:
        assert self.leg.target
        pod = self._read()
        if pods.node_of(pod) is None:
            pods.let_onto(self.scene.client, pod, self.leg.target)
        return self.await_start(pod)

    def _read(self) -> Json:
        pod = self.scene.client.find(POD.path_of(self._pod))
        if pod is None:
            raise Stale(f"the Pending pod of {self.leg.subject} is gone")
        return pod
