"""Which of a workload's pods belongs to which of its steps in a wave."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass

from planner.live import marks, pods
from planner.live.itinerary import Leg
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


def pair(legs: list[Leg], start: Counter[str], view: View) -> list[Standing]:
    """`start` has the workload's replicas by node before the wave. Raises Stale for a pod of no step."""
    name = legs[0].workload.id
    found, start, now = [Standing(leg) for leg in legs], start.copy(), view.counts(name)
    present = {pod["metadata"]["uid"]: pod for pod in view.pods_of(name)}
    by_mark = {pods.annotation(pod, marks.STEP): pod for pod in present.values() if pods.is_active(pod)}
    for each in found:
        if (new := by_mark.get(each.leg.mark)) and each.leg.target:
            del present[new["metadata"]["uid"]]
            now[each.leg.target] -= 1
            each.arrived, each.new = True, new
            each.old = present.pop(pods.annotation(new, marks.REPLACES), None)
            if each.leg.source:
                each.departed = not (each.old and pods.is_active(each.old))
                start[each.leg.source] -= 1
                now[each.leg.source] -= not each.departed

    unmarked = [each for each in found if not each.arrived]
    coming = Counter(each.leg.target for each in unmarked)
    strange = {node for node in now if now[node] > start[node] + coming[node]}
    if not strange:
        lasting_names = any(each.stateful for each in view.controllers_of(name))
        _pair_by_counts(unmarked, start, now, list(present.values()), lasting_names)
        strange = {each.leg.target or "" for each in unmarked if _came_early(each)}
    if strange:
        raise Stale(*(f"{name} has a new pod on node {node}" for node in sorted(strange)))
    return found


def _came_early(standing: Standing) -> bool:
    """Only our own copy, or a migrating VM, comes before the old pod goes. Not so a rollout's pod."""
    leg = standing.leg
    return standing.arrived and bool(leg.source) and not standing.departed and leg.step.mode != "live"


def _pair_by_counts(
    found: list[Standing], start: Counter[str], now: Counter[str], present: list[Json], lasting_names: bool
) -> None:
    """Counts say how many steps have departed from or arrived on a node, and names say which."""
    on_node: dict[str | None, dict[str | None, Json]] = defaultdict(dict)
    terminating = defaultdict(list)
    for pod in present:
        if pods.is_active(pod):
            on_node[place_of(pod)][pods.name_of(pod)] = pod
        else:
            terminating[place_of(pod)].append(pod)
    leaving, coming = defaultdict(list), defaultdict(list)
    for each in found:
        leaving[each.leg.source].append(each)
        coming[each.leg.target].append(each)

    nodes = sorted(filter(None, {*leaving, *coming}))
    arrivals = {}
    for node in nodes:
        here, fall = on_node[node], start[node] - now[node]
        # Any other name also goes by churn or by parking, and so proves nothing.
        gone = sum(each.leg.step.pod not in (None, *here) for each in leaving[node]) if lasting_names else 0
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
        for each in arrived:
            each.new = each.new or (spare.pop() if spare else None)
        for each in staying:
            # The plan's pod was made again under another name: by us if it was parked, or else by churn.
            each.old = each.old or (spare.pop() if spare else None)


def _doubt_of_arrival(standing: Standing, named_pod_is_there: bool) -> tuple[bool, bool]:
    return not named_pod_is_there, bool(standing.leg.source) and not standing.departed


def _novelty(pod: Json) -> tuple[bool, str]:
    return marks.is_ours(pod), pod["metadata"]["creationTimestamp"]
