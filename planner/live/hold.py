"""Keeps controllers from making pods, so that we can make the replacement and choose its node.

The hold is a ValidatingAdmissionPolicy. It lapses by itself unless a run keeps renewing it.
"""

from __future__ import annotations

import json
import secrets
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import astuple
from datetime import timedelta

from planner.live import marks
from planner.live.client import ApiError, Client
from planner.live.controllers import Controller, Replicas
from planner.live.kinds import POD, POLICY, POLICY_BINDING, Json
from planner.live.pods import annotation
from planner.live.stops import Stale, Stop

LAPSES_AFTER = timedelta(minutes=5)
RELOAD_SECONDS = 1.0  # how often each API server looks for changed policies
PATIENCE_SECONDS = 60
POLICY_PATH = POLICY.path(name=marks.NAME)
BINDING_PATH = POLICY_BINDING.path(name=marks.NAME)
_REFUSAL = "placement-planner is moving this workload's pods; `planner apply --cleanup` ends that"


class Hold:
    def __init__(self, client: Client, plan: str) -> None:
        self._client, self._plan = client, plan
        self.held: frozenset[Controller] = frozenset()  # known to be in force
        self._written: float | None = None

    def covers(self, controller: Controller) -> bool:
        return controller in self.held and self._age() < LAPSES_AFTER / 2

    def keep(self, controllers: Collection[Controller]) -> None:
        """Holds just these. Returns once that is in force for all of them."""
        wanted = frozenset(controllers)
        if wanted == self.held and (not wanted or self._age() < LAPSES_AFTER / 5):
            return
        new = [each for each in wanted if not self.covers(each)]
        # An earlier policy stays in force for a moment, so only this one's own refusal proves anything.
        refusal = f"{_REFUSAL} (hold {secrets.token_hex(4)})"
        self.held &= wanted  # a write that fails may still have happened
        self._write(wanted, refusal)
        if new:
            self._await(new[0].read(self._client), lambda answer: refusal in answer)
            time.sleep(RELOAD_SECONDS)  # for the API servers that did not answer us
        self.held = wanted

    def lift(self) -> None:
        """Removes the policy, whichever run made it.

        A controller that was refused may wait minutes before it tries again, but a change to one of its
        pods wakes it. So each that lacks a replica gets one with our label, for the caller to remove.
        """
        lacking = []
        policy = self._client.find(POLICY_PATH)
        for fields in json.loads(annotation(policy, marks.HELD) or "[]") if policy else ():
            with suppress(Stale, ApiError):  # where we cannot make the pod, its controller will say why
                replicas = Controller(*fields).read(self._client)
                if len(replicas.active) < replicas.desired:
                    lacking.append(replicas)
                    self._put_back(replicas)
        self._client.delete(BINDING_PATH)
        self._client.delete(POLICY_PATH)
        self.held = frozenset()
        if lacking:
            self._await(lacking[0], lambda answer: _REFUSAL not in answer)

    def _put_back(self, replicas: Replicas) -> None:
        names = replicas.names if replicas.controller.stateful else [replicas.fresh_name()]
        if name := next((each for each in names if each not in replicas.pods), None):
            pod = replicas.new_pod(self._client, name)
            pod["metadata"]["labels"][marks.PLAN] = self._plan
            self._client.create(POD.path(replicas.controller.namespace), pod)

    def _age(self) -> timedelta:
        return timedelta.max if self._written is None else timedelta(seconds=time.time() - self._written)

    def _write(self, controllers: frozenset[Controller], refusal: str) -> None:
        started, client = time.time(), self._client
        exists = client.find(POLICY_PATH)  # also brings the server's time up to date
        metadata = {"name": marks.NAME, "labels": {marks.PLAN: self._plan}}
        held = {marks.HELD: json.dumps([astuple(each) for each in sorted(controllers)])}
        policy = {"metadata": metadata | {"annotations": held}, "spec": self._rules(controllers, refusal)}
        if exists:
            client.patch(POLICY_PATH, policy)
        else:
            client.create(POLICY.path(), policy)
        if not client.find(BINDING_PATH):
            spec = {"policyName": marks.NAME, "validationActions": ["Deny"]}
            client.create(POLICY_BINDING.path(), {"metadata": metadata, "spec": spec})
        self._written = started

    def _rules(self, controllers: frozenset[Controller], refusal: str) -> Json:
        # The API server stamps a pod before it validates it, which gives the policy a clock.
        until = (self._client.server_time + LAPSES_AFTER).strftime("%Y-%m-%dT%H:%M:%SZ")
        uids = json.dumps(sorted(each.uid for each in controllers))
        allowed = (
            "!has(object.metadata.ownerReferences)",
            f"!object.metadata.ownerReferences.exists(owner, owner.uid in {uids})",
            f"(has(object.metadata.labels) && '{marks.PLAN}' in object.metadata.labels)",
            f"timestamp(object.metadata.creationTimestamp) > timestamp('{until}')",
        )
        creation = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
        return {
            "failurePolicy": "Ignore",
            "matchConstraints": {"resourceRules": [creation]},
            "validations": [{"expression": " || ".join(allowed), "message": refusal, "reason": "Forbidden"}],
        }

    def _await(self, replicas: Replicas, expected: Callable[[str], bool]) -> None:
        """Tries the controller's own request as a dry run, until the API server answers as it should."""
        owner = replicas.controller
        probe = replicas.new_pod(self._client, f"{owner.name}-0" if owner.stateful else replicas.fresh_name())
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            answer = "the pod would be admitted"
            try:
                self._client.create(POD.path(owner.namespace), probe, dry_run=True)
            except ApiError as error:
                answer = str(error)
            if expected(answer):
                return
            if time.monotonic() > deadline:
                raise Stop(f"a change to the hold on {owner} does not take effect: {answer}")
            time.sleep(0.1)
