"""The project's files. Saving one deploys nothing."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter
from pydantic import Field
from typing_extensions import TypedDict

from tidegate.diagnostics import mistake
from tidegate.server.drafting.drafts import text_of
from tidegate.server.served import Here, Served
from tidegate.server.shapes import Body
from tidegate.server.workspace import Kind, kind_of, require_version, version_of

router = APIRouter(prefix="/api/files", tags=["files"])

_MOST_DATA_FILES = 1_000


class Listed(TypedDict):
    path: str
    kind: Kind
    size: int
    version: str | None
    deployed: bool


class Listing(TypedDict):
    files: list[Listed]


class File(TypedDict):
    path: str
    kind: Kind | None
    text: str
    version: str


class Saving(Body):
    text: str | dict[str, Any] = Field(description="An object is a flow.")
    version: str | None = Field(
        default=None, description="The one that was read. Null makes a new file."
    )


@router.get("")
def list_files(served: Here) -> Listing:
    """List the program's files, and the files of data that it could read."""
    workspace, running = served.workspace, served.deployer.texts
    saved, files, room = workspace.saved(), [], _MOST_DATA_FILES
    for name, kind in workspace.files():
        room -= kind == "data"
        with suppress(OSError):
            if (text := saved.get(name)) is not None or (kind == "data" and room >= 0):
                size = (workspace.root / name).stat().st_size
                version = None if text is None else version_of(text)
                deployed = running.get(name) == text
                files.append(
                    Listed(path=name, kind=kind, size=size, version=version, deployed=deployed)
                )
    return {"files": files}


@router.get("/{path:path}")
def read_file(path: str, served: Here) -> File:
    if (text := _saved(served, path)) is None:
        raise mistake("not-found", f"there is no file {path}")
    return _file(path, text)


@router.put("/{path:path}")
def save_file(path: str, body: Saving, served: Here) -> File:
    """Save a file, unless someone else has since `version`."""
    text = text_of(path, body.text)
    _write(served, path, text, body.version)
    return _file(path, text)


@router.delete("/{path:path}", status_code=204)
def remove_file(path: str, version: str, served: Here) -> None:
    _write(served, path, None, version)


def _saved(served: Served, path: str) -> str | None:
    place = served.workspace.place(path)
    if (text := served.workspace.saved().get(path)) is None and place.exists():
        raise mistake("unreadable-file", f"{path} cannot be read as UTF-8 text")
    return text


def _write(served: Served, path: str, text: str | None, version: str | None) -> None:
    workspace = served.workspace
    with workspace.editing:
        require_version(path, _saved(served, path), version)
        workspace.write(path, text)
        served.deployer.versions.note_draft(workspace.saved())


def _file(path: str, text: str) -> File:
    return {"path": path, "kind": kind_of(path), "text": text, "version": version_of(text)}
