"""A KubeVirt VM's live migration."""

from __future__ import annotations

from planner.cluster.selectors import HOSTNAME
from planner.live import marks, pods
from planner.live.kinds import POD, VM_INSTANCE, VM_MIGRATION, Json
from planner.live.pairing import Standing
from planner.live.stops import Stop
from planner.live.tasks import Scene, Task, Waiting


class Migration(Task):
    def __init__(self, standing: Standing, scene: Scene) -> None:
        super().__init__(standing.leg, scene)
        self._launcher, workload = standing.old, standing.leg.workload
        owner = pods.controller_of(pod) if (pod := standing.old or standing.new) else {}
        self._namespace = workload.namespace
        self._instance = owner["name"] if owner.get("kind") == VM_INSTANCE.name else workload.name
        # The same on every run, so that one which resumes finds the migration of the last.
        self._name = f"{marks.NAME}-{marks.token(f'{scene.plan}/{self.leg.wave}/{self._instance}')}"

    def rehearse(self) -> None:
        if self._find() is not None or self._node() == self.leg.target:
            return
        if "addedNodeSelector" not in self._create(dry_run=True)["spec"]:
            raise Stop("this KubeVirt cannot send a migration to a chosen node: that needs version 1.6")

    def advance(self) -> Waiting | None:
        migration = self._find()
        if migration is None and self._node() != self.leg.target:
            migration = self._create()
        phase = migration.get("status", {}).get("phase", "Pending") if migration else "Succeeded"
        if phase == "Failed":
            raise Stop(f"the migration of VM {self._namespace}/{self._instance} failed")
        if phase != "Succeeded":
            return Waiting(f"VM {self._instance} to migrate", f"the migration is {phase}")
        self.check_landing(self._instance, self._node())
        launcher = self.scene.client.find(POD.path_of(self._launcher)) if self._launcher else None
        if launcher and not pods.is_finished(launcher):
            return Waiting(f"pod {pods.name_of(launcher)} to terminate")
        return None

    def _find(self) -> Json | None:
        return self.scene.client.find(VM_MIGRATION.path(self._namespace, self._name))

    def _node(self) -> str | None:
        instance = self.scene.client.get(VM_INSTANCE.path(self._namespace, self._instance))
        node: str | None = instance.get("status", {}).get("nodeName")
        return node

    def _create(self, *, dry_run: bool = False) -> Json:
        assert self.leg.target
        hostname = self.scene.open_node(self.leg.target)["metadata"].get("labels", {}).get(HOSTNAME)
        if hostname is None:
            raise Stop(f"node {self.leg.target} has no label {HOSTNAME}, by which a migration could name it")
        migration = {
            "apiVersion": VM_MIGRATION.api_version,
            "kind": VM_MIGRATION.name,
            "metadata": {"name": self._name, "labels": {marks.PLAN: self.scene.plan}},
            "spec": {"vmiName": self._instance, "addedNodeSelector": {HOSTNAME: hostname}},
        }
        return self.scene.client.create(VM_MIGRATION.path(self._namespace), migration, dry_run=dry_run)
