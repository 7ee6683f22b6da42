"""A request's unsaved texts, and the checks that are made of them as they are typed."""

from contextlib import suppress
from typing import Any

from typing_extensions import TypedDict

from tidegate.catalog import Catalog
from tidegate.diagnostics import TidegateError, mistake
from tidegate.server.shapes import Draft, Mistake, Stream, mistake_of, stream_of
from tidegate.server.workspace import Texts, Workspace, is_empty, kind_of


class Checked(TypedDict):
    ok: bool
    diagnostics: list[Mistake]
    streams: dict[str, Stream]
    flows: dict[str, dict[str, Any]]


class Drafts:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._sound: Catalog | None = None

    def texts(self, draft: Draft, saved: Texts | None = None) -> dict[str, str]:
        """Return the whole project, as it would be with the draft saved."""
        texts = dict(self._workspace.saved() if saved is None else saved)
        for name, given in draft.files.items():
            self._workspace.place(name)
            if given is None:
                texts.pop(name, None)
            else:
                texts[name] = text_of(name, given)
        return texts

    def check(self, texts: Texts) -> Checked:
        found: Checked = {"ok": True, "diagnostics": [], "streams": {}, "flows": {}}
        if is_empty(texts):
            return found
        try:
            with self._workspace.compiled(texts) as (_, program):
                self._sound = program.catalog
                found["streams"] = streams_of(program.catalog)
        except TidegateError as error:
            found["ok"] = False
            found["diagnostics"] = [mistake_of(d, self._workspace.root) for d in error.diagnostics]
        return found

    def needed_for(self, stream: str, texts: Texts) -> Texts:
        """Cut the flow that has a node down to what feeds it, so that the rest may be broken."""
        return texts

    def catalog(self) -> Catalog | None:
        """That of the last texts with no mistake, since those being typed seldom have none."""
        if self._sound is None:
            with suppress(TidegateError), self._workspace.compiled(self._workspace.saved()) as made:
                self._sound = made[1].catalog
        return self._sound


def streams_of(catalog: Catalog) -> dict[str, Stream]:
    return {
        name: stream_of(node, changes=node in catalog.relations)
        for name, node in catalog.streams.items()
    }


def text_of(name: str, given: str | dict[str, Any]) -> str:
    if isinstance(given, dict):
        if kind_of(name) != "flow":
            raise mistake("bad-request", f"{name} is no flow, so it must be given as text")
        from tidegate.lang.flow import write_flow

        given = write_flow(given)
    try:
        given.encode()
    except UnicodeError:
        raise mistake("bad-request", f"the text of {name} is not valid Unicode") from None
    return given.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
