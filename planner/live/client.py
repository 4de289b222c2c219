"""Raw JSON requests, over the official client's configuration, credentials and connections."""

from __future__ import annotations

import json
import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3
import yaml

from planner.cluster.findings import InputError
from planner.cluster.source import NOWHERE
from planner.live.kinds import Json, Kind

PAGE = 500
_IN_CLUSTER = "(in-cluster)"
_TIMEOUT = urllib3.Timeout(connect=10, read=70)  # the API server gives up after 60 s
_RETRIES = urllib3.Retry(
    3,
    backoff_factor=0.3,
    allowed_methods=["GET", "PATCH", "DELETE"],  # each of ours can be sent twice
    status_forcelist=[429, 500, 502, 503, 504],
    raise_on_status=False,
)


class Unreachable(Exception):
    """No answer came, so a write may or may not have happened."""


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def exceeds_quota(self) -> bool:
        return "exceeded quota" in str(self)

    @property
    def may_pass(self) -> bool:
        """Whether the same request is worth making again. A quota frees what a pod used a moment late."""
        return self.status in (409, 429) or self.status >= 500 or self.exceeds_quota


@contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise


class Client:
    def __init__(self, context: str | None, kubeconfig: str | os.PathLike[str] | None) -> None:
        """Raises InputError. Makes no request."""
        from kubernetes.client import ApiClient, Configuration

        self._configuration = Configuration()
        self._complaints = _Complaints()
        self.name = self._complaints.during(lambda: _configure(self._configuration, context, kubeconfig))
        self.in_cluster = self.name == _IN_CLUSTER
        self.server: str = self._configuration.host
        self.server_time = datetime.now(UTC)  # as of the latest answer
        self._credentials = threading.Lock()
        # The generated methods differ between client versions, and turn JSON into slow typed models.
        self._pool = ApiClient(self._configuration).rest_client.pool_manager

    def get(self, path: str, **query: str | int) -> Json:
        return self._request("GET", path, query)

    def find(self, path: str) -> Json | None:
        with unless_gone():
            return self.get(path)
        return None

    def items(
        self,
        kind: Kind,
        namespace: str | None = None,
        selector: str = "",
        keep: Callable[[Json], Json] = lambda item: item,
    ) -> list[Json]:
        """Every object, page by page. `keep` shrinks each one before the next page is read."""
        items: list[Json] = []
        token, restarts = "", 0
        while True:
            try:
                page = self.get(
                    kind.path(namespace), limit=PAGE, labelSelector=selector, **{"continue": token}
                )
            except ApiError as error:
                if error.status != 410 or restarts == 3:
                    raise
                items, token, restarts = [], "", restarts + 1  # the list's version was compacted away
                continue
            typed = {"apiVersion": kind.api_version, "kind": kind.name}
            items += (keep(typed | item) for item in page.get("items") or ())
            if not (token := page["metadata"].get("continue")):
                return items

    def create(self, path: str, body: Json, *, dry_run: bool = False) -> Json:
        return self._request("POST", path, {"dryRun": "All" if dry_run else ""}, body)

    def patch(self, path: str, body: Json, *, strategic: bool = False, dry_run: bool = False) -> Json:
        """A merge patch. A `resourceVersion` or `uid` in it is a precondition."""
        media = "strategic-merge-patch+json" if strategic else "merge-patch+json"
        return self._request("PATCH", path, {"dryRun": "All" if dry_run else ""}, body, media)

    def delete(self, path: str, **preconditions: str) -> None:
        with unless_gone():
            self._request("DELETE", path, {}, {"preconditions": preconditions})

    def _request(
        self, method: str, path: str, query: dict[str, Any], body: Json | None = None, media: str = "json"
    ) -> Json:
        headers = {
            "Accept": "application/json",
            "Accept-Encoding": "gzip",
            "Content-Type": f"application/{media}",
            "User-Agent": "placement-planner",
        }
        with self._credentials:  # asking for them runs the exec plugin again once they have expired
            settings = self._complaints.during(self._configuration.auth_settings)
        headers |= {each["key"]: each["value"] for each in settings.values() if each["value"]}
        asked = urlencode({name: value for name, value in query.items() if value})
        url = f"{self.server}{path}?{asked}".removesuffix("?")
        data = None if body is None else json.dumps(body)
        try:
            reply = self._pool.request(
                method, url, body=data, headers=headers, timeout=_TIMEOUT, retries=_RETRIES, redirect=False
            )
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"no answer from {self.server}: {getattr(error, 'reason', error)}") from None
        try:
            answer: Json = dict(json.loads(reply.data))
        except (ValueError, TypeError):
            message = f"{self.server} answered {path} with HTTP {reply.status} and no Kubernetes object"
            raise ApiError(reply.status, message) from None
        if reply.status >= 300:
            raise ApiError(reply.status, self._explained(reply.status, answer))
        if date := reply.headers.get("Date"):
            self.server_time = parsedate_to_datetime(date)
        return answer

    def _explained(self, status: int, answer: Json) -> str:
        parts = [answer.get("message") or f"HTTP {status}"]
        if status == 429:
            parts += (cause.get("message", "") for cause in answer.get("details", {}).get("causes", ()))
        if status in (401, 403) and self._complaints.last:
            parts.append(f"(the kubeconfig's credential plugin failed: {self._complaints.last})")
        return " ".join(parts)


class _Complaints(logging.Handler):
    """The official client only logs a credential plugin's failure, and goes on without credentials."""

    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "root":
            self.last = record.getMessage().strip()

    def during(self, action: Callable[[], Any]) -> Any:
        logging.root.addHandler(self)
        try:
            return action()
        finally:
            logging.root.removeHandler(self)


def _configure(configuration: Any, context: str | None, kubeconfig: str | os.PathLike[str] | None) -> str:
    """Finds the cluster as kubectl does, and returns the name of its context."""
    from kubernetes import config

    named = os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [Path(each).expanduser() for each in ([kubeconfig] if kubeconfig else named.split(os.pathsep))]
    files = [path for path in paths if path.is_file()]
    try:
        if not (files or kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in os.environ:
            config.load_incluster_config(configuration)
            return _IN_CLUSTER
        contents = {str(path): value for path in files if (value := yaml.safe_load(path.read_bytes()))}
        if not contents:
            raise config.ConfigException("it is missing or empty")
        # kubectl takes the first file's current context, and the official client would take the last's.
        context = context or next(
            filter(None, (each.get("current-context") for each in contents.values())), ""
        )
        known = [entry["name"] for each in contents.values() for entry in each.get("contexts") or ()]
        if context not in known:
            problem = f"it has no context {context}" if context else "it has no current context"
            raise config.ConfigException(f"{problem}; its contexts are: {', '.join(known) or 'none'}")
        config.load_kube_config(os.pathsep.join(contents), context, configuration)
        if configuration.host == type(configuration)().host:
            raise config.ConfigException(f"the cluster of context {context} has no server")
    except (
        config.ConfigException,
        OSError,
        yaml.YAMLError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        # A parser's message quotes the line, which may hold a credential.
        cause = str(error) if isinstance(error, config.ConfigException | OSError) else "it is malformed"
        message = f"cannot use the kubeconfig {kubeconfig or named}: {cause}"
        fix = "name a kubeconfig with --kubeconfig, and one of its contexts with --context"
        raise InputError.at(NOWHERE, "bad-kubeconfig", message, fix) from None
    return context
