"""Whether a namespace would admit a pod again after it has lost one."""

from __future__ import annotations

from planner.cluster.quantities import parse_milli
from planner.live.client import Client
from planner.live.kinds import QUOTA
from planner.live.pods import name_of

_OF_PODS = ("pods", "count/pods", "cpu", "memory", "ephemeral-storage")
_PREFIXES = ("requests.", "limits.", "hugepages-")


def overdrawn(client: Client, namespace: str) -> list[str]:
    """A quota may be lowered below what is in use, and then refuses even the pod that has just left."""
    found = []
    for quota in client.items(QUOTA, namespace):
        status = quota.get("status", {})
        for resource, hard in status.get("hard", {}).items():
            used = status.get("used", {}).get(resource, "0")
            if _is_of_pods(resource) and parse_milli(used) > parse_milli(hard):
                found.append(f"quota {namespace}/{name_of(quota)} has {used} of {hard} {resource} in use")
    return found


def _is_of_pods(resource: str) -> bool:
    return resource in _OF_PODS or (resource.startswith(_PREFIXES) and resource != "requests.storage")
