"""What runs, how it is doing, and changing it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from pydantic import Field
from typing_extensions import TypedDict

from tidegate.columnar.frames import filtered
from tidegate.diagnostics import mistake
from tidegate.runtime.live.monitor import Sight
from tidegate.server.running.alarms import standing
from tidegate.server.running.deployer import Deployed, Outlook, changes
from tidegate.server.running.figures import NodeFigures, health_of
from tidegate.server.running.session import State
from tidegate.server.served import Here
from tidegate.server.shapes import Body, Draft, Mistake, mistake_of
from tidegate.server.workspace import require_version

router = APIRouter(prefix="/api", tags=["deploying"])


class Status(TypedDict):
    project: str
    state: State
    version: int | None
    changed: list[str]
    diagnostics: list[Mistake]
    problems: list[str]
    untrained: list[str]
    actions_stopped: bool
    raised: int
    unacknowledged: int
    dry_run: bool
    inputs: list[dict[str, Any]]
    outputs: list[dict[str, Any]]
    nodes: dict[str, NodeFigures]


class Listed(TypedDict):
    version: int
    time: str
    note: str | None
    running: bool


class Listing(TypedDict):
    versions: list[Listed]


class Deploying(Draft):
    note: str | None = Field(default=None, max_length=500)
    versions: dict[str, str | None] = Field(
        default_factory=dict, description="The versions that these files must still have."
    )


class RollingBack(Body):
    version: int | None = Field(default=None, description="By default, the one before the last.")
    discard: bool = Field(
        default=False, description="Whether saved changes that never ran may be lost."
    )


@router.get("/status")
def status(served: Here) -> Status:
    deployer, workspace = served.deployer, served.workspace
    session, health = deployer.session, health_of(deployer.session)
    failure = (session and session.failure) or deployer.refusal
    parts = session.live.parts if session and session.live else None
    with served.orders() as orders:
        stopped = orders.are_stopped
        alarms = standing(session, orders)
    active = filtered(alarms, alarms["shelved_until"].is_null())
    raised = dict(active["alarm"].value_counts().rows()) if active.height else {}
    return {
        "project": workspace.root.name,
        "state": deployer.state,
        "version": deployer.running.version if deployer.running else None,
        "changed": [each["path"] for each in changes(deployer.texts, workspace.saved())],
        "diagnostics": [mistake_of(d, workspace.root) for d in failure.diagnostics]
        if failure
        else [],
        "problems": list(Sight(health).problems) if session and session.live else [],
        "untrained": [Path(file).name for file in parts.program.untrained] if parts else [],
        "actions_stopped": stopped,
        "raised": active.height,
        "unacknowledged": active.height - int(active["acknowledged"].sum()),
        "dry_run": workspace.options.dry_run,
        "inputs": list(map(asdict, health.inputs)),
        "outputs": list(map(asdict, health.outputs)),
        "nodes": served.figures.nodes(session, health, raised) if session else {},
    }


@router.post("/deploy/preview")
def preview_deploy(served: Here, body: Draft | None = None) -> Outlook:
    """Say what a deploy would keep, rebuild, raise, clear and send."""
    return served.deployer.outlook(served.drafts.texts(body or Draft()))


@router.post("/deploy")
def deploy(served: Here, body: Deploying | None = None) -> Deployed:
    """Run the saved files, with any that are given. Those are saved only if it succeeds."""
    body = body or Deploying()
    with served.deployer.deploying:
        saved = served.workspace.saved()
        for name, version in body.versions.items():
            require_version(name, saved.get(name), version)
        return served.deployer.deploy(served.drafts.texts(body, saved), body.note, saved)


@router.get("/versions")
def list_versions(served: Here) -> Listing:
    deployer = served.deployer
    running = deployer.running.version if deployer.running else None
    return {
        "versions": [
            Listed(version=v.version, time=v.time, note=v.note, running=v.version == running)
            for v in map(deployer.versions.read, reversed(deployer.versions.numbers()))
        ]
    }


@router.post("/rollback")
def roll_back(served: Here, body: RollingBack | None = None) -> Deployed:
    """Deploy an earlier version as a new one, and put its files back."""
    body, deployer = body or RollingBack(), served.deployer
    with deployer.deploying:
        numbers = deployer.versions.numbers()[-2:-1] if body.version is None else [body.version]
        if not numbers:
            raise mistake("not-found", "there is no earlier version")
        version, saved = deployer.versions.read(numbers[0]), served.workspace.saved()
        if not body.discard:
            deployer.require_no_draft(saved, "to lose them, roll back with `discard`")
        return deployer.deploy(version.files, f"back to version {version.version}", saved)
