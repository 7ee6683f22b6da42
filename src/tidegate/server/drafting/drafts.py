"""A request's unsaved texts, and the checks that are made of them as they are typed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from typing_extensions import TypedDict

from tidegate.catalog import Catalog
from tidegate.diagnostics import Diagnostic, Source, TidegateError, mistake
from tidegate.lang.flow import read_flow, upstream_of, write_flow
from tidegate.plan.names import spelling
from tidegate.project.flows.checking import flow_report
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
        workspace, root = self._workspace, self._workspace.root
        project, streams = None, {}
        found: Sequence[Diagnostic] = ()
        try:
            if not is_empty(texts):
                with workspace.loaded(texts) as project:
                    self._sound = catalog = workspace.checked(project)[1].catalog
                    streams = streams_of(catalog)
        except TidegateError as error:
            found = error.diagnostics
        flows = {
            name: flow_report(project, found, root, root / name, document)
            for name, document in _flows(texts)
        }
        mistakes = [mistake_of(each, root) for each in found]
        return {"ok": not found, "diagnostics": mistakes, "streams": streams, "flows": flows}

    def needed_for(self, node: str, texts: Texts) -> Texts:
        """Cut the flow that has a node down to what feeds it, so that the rest may be broken."""
        for name, document in _flows(texts):
            if document and (found := spelling(node, document["nodes"])):
                cut = {**texts, name: write_flow(upstream_of(document, found))}
                # Another file may read a node that the cut would take away.
                return texts if self.check(texts)["ok"] else cut
        return texts

    def catalog(self) -> Catalog | None:
        """That of the last texts with no mistake, since those being typed seldom have none."""
        if self._sound is None:
            with suppress(TidegateError), self._workspace.compiled(self._workspace.saved()) as made:
                self._sound = made[1].catalog
        return self._sound


def _flows(texts: Texts) -> Iterator[tuple[str, dict[str, Any] | None]]:
    for name in (name for name in texts if kind_of(name) == "flow"):
        try:
            yield name, read_flow(Source(name, texts[name]))
        except TidegateError:
            yield name, None


def streams_of(catalog: Catalog) -> dict[str, Stream]:
    return {
        name: stream_of(node, changes=node in catalog.relations, is_input=name in catalog.inputs)
        for name, node in catalog.streams.items()
    }


def text_of(name: str, given: str | dict[str, Any]) -> str:
    if isinstance(given, dict):
        if kind_of(name) != "flow":
            raise mistake("bad-request", f"{name} is no flow, so it must be given as text")
        given = write_flow(given, name)
    try:
        given.encode()
    except UnicodeError:
        raise mistake("bad-request", f"the text of {name} is not valid Unicode") from None
    return given.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
