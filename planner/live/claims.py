"""Whether a pod's claims are far enough along for the scheduler."""

from __future__ import annotations

from collections.abc import Iterator

from planner.live.client import Client
from planner.live.kinds import CLAIM, STORAGE_CLASS, Json
from planner.live.pods import name_of


def first_unready(client: Client, pod: Json) -> str | None:
    """The scheduler refuses a pod while a claim is missing, or unbound and not waiting for a consumer."""
    for name in _names(pod):
        claim = client.find(CLAIM.path(pod["metadata"]["namespace"], name))
        if not (claim and (claim["status"].get("phase") == "Bound" or _awaits_consumer(client, claim))):
            return name
    return None


def _names(pod: Json) -> Iterator[str]:
    for volume in pod["spec"].get("volumes", ()):
        if "persistentVolumeClaim" in volume:
            yield volume["persistentVolumeClaim"]["claimName"]
        elif "ephemeral" in volume:
            yield f"{name_of(pod)}-{volume['name']}"


def _awaits_consumer(client: Client, claim: Json) -> bool:
    name = claim["spec"].get("storageClassName")
    found = client.find(STORAGE_CLASS.path(name=name)) if name else None
    return bool(found and found["volumeBindingMode"] == "WaitForFirstConsumer")
