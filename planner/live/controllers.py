"""ReplicaSets and StatefulSets, and the pods that they would make."""

from __future__ import annotations

import copy
import secrets
from dataclasses import dataclass

from planner.cluster.pod_labels import POD_INDEX, POD_NAME, REVISION_HASH
from planner.live.client import Client
from planner.live.kinds import NAMESPACE, POD, REPLICA_SET, REVISION, STATEFUL_SET, Json
from planner.live.pods import controller_of, is_active, is_surge_copy, name_of
from planner.live.stops import Stale

KINDS = {kind.name: kind for kind in (REPLICA_SET, STATEFUL_SET)}
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"  # Kubernetes' own, which spell no words
_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


@dataclass(frozen=True, order=True, slots=True)
class Controller:
    kind: str
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, pod: Json) -> Controller | None:
        """None for a pod that we could not make again."""
        owner = controller_of(pod)
        if owner.get("apiVersion") != "apps/v1" or owner["kind"] not in KINDS:
            return None
        return cls(owner["kind"], pod["metadata"]["namespace"], owner["name"], owner["uid"])

    @property
    def stateful(self) -> bool:
        return self.kind == STATEFUL_SET.name

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"

    def read(self, client: Client, candidates: list[Json] | None = None) -> Replicas:
        """`candidates` are pods that were listed already, and include all of its own."""
        item = client.find(KINDS[self.kind].path(self.namespace, self.name))
        if item is None or item["metadata"]["uid"] != self.uid or item["metadata"].get("deletionTimestamp"):
            raise Stale(f"{self} is gone")
        if candidates is None:
            candidates = client.items(POD, self.namespace, _spelled(item["spec"]["selector"]))
        pods = {name_of(pod): pod for pod in candidates if controller_of(pod).get("uid") == self.uid}
        return Replicas(self, item, pods)


@dataclass
class Replicas:
    """A controller and its pods at one moment, surge copies included."""

    controller: Controller
    item: Json
    pods: dict[str, Json]

    @property
    def desired(self) -> int:
        return int(self.item["spec"]["replicas"])

    @property
    def active(self) -> list[Json]:
        return [pod for pod in self.pods.values() if is_active(pod)]

    @property
    def owned(self) -> list[Json]:
        """The pods that the controller itself counts."""
        return [pod for pod in self.active if not is_surge_copy(pod)]

    @property
    def names(self) -> list[str]:
        """Of a StatefulSet's pods, in order."""
        first = self.item["spec"].get("ordinals", {}).get("start", 0)
        return [f"{self.controller.name}-{ordinal}" for ordinal in range(first, first + self.desired)]

    @property
    def version(self) -> str:
        return str(self.item["metadata"]["resourceVersion"])

    def has_counted(self, since: str | None) -> bool:
        """Whether the controller has reported all of its pods, in a status newer than that version.

        A ReplicaSet that has seen a pod go, but not the next come, makes one too many and then deletes one.
        A StatefulSet cannot, as the name is taken.
        """
        reported = self.item.get("status", {}).get("replicas", 0)
        return self.controller.stateful or (self.version != since and reported >= len(self.owned))

    def fresh_name(self) -> str:
        return f"{self.controller.name}-"[:58] + "".join(secrets.choice(_SUFFIX_LETTERS) for _ in range(5))

    def revision_for(self, name: str) -> str:
        """The revision from which a StatefulSet makes this pod."""
        spec, status = self.item["spec"], self.item["status"]
        strategy = spec.get("updateStrategy", {})
        if "rollingUpdate" in strategy:
            kept_back = strategy["rollingUpdate"].get("partition", 0)
        else:
            kept_back = status.get("currentReplicas", 0) if strategy.get("type") == "RollingUpdate" else 0
        return str(status["currentRevision" if name in self.names[:kept_back] else "updateRevision"])

    def foster_parent(self, client: Client) -> Json:
        """The controller of a surge copy. With none, the ReplicaSet would adopt it and drop a pod.

        Budgets count the copy if this is the Deployment, which never touches pods itself.
        """
        if (owner := controller_of(self.item)).get("kind") == "Deployment":
            return {key: owner[key] for key in ("apiVersion", "kind", "name", "uid", "controller")}
        namespace = client.get(NAMESPACE.path(name=self.controller.namespace))
        return _reference(namespace)

    def new_pod(self, client: Client, name: str) -> Json:
        """The pod that the controller itself would send to the API server."""
        owner, spec = self.controller, self.item["spec"]
        template, revision = spec["template"], ""
        if owner.stateful:
            revision = self.revision_for(name)
            template = client.get(REVISION.path(owner.namespace, revision))["data"]["spec"]["template"]
        template = copy.deepcopy(template)
        metadata = {
            "name": name,
            "generateName": f"{owner.name}-",
            "namespace": owner.namespace,
            "labels": template["metadata"].get("labels", {}),
            "annotations": template["metadata"].get("annotations", {}),
            "finalizers": template["metadata"].get("finalizers", []),
            "ownerReferences": [_reference(self.item) | {"blockOwnerDeletion": True}],
        }
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        if owner.stateful:
            _give_identity(pod, spec, revision)
        return pod


def _give_identity(pod: Json, stateful_set: Json, revision: str) -> None:
    name, spec = name_of(pod), pod["spec"]
    pod["metadata"]["labels"] |= {REVISION_HASH: revision, POD_NAME: name, POD_INDEX: name.rpartition("-")[2]}
    claims = [name_of(each) for each in stateful_set.get("volumeClaimTemplates", ())]
    spec |= {"hostname": name, "subdomain": stateful_set.get("serviceName", "")}
    spec["volumes"] = [
        *({"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{name}"}} for claim in claims),
        *(volume for volume in spec.get("volumes", ()) if volume["name"] not in claims),
    ]


def _reference(item: Json) -> Json:
    return {
        "apiVersion": item["apiVersion"],
        "kind": item["kind"],
        "name": name_of(item),
        "uid": item["metadata"]["uid"],
        "controller": True,
    }


def _spelled(selector: Json) -> str:
    pairs = (f"{key}={value}" for key, value in selector.get("matchLabels", {}).items())
    expressions = (
        _OPERATORS[each["operator"]].format(each["key"], ",".join(each.get("values", ())))
        for each in selector.get("matchExpressions", ())
    )
    return ",".join([*pairs, *expressions])
