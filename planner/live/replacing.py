"""Moves, stops and starts of a ReplicaSet's or a StatefulSet's replica.

While the controller is held, we make the pod that it would have made, behind a scheduling gate. We nominate
the planned node, open the gate, and the scheduler binds the pod.
"""

from __future__ import annotations

import json
from dataclasses import dataclass

from planner.cluster.pod_labels import REVISION_HASH
from planner.live import claims, marks, pods, quotas
from planner.live.client import ApiError
from planner.live.controllers import Controller, Replicas
from planner.live.kinds import BUDGET, POD, Json
from planner.live.pairing import Standing
from planner.live.stops import Stop
from planner.live.tasks import Scene, Task, Waiting

_HOLD = Waiting("the hold on its controller")


@dataclass(frozen=True, slots=True)
class _Outset:
    """A controller's replicas when a step began."""

    desired: int
    ready: int
    uids: frozenset[str]

    @classmethod
    def of(cls, replicas: Replicas) -> _Outset:
        uids = frozenset(pod["metadata"]["uid"] for pod in replicas.active)
        return cls(replicas.desired, sum(map(pods.is_ready, replicas.owned)), uids)


class Replacement(Task):
    def __init__(self, standing: Standing, scene: Scene, controller: Controller) -> None:
        super().__init__(standing.leg, scene)
        self._controller, self._old = controller, standing.old
        # The plan does not count on a pod that was not Ready becoming so on another node.
        self._gets_ready = not self.leg.step.unready or bool(self._old and pods.is_ready(self._old))
        self._departed = standing.departed or not self.leg.source
        self._made = standing.arrived
        # Chosen before the request, so that asking twice cannot make two pods.
        self._name = pods.name_of(standing.new) if standing.new else None
        self._surges = self.leg.step.mode == "surge"
        self._cleared = False  # the budgets would allow the eviction
        self._bound = self._owned = bool(
            standing.new and pods.node_of(standing.new) and not pods.is_surge_copy(standing.new)
        )
        self._counted = self._owned  # by the controller
        self._given_at: str | None = None  # the controller's version when it got the new pod
        self._at_first: _Outset | None = None

    @property
    def needs_held(self) -> Controller | None:
        """Not while an eviction is refused: the budget may be waiting for the controller to make a pod."""
        settled = self._bound and self._counted and self._departed
        return self._controller if (self._cleared or self._departed) and not settled else None

    @property
    def is_down(self) -> bool:
        return self._departed and bool(self.leg.source and self.leg.target) and not self._bound

    def rehearse(self) -> None:
        replicas = self.scene.replicas(self._controller)
        if self._controller.stateful and self._surges:
            raise Stop(f"{self.leg.subject} belongs to a StatefulSet, which cannot surge")
        self._check_revision(replicas)
        # A start takes the place of a Pending pod, unless the controller could not even make that.
        fills_a_gap = not (self.leg.source or self.leg.paired) and len(replicas.active) < replicas.desired
        adds = self._surges or fills_a_gap
        if (self._controller, adds) in self.scene.rehearsed:
            return
        self.scene.rehearsed.add((self._controller, adds))
        name = replicas.names[0] if self._controller.stateful else replicas.fresh_name()
        try:
            self._create(replicas, name, dry_run=True)
        except ApiError as error:
            if not self._passes_in_time(error, adds=adds):
                raise

    def _passes_in_time(self, error: ApiError, *, adds: bool) -> bool:
        """Unless the step adds a pod, the old one frees its name and its share of a quota."""
        client, namespace = self.scene.client, self._controller.namespace
        if not error.exceeds_quota:
            return error.may_pass
        if adds:  # an earlier run's copy may have used the quota up
            return bool(client.items(POD, namespace, marks.PLAN))
        if found := quotas.overdrawn(client, namespace):
            raise Stop(*(f"{self.leg.subject} could not be made again: {each}" for each in found))
        return True

    def _check_revision(self, replicas: Replicas) -> None:
        if self._controller.stateful and self._old and not self._departed:
            revision = replicas.revision_for(pods.name_of(self._old))
            if self._old["metadata"]["labels"].get(REVISION_HASH) != revision:
                raise Stop(
                    f"{self.leg.subject} would come back as revision {revision}: finish its rollout first"
                )

    def advance(self) -> Waiting | None:
        replicas = self.scene.replicas(self._controller)
        self._at_first = self._at_first or _Outset.of(replicas)
        if self._surges:
            waiting = self._arrive(replicas) or self._depart(replicas) or self._hand_over(replicas)
        else:
            waiting = self._depart(replicas) or self._arrive(replicas) or self._hand_over(replicas)
        return waiting or self._await_exit(replicas)

    def _depart(self, replicas: Replicas) -> Waiting | None:
        if self._departed:
            return None
        assert self._old
        name, client = pods.name_of(self._old), self.scene.client
        old = self._still_there(replicas)
        if old is None or not pods.is_active(old):
            if not self._cleared:
                raise Stop(f"pod {self._controller.namespace}/{name} went away before its step")
            self._departed = True  # by a request of ours whose answer was an error
            return None
        self._check_revision(replicas)
        if self._surges and not self._cleared:
            pods.hand_over(client, replicas.pods[self._name or ""], dry_run=True)
        elif self.leg.target and not self._surges:
            self.scene.open_node(self.leg.target)
        held = self.scene.hold.covers(self._controller)
        try:
            pods.evict(client, old, dry_run=not held)
        except ApiError as error:
            if not (self._surges and self._budgets_cannot_answer(error, replicas, old)):
                self._cleared = self._cleared and error.status != 429
                if not error.may_pass:
                    raise
                return Waiting(f"the eviction of pod {name}", str(error))
            if held:
                pods.delete(client, old)
        self._cleared = True
        if not held:
            return Waiting(f"the eviction of pod {name}")
        self._departed = True
        old["metadata"]["deletionTimestamp"] = "now"
        return None

    def _budgets_cannot_answer(self, error: ApiError, replicas: Replicas, old: Json) -> bool:
        """Then the old pod of a surge goes as in a rolling update, if as many pods stay Ready as were."""
        assert self._at_first
        if sum(pods.is_ready(pod) for pod in replicas.active if pod is not old) < self._at_first.ready:
            return False
        if error.status == 500:
            return "more than one PodDisruptionBudget" in str(error)
        # A budget that needs the number of replicas finds none for the copy of a bare ReplicaSet's pod.
        return (
            error.status == 429
            and pods.controller_of(replicas.item).get("kind") != "Deployment"
            and any(
                pods.condition(budget, "DisruptionAllowed").get("reason") == "SyncFailed"
                and f"disruption budget {pods.name_of(budget)} " in str(error)
                for budget in self.scene.client.items(BUDGET, self._controller.namespace)
            )
        )

    def _arrive(self, replicas: Replicas) -> Waiting | None:
        target, client = self.leg.target, self.scene.client
        if target is None:
            return None
        new = replicas.pods.get(self._name or "")
        self._made = self._made or bool(new and marks.is_ours(new) and pods.is_active(new))
        if not self._made:
            if self._departed and (waiting := self._make_way(replicas)):
                return waiting
            self.scene.open_node(target)
            self._name = self._name or replicas.fresh_name()
            new = replicas.pods[self._name] = self._create(replicas, self._name)
            self._made, self._given_at = True, replicas.version
        if new is None or not pods.is_active(new) or (self._given_at and not marks.is_ours(new)):
            self.scene.open_node(target)
            lost = f"the new pod {self._controller.namespace}/{self._name} has failed or was deleted"
            raise Stop(lost, *self._interference(replicas))
        if pods.is_gated(new):
            # Some schedulers drop the nomination when they refuse a pod.
            if claim := claims.first_unready(client, new):
                return Waiting(f"claim {claim} to be bound")
            pods.nominate(client, new, target)
            pods.ungate(client, new)
        self._bound, self._owned = pods.node_of(new) is not None, not pods.is_surge_copy(new)
        self._counted = self._counted or (self._owned and replicas.has_counted(self._given_at))
        if self._departed and not self._owned:
            return None  # its ReplicaSet is a pod short until it has the copy
        seconds = replicas.item["spec"].get("minReadySeconds", 0)
        return self.await_start(new, ready=self._gets_ready, seconds=seconds)

    def _make_way(self, replicas: Replicas) -> Waiting | None:
        """Until the controller is held and lacks just the pod that we are about to make."""
        if not self.scene.hold.covers(self._controller):
            return _HOLD
        volumes = self._old["spec"].get("volumes", ()) if self._old else ()
        has_claim = any("persistentVolumeClaim" in each for each in volumes)
        if (has_claim or self._controller.stateful) and (waiting := self._await_exit(replicas)):
            return waiting
        unplaced = [pod for pod in replicas.active if not pods.node_of(pod) and not marks.is_ours(pod)]
        if self._controller.stateful:
            return self._free_name(replicas, unplaced)
        if len(replicas.owned) < replicas.desired:
            return None
        if unplaced:
            pods.evict(self.scene.client, unplaced[0], only_unchanged=True)
            del replicas.pods[pods.name_of(unplaced[0])]
            return Waiting(f"{self._controller} to lack a replica")
        return self._await_gap(replicas)

    def _await_gap(self, replicas: Replicas) -> Waiting:
        """Another step of the wave may yet leave one."""
        if found := self._interference(replicas):
            raise Stop(*found)
        return Waiting(f"{self._controller} to lack a replica")

    def _interference(self, replicas: Replicas) -> list[str]:
        """What others did since the step began, that leaves no place for its new pod."""
        assert self._at_first
        found = [
            f"{self._controller} has itself made pod {pods.name_of(pod)} on node {node}"
            for pod in replicas.owned
            if (node := pods.node_of(pod))
            and not marks.is_ours(pod)
            and pod["metadata"]["uid"] not in self._at_first.uids
        ]
        if replicas.desired < self._at_first.desired:
            found.append(f"{self._controller} was scaled down to {replicas.desired}")
        return found

    def _free_name(self, replicas: Replicas, unplaced: list[Json]) -> Waiting | None:
        taken = {pods.name_of(pod) for pod in replicas.active} - set(map(pods.name_of, unplaced))
        free = [name for name in replicas.names if name not in taken]
        own = pods.name_of(self._old) if self._old else self.leg.step.pod
        if not free:
            return self._await_gap(replicas)
        name = own if own in free else free[0]
        if pod := replicas.pods.get(name):
            if pod in unplaced:
                pods.evict(self.scene.client, pod, only_unchanged=True)
            return _exit_of(pod)
        if (
            not self.leg.source
            and not self.leg.paired
            and replicas.item["spec"]["podManagementPolicy"] == "OrderedReady"
        ):
            earlier = replicas.names[: replicas.names.index(name)]
            if any(each in replicas.pods and not pods.is_ready(replicas.pods[each]) for each in earlier):
                return Waiting(f"the pods before {name} to become Ready")
        self._name = name
        return None

    def _create(self, replicas: Replicas, name: str, *, dry_run: bool = False) -> Json:
        client, target = self.scene.client, self.leg.target or ""
        pod = replicas.new_pod(client, name)
        metadata, spec = pod["metadata"], pod["spec"]
        metadata["labels"][marks.PLAN] = self.scene.plan
        replaced = self._old["metadata"]["uid"] if self._old else ""
        metadata["annotations"] |= {marks.TARGET: target, marks.STEP: self.leg.mark, marks.REPLACES: replaced}
        spec["schedulingGates"] = [*spec.get("schedulingGates", ()), {"name": marks.GATE}]
        if self.scene.guards.has_reserved:
            spec["tolerations"] = [*spec.get("tolerations", ()), pods.toleration_for(None)]
        if self._surges and not self._departed:
            metadata["annotations"][marks.HEIR_OF] = json.dumps(metadata["ownerReferences"][0])
            metadata["ownerReferences"] = [replicas.foster_parent(client)]
        return client.create(POD.path(self._controller.namespace), pod, dry_run=dry_run)

    def _hand_over(self, replicas: Replicas) -> Waiting | None:
        if self._owned or not self.leg.target:
            return None
        copy = replicas.pods[self._name or ""]
        if len(replicas.owned) >= replicas.desired:
            raise Stop(f"{self._controller} has replaced the pod that was to make way for {self._name}")
        pods.hand_over(self.scene.client, copy)
        self._given_at = replicas.version
        del copy["metadata"]["annotations"][marks.HEIR_OF]
        return Waiting(f"{self._controller} to take pod {self._name} over")

    def _await_exit(self, replicas: Replicas) -> Waiting | None:
        old = self._still_there(replicas)
        return _exit_of(old) if old else None

    def _still_there(self, replicas: Replicas) -> Json | None:
        old = replicas.pods.get(pods.name_of(self._old)) if self._old else None
        return old if old and self._old and old["metadata"]["uid"] == self._old["metadata"]["uid"] else None


def _exit_of(pod: Json) -> Waiting:
    grace = pod["spec"].get("terminationGracePeriodSeconds", 0)
    return Waiting(f"pod {pods.name_of(pod)} to terminate", allowance=grace)
