"""Why a run does not start, or does not go on."""

from __future__ import annotations


class Stop(Exception):
    def __init__(self, *reasons: str) -> None:
        super().__init__("; ".join(reasons))
        self.reasons = reasons
        self.cleaned_up = False

    @staticmethod
    def of(error: Exception) -> Stop:
        return error if isinstance(error, Stop) else Stop(str(error))


class Stale(Stop):
    """The cluster is not the one that the plan was made for, or no longer."""


class Busy(Stop):
    """What is in the cluster belongs to another run, so nothing may be touched."""
