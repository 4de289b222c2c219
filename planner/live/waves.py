"""Drives the steps of one wave, all at once."""

from __future__ import annotations

import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from planner.live import pods
from planner.live.client import ApiError
from planner.live.controllers import Controller
from planner.live.itinerary import Leg
from planner.live.lease import Lease
from planner.live.stops import Busy, Stop
from planner.live.tasks import Scene, Task, Waiting
from planner.live.view import place_of

AT_ONCE = 200  # bounds the hold's policy and each round's requests; a wave's steps may run in any order
SHORTEST_PAUSE, LONGEST_PAUSE = 0.05, 2.0
WORTH_TELLING = 5.0  # seconds of one wait
WITHDRAWALS = 10  # rounds; the scheduler's update of a Pending pod makes its eviction conflict


@dataclass
class _Running:
    task: Task
    waiting: Waiting = field(default_factory=lambda: Waiting("its turn"))
    looked: float = field(default_factory=time.monotonic)
    # Summed, so that a pod whose readiness flaps cannot put a deadline off.
    waited: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    told: set[str] = field(default_factory=set)


@dataclass
class Driver:
    scene: Scene
    lease: Lease
    timeout: float
    on_done: Callable[[Leg], None]
    on_wait: Callable[[Leg, Waiting], None]

    def run(self, tasks: list[Task], held: Collection[Controller]) -> None:
        """`held` stay held throughout. After a surprise, only replicas that are down already go on."""
        self.scene.hold.keep({*held, *filter(None, (task.needs_held for task in tasks[:AT_ONCE]))})
        for controller in sorted(held):
            self._withdraw_pending(controller)
        queue, running = deque(tasks), list[_Running]()
        surprise: Stop | None = None
        pause = SHORTEST_PAUSE
        while queue or running:
            running += (_Running(queue.popleft()) for _ in range(min(len(queue), AT_ONCE - len(running))))
            self.lease.ensure()
            try:
                self.scene.hold.keep({*held, *filter(None, (each.task.needs_held for each in running))})
            except (Stop, ApiError) as error:
                surprise = surprise or Stop.of(error)
            self.scene.look_again()
            before = [each.waiting.what for each in running]
            unfinished = []
            for each in running:
                try:
                    if (surprise is None or each.task.is_down) and not self._advance(each):
                        unfinished.append(each)
                except Busy:
                    raise
                except Stop as stop:
                    surprise = surprise or stop
            if surprise:
                queue.clear()
            running = unfinished
            stalled = before == [each.waiting.what for each in running]
            pause = min(pause * 1.3, LONGEST_PAUSE) if stalled else SHORTEST_PAUSE
            time.sleep(pause if running else 0)
        if surprise:
            raise surprise
        self.scene.hold.keep(held)  # reading the cluster for the next wave takes a while

    def _withdraw_pending(self, controller: Controller) -> None:
        """They would take freed room before their step. One that is bound meanwhile is left alone."""
        client = self.scene.client
        for attempts_left in reversed(range(WITHDRAWALS)):
            self.lease.ensure()
            pending = [pod for pod in controller.read(client).active if place_of(pod) is None]
            if not pending:
                return
            if not attempts_left:
                raise Stop(f"{controller} still has a Pending pod after repeated evictions")
            for pod in pending:
                try:
                    pods.evict(client, pod, only_unchanged=True)
                except ApiError as error:
                    if error.status != 409:
                        raise

    def _advance(self, running: _Running) -> bool:
        leg = running.task.leg
        self.lease.ensure()
        try:
            waiting = running.task.advance()
        except ApiError as error:
            if not error.may_pass:
                raise Stop(f"{leg.subject}: {error}") from None
            waiting = Waiting("the API server to take a request", str(error))
        if waiting is None:
            self.on_done(leg)
            return True
        now = time.monotonic()
        running.waited[running.waiting.what] += now - running.looked
        running.waiting, running.looked = waiting, now
        waited, longest = running.waited[waiting.what], self.timeout + waiting.allowance
        if waited > longest:
            detail = f": {waiting.detail}" if waiting.detail else ""
            raise Stop(f"{leg.workload.id}: waited {longest:g} s for {waiting.what}{detail}")
        if waited > WORTH_TELLING and waiting.what not in running.told:
            running.told.add(waiting.what)
            self.on_wait(leg, waiting)
        return False
