"""The names by which a run knows what is its own."""

from __future__ import annotations

from hashlib import blake2s

from planner.live.kinds import Json
from planner.sources.marks import RESERVED_TAINT

NAME = "placement-planner"  # of the Lease, the admission policy and its binding
LEASE_NAMESPACE = "kube-system"

PLAN = "placement-planner.io/plan"  # label on all that a run creates or changes: the plan's digest
TARGET = "placement-planner.io/target"  # pod annotation: its planned node
STEP = "placement-planner.io/step"  # pod annotation: the mark of the step that made it
REPLACES = "placement-planner.io/replaces"  # pod annotation: the UID of the pod that leaves in that step
HEIR_OF = "placement-planner.io/controller"  # surge copy's annotation: the owner reference that it will get
GATE = "placement-planner.io/steering"  # scheduling gate, until the pod is nominated
RESERVED = RESERVED_TAINT  # taint on a node whose free room is spoken for
RESTORE = "placement-planner.io/restore"  # node annotation: how the node was before
HELD = "placement-planner.io/held"  # policy annotation: the controllers that it holds


def is_ours(item: Json) -> bool:
    return PLAN in item["metadata"].get("labels", {})


def token(text: str) -> str:
    """Stands for any text in a label's or a taint's value, which has at most 63 characters."""
    return blake2s(text.encode(), digest_size=8).hexdigest()
