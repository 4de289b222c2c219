"""Which kind of task carries out each step."""

from __future__ import annotations

from planner.live import pods
from planner.live.admitting import Admission
from planner.live.client import ApiError
from planner.live.controllers import Controller
from planner.live.itinerary import Leg, by_workload
from planner.live.kinds import Json
from planner.live.migrating import Migration
from planner.live.pairing import Standing
from planner.live.replacing import Replacement
from planner.live.stops import Stale, Stop
from planner.live.tasks import Scene, Task
from planner.live.view import View, place_of


class Casting:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def tasks(self, found: list[Standing], view: View) -> list[Task]:
        claimed: set[str] = set()
        lacking = {each.leg.workload.id: dict(view.controllers_of(each.leg.workload.id)) for each in found}
        tasks: list[Task] = []
        for each in found:
            if each.leg.step.mode == "live":
                tasks.append(Migration(each, self._scene))
            elif controllers := lacking[each.leg.workload.id]:
                controller = _controller_for(each, controllers)
                tasks.append(Replacement(each, self._scene, controller))
            else:
                tasks.append(
                    Admission(each.leg, self._scene, each.new or _pending_pod(each.leg, view, claimed))
                )
        return tasks

    def rehearse(self, legs: list[Leg], view: View) -> None:
        """Tries admission, quotas and versions for every step, before any pod is taken down."""
        found = []
        for name, own in by_workload(legs).items():
            running = [pod for pod in view.pods_of(name) if pods.is_active(pod) and pods.node_of(pod)]
            by_name: dict[str | None, Json] = {pods.name_of(pod): pod for pod in running}
            by_node = {pods.node_of(pod): pod for pod in running}
            for leg in own:
                old = (by_name.get(leg.step.pod) or by_node.get(leg.source)) if leg.source else None
                if old or view.controllers_of(name):
                    found.append(Standing(leg, old=old))
        for task in self.tasks(found, view):
            try:
                task.rehearse()
            except ApiError as error:
                raise Stop(f"{task.leg.subject} could not be replaced: {error}") from None


def _controller_for(standing: Standing, lacking: dict[Controller, int]) -> Controller:
    """Takes one from `lacking` where the step fills a gap that is there already."""
    if pod := standing.old or standing.new:
        if controller := Controller.of(pod):
            return controller
        raise Stop(f"pod {pods.name_of(pod)} has no ReplicaSet or StatefulSet that could make it again")
    stateful_set = (standing.leg.step.pod or "").rpartition("-")[0]
    controller = max(lacking, key=lambda each: (each.name == stateful_set, lacking[each]))
    lacking[controller] -= 1
    return controller


def _pending_pod(leg: Leg, view: View, claimed: set[str]) -> Json:
    pending = [
        pod
        for pod in view.pods_of(leg.workload.id)
        if not place_of(pod)
        and pod["metadata"]["uid"] not in claimed
        and pods.may_be_meant_for(pod, leg.target)
    ]
    if not pending:
        raise Stale(f"{leg.workload.id} has no Pending pod to start on node {leg.target}")
    pod = max(pending, key=lambda pod: pods.name_of(pod) == leg.step.pod)
    claimed.add(pod["metadata"]["uid"])
    return pod
