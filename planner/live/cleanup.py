"""Finds and removes what a run has left, whatever it was doing when it ended."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from planner.live import hold, lease, marks, pods
from planner.live.client import ApiError, Client
from planner.live.controllers import Controller
from planner.live.kinds import NODE, POD, VM_MIGRATION, Json
from planner.live.stops import Stale, Stop
from planner.live.tasks import Scene


def leftovers(client: Client) -> list[str]:
    """The kind and name of each object that carries our label."""
    found = [
        *filter(None, map(client.find, (lease.PATH, hold.POLICY_PATH, hold.BINDING_PATH))),
        *client.items(NODE, selector=marks.PLAN),
        *client.items(POD, selector=marks.PLAN),
        *_migrations(client),
    ]
    places = (filter(None, (each["metadata"].get("namespace"), pods.name_of(each))) for each in found)
    return [f"{each['kind']} {'/'.join(place)}" for each, place in zip(found, places, strict=True)]


def clean_up(scene: Scene, stay_cordoned: Collection[str] = ()) -> None:
    """No replica is taken down. One that is down comes back wherever the scheduler puts it.

    A refused request does not keep the rest from being removed. The first is raised at the end.
    """
    client, refusals = scene.client, list[Exception]()

    @contextmanager
    def going_on() -> Iterator[None]:
        try:
            yield
        except (ApiError, Stop) as error:
            refusals.append(error)

    for pod in client.items(POD, selector=marks.PLAN):
        if pods.is_active(pod) or pods.is_surge_copy(pod):
            with going_on():
                _finish(client, pod)
    with going_on():
        for migration in _migrations(client):
            client.delete(VM_MIGRATION.path_of(migration))  # KubeVirt calls off one that is still running
    for name in map(pods.name_of, client.items(NODE, selector=marks.PLAN)):
        with going_on():
            scene.guards.lift(name, stays_cordoned=name in stay_cordoned)
    with going_on():
        scene.hold.lift()
    for pod in client.items(POD, selector=marks.PLAN):
        # By its label, the next cleanup finds a pod that this one could not finish.
        if not (pods.is_active(pod) and (pods.is_surge_copy(pod) or pods.is_gated(pod))):
            with going_on():
                pods.unmark(client, pod)
    if refusals:
        raise refusals[0]


def _finish(client: Client, pod: Json) -> None:
    if pods.is_surge_copy(pod):
        if not (pods.is_active(pod) and _is_needed(client, pod)):
            pods.delete(client, pod)
            return
        pods.hand_over(client, pod)
    if pods.is_gated(pod):
        pods.nominate(client, pod, pods.annotation(pod, marks.TARGET))
        pods.ungate(client, pod)


def _is_needed(client: Client, copy: Json) -> bool:
    """Whether the pod that this copy replaces has gone."""
    controller = Controller.of(copy)
    assert controller
    with suppress(Stale):
        replicas = controller.read(client)
        return len(replicas.owned) < replicas.desired or (
            # The hold has lapsed, and the ReplicaSet drops a pod that is not Ready before this one.
            pods.is_ready(copy) and sum(map(pods.is_ready, replicas.owned)) < replicas.desired
        )
    return False


def _migrations(client: Client) -> list[Json]:
    installed = any(group["name"] == VM_MIGRATION.group for group in client.get("/apis").get("groups", ()))
    return client.items(VM_MIGRATION, selector=marks.PLAN) if installed else []
