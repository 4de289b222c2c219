"""How far a plan has come. It is read from the cluster alone, so no record can be lost or be wrong."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass

from planner.live import marks, pods
from planner.live.controllers import Controller
from planner.live.itinerary import Itinerary, Leg, by_workload, shifted
from planner.live.kinds import Json
from planner.live.stops import Stale
from planner.live.view import View, place_of


@dataclass
class Standing:
    """How far one step has come."""

    leg: Leg
    departed: bool = False
    arrived: bool = False
    old: Json | None = None  # the pod that has to leave, or is leaving
    new: Json | None = None

    @property
    def begun(self) -> bool:
        return self.departed or self.arrived

    @property
    def placed(self) -> bool:
        return self.departed == bool(self.leg.source) and self.arrived == bool(self.leg.target)


def locate(route: Itinerary, view: View) -> int:
    """The first wave in whose course the cluster can be, or the one past the last.

    Raises Stale with the nearest miss.
    """
    everything = {leg.workload.id for leg in route.legs_from(0)}
    misses = []
    for number in range(len(route.waves)):
        misses.append(list(_departures_from_plan(route, view, number, everything)))
        if not misses[-1]:
            return number
    if any(_departures_from_plan(route, view, len(route.waves), everything)):
        raise Stale(*min(misses, key=len))
    return len(route.waves)


def standings(route: Itinerary, view: View, number: int, finished: Set[Leg]) -> list[Standing]:
    """Of a wave's steps, for the workloads that have steps left. Raises Stale where one is not as planned."""
    remaining = {leg.workload.id for leg in route.legs_from(number) if leg not in finished}
    if differences := list(_departures_from_plan(route, view, number, remaining)):
        raise Stale(*differences)
    earlier = by_workload(leg for wave in route.waves[:number] for leg in wave)
    found = []
    for name, legs in by_workload(leg for leg in route.waves[number] if leg.workload.id in remaining).items():
        start = shifted(Counter(legs[0].workload.before), earlier[name])
        lasting_names = any(each.stateful for each in view.controllers_of(name))
        found += _standings(legs, start, view.counts(name), view.pods_of(name), lasting_names)
    if strangers := [each.leg for each in found if _is_a_strangers_arrival(each)]:
        raise Stale(*(f"{leg.workload.id} has a new pod on node {leg.target}" for leg in strangers))
    return found


def _is_a_strangers_arrival(standing: Standing) -> bool:
    """Only our surge copy, or a migrating VM, comes before the old pod goes. Not so a rollout's pod."""
    early = standing.arrived and bool(standing.leg.source) and not standing.departed
    return (
        early and standing.leg.step.mode != "live" and not (standing.new and pods.is_surge_copy(standing.new))
    )


def _departures_from_plan(route: Itinerary, view: View, number: int, names: set[str]) -> Iterator[str]:
    for name, legs in by_workload(route.legs_from(0)).items():
        if name not in names:
            continue
        if legs[-1].wave < number and _has_finished(legs, view, route.closing):
            continue
        if name not in view.cluster.workload_by_id:
            yield f"workload {name} is not in the cluster"
            continue
        start = shifted(Counter(legs[0].workload.before), (leg for leg in legs if leg.wave < number))
        leaving = Counter(leg.source for leg in legs if leg.wave == number)
        coming = Counter(leg.target for leg in legs if leg.wave == number)
        now = view.counts(name)
        wrong = [
            f"{name} has {now[node]} on node {node}, where the plan expects {start[node]}"
            for node in sorted(start.keys() | now.keys())
            if not start[node] - leaving[node] <= now[node] <= start[node] + coming[node]
        ]
        yield from wrong or _misplaced_by_name(legs, number, view.pods_of(name))


def _has_finished(legs: list[Leg], view: View, closing: Set[str]) -> bool:
    """Whether all of a workload's steps have had their effect. It may have grown since."""
    workload = legs[0].workload
    present = view.pods_of(workload.id)
    if not present:
        return workload.kind == "Job"
    end, now = shifted(Counter(workload.before), legs), view.counts(workload.id)
    return (
        all(now[leg.target] >= end[leg.target] for leg in legs if leg.target)
        and all(now[node] <= end[node] for node in (*closing, *(leg.source for leg in legs if leg.source)))
        and not any(pods.is_surge_copy(pod) or pods.is_gated(pod) for pod in present)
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


def _standings(
    legs: list[Leg], start: Counter[str], now: Counter[str], present: list[Json], lasting_names: bool
) -> list[Standing]:
    """Counts say how many steps have departed from or arrived on a node, and names say which."""
    on_node: dict[str | None, dict[str | None, Json]] = defaultdict(dict)
    terminating = defaultdict(list)
    for pod in present:
        if pods.is_active(pod):
            on_node[place_of(pod)][pods.name_of(pod)] = pod
        else:
            terminating[place_of(pod)].append(pod)
    found = [Standing(leg) for leg in legs]
    leaving, coming = defaultdict(list), defaultdict(list)
    for each in found:
        leaving[each.leg.source].append(each)
        coming[each.leg.target].append(each)

    nodes = sorted(filter(None, {*leaving, *coming}))
    arrivals = {}
    for node in nodes:
        here, fall = on_node[node], start[node] - now[node]
        gone = sum(each.leg.step.pod not in (None, *here) for each in leaving[node])
        if not lasting_names:  # a name also goes by churn or by parking, so an arrival needs proof
            waves = (pods.annotation(pod, marks.WAVE) for pod in here.values())
            gone = min(gone, fall + sum(wave == str(legs[0].wave) for wave in waves))
        departures = min(max(gone, fall, 0), fall + len(coming[node]))
        arrivals[node] = departures - fall
        for each in sorted(leaving[node], key=lambda each: each.leg.step.pod in here)[:departures]:
            each.departed = True
            terminating[node].sort(key=lambda pod: pods.name_of(pod) == each.leg.step.pod)
            each.old = terminating[node].pop() if terminating[node] else None
    for node in nodes:
        here = on_node[node]
        staying = [each for each in leaving[node] if not each.departed]
        likeliest = sorted(coming[node], key=lambda each: _doubt_of_arrival(each, each.leg.step.pod in here))
        arrived = likeliest[: arrivals[node]]
        for each in staying:
            each.old = here.pop(each.leg.step.pod, None)
        for each in arrived:
            each.arrived, each.new = True, here.pop(each.leg.step.pod, None)
        spare = sorted(here.values(), key=_novelty)
        for each in sorted(arrived, key=lambda each: each.departed or not each.leg.source):  # copies first
            each.new = each.new or (spare.pop() if spare else None)
        for each in staying:
            # The plan's pod was made again under another name: by us if it was parked, or else by churn.
            each.old = each.old or (spare.pop() if spare else None)
    return found


def _doubt_of_arrival(standing: Standing, named_pod_is_there: bool) -> tuple[bool, bool, bool]:
    leg = standing.leg
    return not named_pod_is_there, bool(leg.source) and not standing.departed, leg.step.mode != "surge"


def _novelty(pod: Json) -> tuple[bool, bool, bool, str]:
    created = pod["metadata"]["creationTimestamp"]
    return pods.is_surge_copy(pod), pods.node_of(pod) is None, marks.is_ours(pod), created
