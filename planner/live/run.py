"""Carries a plan out, wave by wave, checking the cluster anew before each."""

from __future__ import annotations

from collections.abc import Iterator, Set
from contextlib import contextmanager
from typing import Protocol

from planner.cluster.findings import InputError
from planner.live import freshness, marks, pods, reservations
from planner.live.casting import Casting
from planner.live.cleanup import clean_up
from planner.live.client import ApiError, Client, Unreachable
from planner.live.hold import Hold
from planner.live.itinerary import Leg, itinerary
from planner.live.kinds import NAMESPACE
from planner.live.lease import Lease
from planner.live.nodes import Guards
from planner.live.pairing import Standing
from planner.live.progress import locate, standings
from planner.live.snapshot import read_items
from planner.live.stops import Busy, Stale, Stop
from planner.live.tasks import Scene, Task, Waiting
from planner.live.view import View
from planner.live.waves import Driver
from planner.plan.model import Plan


class Observer(Protocol):
    def wave_starts(self, number: int, steps: int) -> None: ...
    def step_done(self, leg: Leg) -> None: ...
    def step_waits(self, leg: Leg, waiting: Waiting) -> None: ...


def digest(plan: Plan) -> str:
    return marks.token(plan.model_dump_json(include={"waves", "basis"}))


def check_cluster(client: Client, plan: Plan) -> None:
    for namespace in client.items(NAMESPACE, selector="kubernetes.io/metadata.name=kube-system"):
        freshness.check_identity(plan, namespace["metadata"]["uid"])


@contextmanager
def exclusively(
    client: Client, lease: Lease, plan: str, closing: frozenset[str] = frozenset()
) -> Iterator[Scene]:
    """Cleans up after an end or a surprise. After an interruption, all stays as it is for the next run."""
    scene = Scene(client, plan, Hold(client, plan), Guards(client, plan))
    lease.acquire(plan)
    surprise = None
    try:
        try:
            yield scene
        except Busy:
            raise
        except (Stop, ApiError, InputError) as error:
            surprise = Stop.of(error)
        try:
            lease.ensure()
            clean_up(scene, () if surprise else closing)
            lease.release()
        except (ApiError, Unreachable) as error:
            raise Stop(*(surprise.reasons if surprise else ()), f"cleaning up failed: {error}") from None
    except BaseException:
        lease.abandon()
        raise
    if surprise:
        surprise.cleaned_up = True
        raise surprise


class Run:
    """Making one, and `check`, only read."""

    def __init__(self, client: Client, plan: Plan) -> None:
        self._client, self._plan = client, plan
        self._view = self._read()
        self.route = itinerary(plan, self._view)
        self.done: set[Leg] = set()
        self._first = 0

    @property
    def left(self) -> list[Leg]:
        return [leg for leg in self.route.legs_from(0) if leg not in self.done]

    @property
    def has_work(self) -> bool:
        nodes = self._view.cluster.node_by_name
        return bool(self.left) or any(not nodes[name].unschedulable for name in self.route.closing)

    def check(self) -> None:
        """Finds how far an earlier run came. Raises Stop unless the rest can be carried out."""
        self._first = locate(self.route, self._view)
        left = {each.leg for each in self._checked(self._first, set()) if not _is_done(each)}
        self.done = {leg for wave in self.route.waves[: self._first + 1] for leg in wave} - left
        reservations.check_pending_can_be_held_off(self.route, self._view)

    def carry_out(self, lease: Lease, timeout: float, observer: Observer) -> None:
        def step_done(leg: Leg) -> None:
            if leg not in self.done:
                self.done.add(leg)
                observer.step_done(leg)

        with exclusively(self._client, lease, digest(self._plan), self.route.closing) as scene:
            driver = Driver(scene, lease, timeout, step_done, observer.step_waits)
            self._view = self._read()  # the operator may have taken a while to answer
            self.check()
            casting = Casting(scene)
            casting.rehearse(self.left, self._view)
            for number in range(self._first, len(self.route.waves)):
                if steps := sum(leg not in self.done for leg in self.route.waves[number]):
                    observer.wave_starts(number, steps)
                self._run_wave(number, casting, driver)
                self.done.update(self.route.waves[number])
            scene.guards.keep((), (), self.route.closing)

    def _run_wave(self, number: int, casting: Casting, driver: Driver) -> None:
        """Steps that an earlier run began are finished first: only then can the rest be replayed."""
        finished: set[Leg] = set()
        while len(finished) < len(self.route.waves[number]) and (left := self._checked(number, finished)):
            batch = [each for each in left if each.begun] or left
            self._run(casting.tasks(batch, self._view), number, driver)
            finished |= {each.leg for each in batch}
        found = standings(self.route, self._view, number, finished)
        if astray := [each.leg.subject for each in found if not each.placed]:
            raise Stale(*(f"{subject} is not where its step left it" for subject in astray))

    def _run(self, tasks: list[Task], number: int, driver: Driver) -> None:
        scene, ahead = driver.scene, self.route.legs_from(number)
        driver.lease.ensure()
        scene.guards.keep(
            protected={leg.target for leg in self.route.legs_from(0) if leg.target},
            reserved=reservations.reserved_nodes(self.route, self._view, number),
            cordoned=self.route.closing - {leg.target for leg in ahead},
        )
        held = reservations.awaiting_a_start(self.route, self._view, number)
        driver.run(tasks, held)
        self._view = self._read()

    def _checked(self, number: int, finished: Set[Leg]) -> list[Standing]:
        """The wave's steps, but for the `finished`, which we have just seen to their end."""
        found = standings(self.route, self._view, number, finished)
        later = self.route.waves[number + 1 :]
        remaining = [each.leg for each in found if not each.placed] + self.route.legs_from(number + 1)
        moving = {leg.workload.id for wave in self.route.waves[:number] for leg in wave}
        moving |= {each.leg.workload.id for each in found if each.begun}
        freshness.check_unchanged(self._plan, self.route, self._view, remaining, moving)
        left = [each for each in found if each.leg not in finished]
        if not any(each.begun for each in left):
            freshness.check_safe(self._plan, self._view, [[each.leg for each in left], *later], number)
        return left

    def _read(self) -> View:
        return View(read_items(self._client))


def _is_done(standing: Standing) -> bool:
    new = standing.new
    return standing.placed and (new is None or (pods.is_ready(new) and not pods.is_surge_copy(new)))
