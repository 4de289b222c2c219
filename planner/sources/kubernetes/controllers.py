"""Deployments, StatefulSets, DaemonSets, ReplicaSets, ReplicationControllers and Jobs, as owners."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field

from planner.cluster.findings import Finding
from planner.cluster.workloads import MoveMode
from planner.sources.draft import Document
from planner.sources.kubernetes.fields import Closed, Count, CountOrPercent, Open, dig, mappings
from planner.sources.kubernetes.objects import Key, Object
from planner.sources.kubernetes.owners import Owner, Template
from planner.sources.kubernetes.selectors import LabelSelectorModel

_JOB_ENDS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


class _RollingUpdate(Closed):
    max_surge: CountOrPercent = "25%"
    max_unavailable: CountOrPercent = "25%"


class _Strategy(Closed):
    type: Literal["RollingUpdate", "Recreate"] = "RollingUpdate"
    rolling_update: _RollingUpdate = Field(default_factory=_RollingUpdate)


class _Ordinals(Open):
    start: Count = 0


class _ControllerSpec(Open):
    template: dict[str, Any]
    replicas: Count | None = None
    strategy: _Strategy = Field(default_factory=_Strategy)
    volume_claim_templates: list[dict[str, Any]] = Field(default_factory=list)
    ordinals: _Ordinals = Field(default_factory=_Ordinals)
    parallelism: Count = 1
    completions: Count | None = None
    suspend: bool = False


def read_controller(each: Object, findings: list[Finding]) -> Owner | None:
    spec = each.read(_ControllerSpec, findings, "spec")
    if spec is None:
        return None
    at = each.source.at("spec")
    if each.manifest and each.kind != "ReplicationController":
        _check_selector(each, spec, findings)
    template = Template(spec.template, at.at("template"), _replicas(each, spec))
    if each.kind == "StatefulSet":
        claims = enumerate(spec.volume_claim_templates)
        template = replace(
            template,
            claim_templates=[
                Document(claim, at.at("volumeClaimTemplates", index)) for index, claim in claims
            ],
            stateful_set=each.name,
            first_ordinal=spec.ordinals.start,
        )
    rolling = _rolling_update(each, spec)
    surges = each.kind == "ReplicaSet" or (rolling is not None and rolling[0] not in (0, "0%"))
    counted_by = "parallelism" if each.kind == "Job" else "replicas"
    return Owner(
        each.api_version,
        each.kind,
        each.namespace,
        each.name,
        (template,),
        each.source,
        each.manifest,
        mode="surge" if surges else "restart",
        rolling_update=rolling,
        metadata=_merged_metadata(each),
        field_sources={"replicas": at.at(counted_by)}
        if dig(each.value, "spec", counted_by) is not None
        else {},
    )


def deployment_behind(key: Key, replica_sets: Sequence[Object], findings: list[Finding]) -> Owner | None:
    """A Deployment that the dump lacks, from what its controller wrote on its ReplicaSets."""
    newest = _newest(replica_sets)
    owner = read_controller(newest, findings)
    if owner is None:
        return None
    desired = wanted_by(replica_sets)
    mode: MoveMode = "restart" if desired and _noted(newest, "max-replicas") == desired else "surge"
    templates = (replace(owner.templates[0], replicas=desired),)
    metadata = {**owner.metadata, "ownerReferences": []}
    return replace(
        owner, kind=key[1], name=key[2], templates=templates, manifest=False, mode=mode, metadata=metadata
    )


def wanted_by(replica_sets: Sequence[Object]) -> int:
    """The replicas of their Deployment. In mid-rollout they add up to more."""
    summed = sum(_count(each.value, "spec", "replicas") or 0 for each in replica_sets)
    noted = _noted(_newest(replica_sets), "desired-replicas")
    return summed if noted is None else noted


def with_rollout_surge(deployment: Owner, replica_sets: Sequence[Object]) -> Owner:
    """A paused or stuck rollout keeps its extra pods, and a ReplicaSet replaces any that is stopped."""
    template = deployment.templates[0]
    wanted = [count for each in replica_sets if (count := _count(each.value, "spec", "replicas"))]
    if deployment.manifest or len(wanted) < 2 or not template.replicas or sum(wanted) <= template.replicas:
        return deployment
    templates = (replace(template, replicas=sum(wanted)),)
    return replace(deployment, templates=templates, rollout_surge=sum(wanted) - template.replicas)


def managed_by(metadata: Any) -> str | None:
    """Who would undo a direct change to the object."""
    labels, annotations = dig(metadata, "labels"), dig(metadata, "annotations")
    tracked = dig(annotations, "argocd.argoproj.io/tracking-id") or dig(labels, "argocd.argoproj.io/instance")
    if tracked:
        return f"Argo CD application {str(tracked).partition(':')[0]}"
    if release := dig(annotations, "meta.helm.sh/release-name"):
        return f"Helm release {release}"
    if "Helm" in (dig(labels, "app.kubernetes.io/managed-by"), dig(labels, "heritage")):
        release = dig(labels, "app.kubernetes.io/instance") or dig(labels, "release")
        return f"Helm release {release}" if release else "Helm"
    operators = (each for each in mappings(dig(metadata, "ownerReferences")) if each.get("controller"))
    return next((f"{each.get('kind')} {each.get('name')}" for each in operators), None)


def _count(value: Any, *keys: str) -> int | None:
    found = dig(value, *keys)
    return found if type(found) is int and found >= 0 else None


def _newest(replica_sets: Sequence[Object]) -> Object:
    return max(
        replica_sets, key=lambda each: (_noted(each, "revision") or 0, each.metadata.creation_timestamp)
    )


def _noted(replica_set: Object, name: str) -> int | None:
    text = str(replica_set.metadata.annotations.get(f"deployment.kubernetes.io/{name}"))
    return int(text) if text.isdecimal() and len(text) < 10 else None


def _merged_metadata(each: Object) -> dict[str, Any]:
    live = each.live.metadata
    return {
        "labels": live.labels | each.metadata.labels,
        "annotations": live.annotations | each.metadata.annotations,
        "ownerReferences": dig(each.live.value, "metadata", "ownerReferences"),
    }


def _replicas(each: Object, spec: _ControllerSpec) -> int | None:
    if each.kind == "Job":
        return _job_pods(spec, each.live.value.get("status"))
    if each.kind == "DaemonSet":
        return None
    return _count(each.live.value, "spec", "replicas") if spec.replicas is None else spec.replicas


def _job_pods(spec: _ControllerSpec, status: Any) -> int:
    conditions = mappings(dig(status, "conditions"))
    ended = any(each.get("type") in _JOB_ENDS and each.get("status") == "True" for each in conditions)
    if ended or spec.suspend:
        return 0
    succeeded = _count(status, "succeeded") or 0
    if spec.completions is not None:
        return max(0, min(spec.parallelism, spec.completions - succeeded))
    # A work queue starts no pod once any has succeeded.
    return (_count(status, "active") or 0) if succeeded else spec.parallelism


def _rolling_update(each: Object, spec: _ControllerSpec) -> tuple[int | str, int | str] | None:
    if each.kind == "Deployment" and spec.strategy.type == "RollingUpdate":
        return spec.strategy.rolling_update.max_surge, spec.strategy.rolling_update.max_unavailable
    if each.kind == "StatefulSet" and dig(each.value, "spec", "updateStrategy", "type") != "OnDelete":
        return 0, 1
    return None


def _check_selector(each: Object, spec: _ControllerSpec, findings: list[Finding]) -> None:
    selector = each.read(LabelSelectorModel, findings, "spec", "selector")
    labels = dig(spec.template, "metadata", "labels")
    written = {key: str(value or "") for key, value in labels.items()} if isinstance(labels, dict) else {}
    if selector and not selector.convert().matches(written):
        message = f"the selector of {each.kind} {each.name} does not match its template's labels"
        fix = "make them agree, or the API server will refuse it"
        findings.append(Finding("warning", "api-rejects", message, each.source.at("spec", "selector"), fix))
