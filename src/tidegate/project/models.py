"""A project's models: reading those that it applies, and choosing those that a run trains."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from tidegate.catalog import Catalog
from tidegate.connectors.fence import admitted
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import Mistakes, Source, mistake
from tidegate.lang.common.syntax import FunctionCall, Syntax, Unreadable, Word, only
from tidegate.lang.sql import parse_sql
from tidegate.lang.sql.models.applying import template_of
from tidegate.lang.sql.models.saved import read_model
from tidegate.lang.sql.syntax import CreateModel, CreateSink, Query, Table, TemplateStream, View
from tidegate.plan.names import spelling
from tidegate.project.files import read_source
from tidegate.project.options import Options


def applied_models(statements: Sequence[Syntax]) -> tuple[list[Syntax], list[Source]]:
    """Return a template for each model that something applies, and the files that they are from."""
    parts = [part for statement in statements for part in statement.walk()]
    calls = [
        *(each.source for each in only(Table, parts)),
        *(each.call for each in only(TemplateStream, parts)),
    ]
    called = {
        x.name.key for call in only(FunctionCall, calls) for x in only(FunctionCall, call.walk())
    }
    templates: list[Syntax] = []
    sources = []
    for model in {x.name.key: x for x in only(CreateModel, statements)}.values():
        if model.name.key in called:
            mistakes = Mistakes()
            with mistakes.gathered(model.name.span):
                sources.append(source := _read(model))
                text = template_of(model.name.text, read_model(source))
                templates += parse_sql(Source(source.name, text))
            if found := tuple(mistakes.diagnostics):
                templates.append(Unreadable(model.span, found, (model.name.text,), ()))
    return templates, sources


def for_training(statements: Sequence[Syntax]) -> list[Syntax]:
    """Leave out what no training needs, since that may apply a model which is not there yet."""
    from tidegate.lang.design.syntax import RuleDefinition

    views = {view.name.key: view for view in only(View, statements)}
    kept = [x for x in statements if not isinstance(x, View | Query | CreateSink | RuleDefinition)]
    for statement in kept:
        kept += filter(None, (views.pop(x.key, None) for x in only(Word, statement.walk())))
    needed = set(map(id, kept))
    return [each for each in statements if id(each) in needed]


def with_trainings(
    catalog: Catalog, options: Options, read: Collection[Path], *, live: bool
) -> Catalog:
    """Return it with the trainings of this run among its sinks. `read` are the models applied.

    A run that applies a model does not also replace it, and a live one has no end to train at.
    """
    chosen, named = [], [name or "" for name, _ in options.outputs]
    applied = {os.path.realpath(path) for path in read}
    for sink in catalog.trainings:
        assert sink.span is not None
        path = Path(sink.span.source.name).parent / str(sink.settings["url"])
        is_named = spelling(sink.name, named) is not None
        if is_named and not (sink.node.bounded or options.training):
            message = f"`{sink.name}` reads a live stream, so it is trained on history"
            raise mistake("never-final", message, sink.span, "run `tidegate train`")
        if options.training or is_named or not (live or os.path.realpath(path) in applied):
            chosen.append(sink)
    return replace(catalog, sinks=(*catalog.sinks, *chosen))


def _read(model: CreateModel) -> Source:
    if scheme_of(model.url) != "file":
        raise mistake("bad-setting", "a model is kept in a file", hint="give its path")
    path = admitted(Path(model.span.source.name).parent / model.url)
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        hint = "train it first, with `tidegate train`"
        raise mistake("untrained-model", f"there is no model in {path}", hint=hint)
    return read_source(path)
