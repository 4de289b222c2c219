import contextlib
import threading
from pathlib import Path

import pytest

from planner.cli import apply as command
from planner.live import hold, lease
from tests.lab import ApiError, path_of
from tests.live.harness import Site, app_of

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture(scope="session")
def accounts(running_lab):
    """Kubeconfigs with exactly the shipped rights: a snapshot's, and apply's."""
    running_lab.kubectl("apply", "-f", DEPLOY / "snapshot.yaml", "-f", DEPLOY / "apply.yaml")
    return [running_lab.kubeconfig_of("placement-planner", name) for name in ("snapshot", "apply")]


@pytest.fixture
def site(lab, accounts, tmp_path, monkeypatch):
    monkeypatch.setattr(hold, "RELOAD_SECONDS", 0)  # the lab has one API server
    yield Site(lab, tmp_path, *accounts)
    for path in (lease.PATH, hold.BINDING_PATH, hold.POLICY_PATH):
        with contextlib.suppress(ApiError):
            lab.call("DELETE", path)


@pytest.fixture
def when(monkeypatch):
    """Runs an action once, just before apply reports such an event."""

    def arrange(event, action, matches=lambda *_: True):
        original, pending = getattr(command._Session, event), [action]

        def report(session, *arguments):
            if pending and matches(*arguments):
                pending.pop()()
            original(session, *arguments)

        monkeypatch.setattr(command._Session, event, report)

    return arrange


@pytest.fixture
def slow_exits(lab, monkeypatch):
    """Makes the pods of an app take so many seconds to terminate."""
    original, timers = lab._run_or_stop, {}

    def arrange(app, seconds):
        def run_or_stop(pod):
            if app_of(pod) != app or "deletionTimestamp" not in pod["metadata"]:
                original(pod)
            elif (uid := pod["metadata"]["uid"]) not in timers:
                timers[uid] = threading.Timer(seconds, original, [pod])
                timers[uid].start()

        monkeypatch.setattr(lab, "_run_or_stop", run_or_stop)

    yield arrange
    for timer in list(timers.values()):
        timer.join()


@pytest.fixture
def install(lab):
    """Installs custom resources for one test."""
    installed = []

    def add(*definitions):
        installed.extend(lab.create(each) for each in definitions)
        for each in definitions:
            group, version = each["spec"]["group"], each["spec"]["versions"][0]["name"]
            kind = each["spec"]["names"]["kind"]
            lab.wait(
                lambda path=f"/apis/{group}/{version}", kind=kind: f"'{kind}'" in str(lab.call("GET", path))
            )
            lab.wait(lambda group=group: f"'{group}'" in str(lab.call("GET", "/apis")))

    yield add
    for each in installed:
        lab.call("DELETE", path_of(each))
    groups = {each["spec"]["group"] for each in installed}
    lab.wait(lambda: groups.isdisjoint(each["name"] for each in lab.call("GET", "/apis")["groups"]))
