"""Writes a per-host cap that the stock scheduler enforces."""

from __future__ import annotations

from collections.abc import Iterator

from planner.cluster.pod_labels import CONTROLLER_LABELS
from planner.cluster.selectors import HOSTNAME, Labels, PodSelector
from planner.cluster.workloads import ReplicaClass
from planner.patches.draft import Draft
from planner.patches.pods import Layout
from planner.patches.tree import Json, get, put
from planner.sources.caps import CAP_DOMAINS
from planner.sources.kubernetes.selectors import LabelSelectorModel


def capped(draft: Draft, obj: Json, layout: Layout, labels: Labels, selector: Json | None = None) -> Json:
    """`labels` are on all its pods, and `selector` is its own."""
    path = layout.field("topologySpreadConstraints")
    constraints: list[Json] = get(obj, *path) or []
    # The API server takes one hard constraint for each key.
    existing = next((each for each in constraints if _is_hard_on_hosts(each)), None)
    own = existing is not None and _counts_only_own(draft, existing.get("labelSelector"), labels)
    is_cap = own and (get(existing, "minDomains") or 1) >= CAP_DOMAINS
    if existing and is_cap:
        draft.cap = existing["maxSkew"]
    most = draft.workload.max_per_host
    if not most or draft.apart or draft.cap == most:
        return obj
    if draft.context.hostnames(draft.nodes) is None:
        return _not_written(draft, obj, f"not all of its nodes have a {HOSTNAME} label of their own")
    if existing and not own:
        return _not_written(draft, obj, "its hostname spread constraint does not count just its own pods")
    tighter = existing["maxSkew"] if existing and not is_cap and existing["maxSkew"] < most else None
    if tighter and not _replaces_skew(draft, tighter, most):
        return obj

    if existing:
        merged = {**existing, "maxSkew": most, "minDomains": CAP_DOMAINS}
        constraints = [merged if each is existing else each for each in constraints]
        if existing.get("matchLabelKeys"):
            draft.notes.append("Its constraint has `matchLabelKeys`, so the cap counts each revision apart.")
    elif counted := next(
        (s for s in _selectors(draft, labels, selector) if _counts_only_own(draft, s, labels)), None
    ):
        cap = {"maxSkew": most, "minDomains": CAP_DOMAINS, "topologyKey": HOSTNAME}
        constraints = [*constraints, {**cap, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": counted}]
    else:
        return _not_written(draft, obj, "no label tells its pods from those of other workloads")
    draft.cap = most
    draft.changes.append(
        f"at most {most} a host" + (", in its hostname spread constraint" if existing else "")
    )
    return put(obj, path, constraints)


def _is_hard_on_hosts(constraint: Json) -> bool:
    return (
        constraint.get("topologyKey") == HOSTNAME and constraint.get("whenUnsatisfiable") != "ScheduleAnyway"
    )


def _not_written(draft: Draft, obj: Json, why: str) -> Json:
    draft.notes.append(f"The cap of {draft.workload.max_per_host} is not enforced: {why}.")
    return obj


def _replaces_skew(draft: Draft, skew: int, most: int) -> bool:
    """One constraint cannot say both, so the cap takes a tighter skew's place only where it implies it."""
    hosts = len(draft.nodes) + (0 if draft.confined else sum(1 for _ in draft.other_nodes()))
    scaler = draft.workload.autoscaler
    needed = hosts * most - skew
    if (scaler.min_replicas if scaler else draft.replicas) >= needed:
        draft.notes.append(
            f"The cap takes the place of its maxSkew of {skew}, which it implies on {hosts} nodes "
            f"with {needed} or more replicas."
        )
        return True
    # A node passes the cap only once every other has `most + 1 - skew` pods.
    safe = most + (hosts - 1) * (most + 1 - skew)
    draft.notes.append(
        f"The cap of {most} is not written, as it would loosen its hostname constraint's maxSkew of {skew}. "
        f"On {hosts} nodes that constraint keeps to the cap for up to {safe} pods, surge included."
    )
    return False


def _strangers(draft: Draft, selector: Json) -> list[ReplicaClass]:
    cluster, workload = draft.context.cluster, draft.workload
    pods = PodSelector(LabelSelectorModel.model_validate(selector).convert(), frozenset([workload.namespace]))
    matching = (cluster.classes[at] for at in cluster.select(pods))
    return [each for each in matching if each.workload != workload.id and each.role != "terminating"]


def _counts_only_own(draft: Draft, selector: Json | None, labels: Labels) -> bool:
    if not selector:
        return False
    parsed = LabelSelectorModel.model_validate(selector).convert()
    return bool(parsed.requirements) and parsed.matches(labels) and not _strangers(draft, selector)


def _selectors(draft: Draft, labels: Labels, own: Json | None) -> Iterator[Json | None]:
    """From the one that lasts longest, as labels such as a version change with each release."""
    yield own
    if not labels:
        return
    whole = {"matchLabels": dict(labels)}
    strangers = _strangers(draft, own or whole)
    ours = CONTROLLER_LABELS.union(labels, *(each.spec.labels for each in draft.workload.classes))
    expressions: dict[str, Json] = {}
    for theirs in (each.spec.labels for each in strangers):
        if key := next((key for key in sorted(theirs) if key not in ours), None):
            expressions[key] = {"key": key, "operator": "DoesNotExist"}
        elif key := next((key for key in sorted(labels) if theirs.get(key) != labels[key]), None):
            expressions[key] = {"key": key, "operator": "In", "values": [labels[key]]}
    narrowed = [*(get(own, "matchExpressions") or []), *(expressions[key] for key in sorted(expressions))]
    yield put(own or whole, ("matchExpressions",), narrowed or None)
