"""Components, streams, policies and actions. Each change is saved and deployed, or neither."""

from collections.abc import Callable, Iterator
from typing import Any, NotRequired, get_args

from fastapi import APIRouter
from pydantic import Field
from typing_extensions import TypedDict

from tidegate.plan.names import spelling
from tidegate.server import repositories
from tidegate.server.drafting.drafts import streams_of, text_of
from tidegate.server.repositories import Bindings, Entry, Repository
from tidegate.server.running.deployer import Deployed
from tidegate.server.served import Here, Served
from tidegate.server.shapes import Body, Column, Nature
from tidegate.server.workspace import Texts, require_version, version_of

router = APIRouter(prefix="/api", tags=["repositories"])


class Definition(TypedDict):
    """What a flow or a binding declares has no text. A stream that runs has its columns."""

    name: str
    kind: str
    file: str | None
    text: str | None
    version: str | None
    columns: NotRequired[list[Column]]
    time: NotRequired[str | None]
    nature: NotRequired[Nature]
    input: NotRequired[bool]
    watchable: NotRequired[bool]


class Changed(Definition):
    deployed: Deployed


class _Defining(Body):
    text: str = Field(description="The definition, as in a .tide or .sql file.")
    input: dict[str, Any] | None = Field(default=None, description="Its table under [inputs].")
    output: dict[str, Any] | None = Field(default=None, description="Its table under [outputs].")
    commands: dict[str, Any] | None = Field(default=None, description="Its table under [actions].")

    @property
    def bindings(self) -> Bindings:
        return {"inputs": self.input, "outputs": self.output, "actions": self.commands}


class Registering(_Defining):
    file: str | None = Field(
        default=None, description="By default registered.tide or registered.sql."
    )


class Changing(_Defining):
    version: str | None = Field(
        default=None, description="If given, the version that it must still have."
    )


def _add_routes(repository: Repository) -> None:
    def route(method: str, ending: str, name: str, status: int = 200) -> Callable[..., Any]:
        path = f"/{repository}{ending}"
        return router.api_route(
            path, methods=[method], name=f"{name} {repository}", status_code=status
        )

    def list_all(served: Here) -> dict[str, list[Definition]]:
        return {repository: list(_definitions(served, repository))}

    def read(name: str, served: Here) -> Definition:
        known = {each["name"]: each for each in _definitions(served, repository)}
        saved = served.workspace.saved()
        return known[spelling(name, known) or repositories.find(saved, repository, name).name]

    def register(body: Registering, served: Here) -> Changed:
        if body.file:
            served.workspace.place(body.file)
        with served.deployer.deploying:
            saved, text = _deployed_texts(served), text_of("the text", body.text)
            texts, name = repositories.registered(saved, repository, text, body.file, body.bindings)
            deployed = served.deployer.deploy(texts, f"registered {name}", saved)
            return {**read(name, served), "deployed": deployed}

    def change(name: str, body: Changing, served: Here) -> Changed:
        with served.deployer.deploying:
            entry = _current(saved := _deployed_texts(served), repository, name, body.version)
            texts = repositories.changed(saved, entry, text_of(name, body.text), body.bindings)
            deployed = served.deployer.deploy(texts, f"changed {entry.name}", saved)
            return {**read(name, served), "deployed": deployed}

    def remove(name: str, served: Here, version: str | None = None) -> Deployed:
        with served.deployer.deploying:
            entry = _current(saved := _deployed_texts(served), repository, name, version)
            texts = repositories.removed(saved, entry)
            return served.deployer.deploy(texts, f"removed {entry.name}", saved)

    route("GET", "", "list")(list_all)
    route("POST", "", "register one of the", 201)(register)
    route("GET", "/{name}", "read one of the")(read)
    route("PUT", "/{name}", "change one of the")(change)
    route("DELETE", "/{name}", "remove one of the")(remove)


def _deployed_texts(served: Served) -> Texts:
    """One small change must not take somebody's unfinished work live with it."""
    saved = served.workspace.saved()
    if served.deployer.running:
        served.deployer.require_no_draft(saved, "deploy them or undo them first")
    return saved


def _current(saved: Texts, repository: Repository, name: str, version: str | None) -> Entry:
    entry = repositories.find(saved, repository, name)
    if version is not None:
        require_version(f"`{entry.name}`", entry.span.text, version)
    return entry


def _definitions(served: Served, repository: Repository) -> Iterator[Definition]:
    found: dict[str, Definition] = {}
    for entry in repositories.entries(served.workspace.saved(), repository):
        text = entry.span.text
        found[entry.name] = Definition(
            name=entry.name, kind=entry.kind, file=entry.file, text=text, version=version_of(text)
        )
    if program := served.taps.program:
        catalog = program.catalog
        streams = streams_of(catalog) if repository == "streams" else {}
        kinds = {name: "declared" if name in catalog.inputs else "computed" for name in streams}
        if repository == "policies":
            kinds = {name: rule.kind for name, rule in catalog.rules.items()}
        for name, kind in kinds.items():
            found.setdefault(
                name, Definition(name=name, kind=kind, file=None, text=None, version=None)
            )
        for name, stream in streams.items():
            found[name] = {**found[name], **stream, "watchable": name in served.taps.streams}
    yield from found.values()


for _each in get_args(Repository):
    _add_routes(_each)
