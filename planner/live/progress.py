"""How far a plan has come. It is read from the cluster alone, so no record can be lost or be wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Set

from planner.live import marks, pods
from planner.live.controllers import Controller
from planner.live.itinerary import Itinerary, Leg, by_workload, shifted
from planner.live.kinds import Json
from planner.live.pairing import Standing, pair
from planner.live.stops import Stale
from planner.live.view import View, place_of


def locate(route: Itinerary, view: View) -> int:
    """The first wave in whose course the cluster can be, or the one past the last.

    Raises Stale with the nearest miss.
    """
    everything, misses = by_workload(route.legs_from(0)), []
    for number in _possible_waves(route, view):
        try:
            _standings(everything, number, view, route.closing)
        except Stale as miss:
            misses.append(miss)
        else:
            return number
    raise min(misses[: len(route.waves)], key=lambda miss: len(miss.reasons))


def standings(route: Itinerary, view: View, number: int, finished: Set[Leg]) -> list[Standing]:
    """Of a wave's steps, for the workloads that have steps left. Raises Stale where one is not as planned."""
    remaining = {leg.workload.id for leg in route.legs_from(number) if leg not in finished}
    own = by_workload(leg for leg in route.legs_from(0) if leg.workload.id in remaining)
    return _standings(own, number, view, route.closing)


def _possible_waves(route: Itinerary, view: View) -> range:
    """No earlier than a pod that we made, and no later than one that we have yet to finish."""
    legs = route.legs_from(0)
    wave_of: dict[str | None, int] = {leg.mark: leg.wave for leg in legs}
    made = [
        (wave_of[mark], _is_unfinished(pod))
        for name in by_workload(legs)
        for pod in view.pods_of(name)
        if (mark := pods.annotation(pod, marks.STEP)) in wave_of
    ]
    first, unfinished = max(made, default=(0, False))
    return range(first, (first if unfinished else len(route.waves)) + 1)


def _is_unfinished(pod: Json) -> bool:
    return pods.is_active(pod) and (pods.is_surge_copy(pod) or not pods.node_of(pod))


def _standings(own: dict[str, list[Leg]], number: int, view: View, closing: Set[str]) -> list[Standing]:
    found: list[Standing] = []
    differences: list[str] = []
    for legs in own.values():
        try:
            found += _standings_of_one(legs, number, view)
        except Stale as stale:
            if legs[-1].wave > number or not _has_finished(legs, view, closing):
                differences += stale.reasons
    if differences:
        raise Stale(*differences)
    return found


def _standings_of_one(legs: list[Leg], number: int, view: View) -> list[Standing]:
    name = legs[0].workload.id
    if name not in view.cluster.workload_by_id:
        raise Stale(f"workload {name} is not in the cluster")
    start = shifted(Counter(legs[0].workload.before), (leg for leg in legs if leg.wave < number))
    due = [leg for leg in legs if leg.wave == number]
    leaving, coming = Counter(leg.source for leg in due), Counter(leg.target for leg in due)
    now = view.counts(name)
    wrong = [
        f"{name} has {now[node]} on node {node}, where the plan expects {start[node]}"
        for node in sorted(start.keys() | now.keys())
        if not start[node] - leaving[node] <= now[node] <= start[node] + coming[node]
    ]
    if wrong := wrong or list(_misplaced_by_name(legs, number, view.pods_of(name))):
        raise Stale(*wrong)
    return pair(due, start, view) if due else []


def _has_finished(legs: list[Leg], view: View, closing: Set[str]) -> bool:
    """Whether all of a workload's steps have had their effect. It may have grown since."""
    workload = legs[0].workload
    present = view.pods_of(workload.id)
    if not present:
        return workload.kind == "Job"
    end, now = shifted(Counter(workload.before), legs), view.counts(workload.id)
    ready = Counter(pods.node_of(pod) for pod in present if pods.is_ready(pod))
    ready.update(leg.target for leg in legs if leg.step.unready)
    return (
        all(min(now[leg.target], ready[leg.target]) >= end[leg.target] for leg in legs if leg.target)
        and all(now[node] <= end[node] for node in (*closing, *(leg.source for leg in legs if leg.source)))
        and not any(marks.is_ours(pod) and _is_unfinished(pod) for pod in present)
        and not any(_misplaced_by_name(legs, legs[-1].wave + 1, present))
    )


def _misplaced_by_name(legs: list[Leg], number: int, present: list[Json]) -> Iterator[str]:
    """A StatefulSet's pods can swap nodes with no count changing."""
    allowed: dict[str | None, list[str | None]] = {}
    for leg in legs:
        places = allowed.setdefault(leg.step.pod, [leg.source])
        if leg.wave < number:
            places.clear()
        if leg.wave <= number:
            places.append(leg.target)
    for pod in present:
        name, place, owner = pods.name_of(pod), place_of(pod), Controller.of(pod)
        if (
            owner
            and owner.stateful
            and place
            and pods.is_active(pod)
            and place not in allowed.get(name, [place])
        ):
            yield f"pod {owner.namespace}/{name} is on node {place}, where the plan does not expect it"
