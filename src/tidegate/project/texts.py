"""The SQL, the designs and the flows of a project, parsed, with the files that they include."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.connectors.fence import admitted
from tidegate.diagnostics import Mistakes, Source, did_you_mean, mistake
from tidegate.frozen import frozen
from tidegate.lang.common.syntax import Syntax, Word, only
from tidegate.lang.flow import FLOW_SUFFIX
from tidegate.lang.sql import parse_sql
from tidegate.lang.sql.syntax import CreateModel
from tidegate.project.files import DESIGN_SUFFIX, DRAFTS, read_source

if TYPE_CHECKING:
    from tidegate.lang.flow.parsing import Flow


@frozen
class Texts:
    sources: Sequence[Source]
    statements: Sequence[Syntax]
    params: Sequence[str]
    """The names of the `param`s."""
    flows: Sequence[Flow]
    models: Sequence[Source] = ()
    """The files of those that it applies."""
    untrained: Sequence[CreateModel] = ()
    """Those that it applies and trains, and that have no file yet."""


def parse_texts(given: Sequence[Source], mistakes: Mistakes, *, training: bool = False) -> Texts:
    """Each file counts once, however often it is included, so includes may form a cycle."""
    sources = list(given)
    statements: list[Syntax] = []
    params: list[str] = []
    flows: list[Flow] = []
    seen = {Path(source.name).resolve() for source in sources}
    for source in sources:
        with mistakes.gathered():
            if Path(source.name).suffix.lower() in ("", ".sql"):
                statements += parse_sql(source)
                continue
            if source.name.lower().endswith(FLOW_SUFFIX):
                from tidegate.lang.flow.parsing import parse_flow
                from tidegate.project.flows.node_types import NodeTypes

                flows.append(parse_flow(source, NodeTypes()))
                statements += flows[-1].statements
                continue
            from tidegate.lang.design.parsing import parse_design
            from tidegate.lang.design.syntax import Include, ParamDefinition

            statements += (design := parse_design(source))
            params += (param.name.text for param in only(ParamDefinition, design))
            sources += _included([each.path for each in only(Include, design)], seen, mistakes)
    if not (training or only(CreateModel, statements)):
        return Texts(sources, statements, params, flows)
    from tidegate.project.models import applied_models, for_training

    statements = for_training(statements) if training else statements
    templates, models, untrained = applied_models(statements)
    return Texts(sources, [*statements, *templates], params, flows, models, untrained)


def mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.IGNORECASE) is not None


def _included(names: Sequence[Word], seen: set[Path], mistakes: Mistakes) -> Iterator[Source]:
    for name in names:
        with mistakes.gathered(name.span):
            path = _file_named(name)
            if path.resolve() not in seen:
                seen.add(path.resolve())
                yield read_source(path)


def _file_named(name: Word) -> Path:
    written = name.text if Path(name.text).suffix else name.text + DESIGN_SUFFIX
    path = admitted(Path(name.span.source.name).parent / written)
    if path in DRAFTS.get() or os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        return path
    beside = path.parent.glob(f"*{DESIGN_SUFFIX}") if os.path.isdir(path.parent) else ()  # noqa: PTH112
    hint = did_you_mean(path.name, (each.name for each in beside))
    hint = hint or "the path is relative to the file that includes it"
    raise mistake("no-such-file", f"there is no file {path} to include", hint=hint)
