"""A project's models: reading those that it applies, and choosing those that a run trains."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from tidegate.catalog import Catalog
from tidegate.connectors.fence import admitted
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import Mistakes, ProgramError, Source, mistake
from tidegate.lang.common.syntax import FunctionCall, Reference, Syntax, Unreadable, Word, only
from tidegate.lang.sql import parse_sql
from tidegate.lang.sql.models.applying import template_of, untrained_template
from tidegate.lang.sql.models.saved import read_model
from tidegate.lang.sql.syntax import (
    CreateModel,
    CreateSink,
    Query,
    Select,
    Table,
    TemplateStream,
    View,
)
from tidegate.lang.sql.templates.copies import ModelText
from tidegate.plan.names import spelling
from tidegate.project.files import read_source
from tidegate.project.options import Options
from tidegate.project.program import Program


def applied_models(
    statements: Sequence[Syntax],
) -> tuple[list[Syntax], list[Source], list[CreateModel]]:
    """Return a template for each model that is applied, their files, and those that have none."""
    if not only(CreateModel, statements):
        return [], [], []
    parts = [part for statement in statements for part in statement.walk()]
    calls = [
        *(each.source for each in only(Table, parts)),
        *(each.call for each in only(TemplateStream, parts)),
    ]
    called = {
        x.name.key for call in only(FunctionCall, calls) for x in only(FunctionCall, call.walk())
    }
    templates: list[Syntax] = []
    sources, untrained = [], []
    models = {x.name.key: x for x in only(CreateModel, statements)}.values()
    for model in models:
        if model.name.key in called:
            mistakes = Mistakes()
            with mistakes.gathered(model.name.span):
                if os.path.isfile(path := _file_of(model)):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
                    sources.append(source := read_source(path))
                    text = template_of(model.name.text, read_model(source))
                else:
                    text = _stand_in(model, models)
                    untrained.append(model)
                templates += parse_sql(ModelText(str(path), text))
            if found := tuple(mistakes.diagnostics):
                templates.append(Unreadable(model.span, found, (model.name.text,), ()))
    return templates, sources, untrained


def awaited_models(untrained: Sequence[CreateModel], program: Program) -> tuple[str, ...]:
    """Return their files. Only a live run may go without one, to gather the history it needs."""
    on_history = {
        os.path.realpath(Path(sink.span.source.name).parent / str(sink.settings["url"]))
        for sink in program.catalog.trainings
        if sink.span and not sink.node.bounded
    }
    mistakes = Mistakes()
    for model in untrained:
        with mistakes.gathered(model.name.span):
            if os.path.realpath(_path_of(model)) not in on_history:
                raise no_model_in(_path_of(model))
    mistakes.raise_any()
    return tuple(dict.fromkeys(str(_path_of(model)) for model in untrained))


def no_model_in(path: Path | str) -> ProgramError:
    hint = "train it first, with `tidegate train`"
    return mistake("untrained-model", f"there is no model in {path}", hint=hint)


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


def _path_of(model: CreateModel) -> Path:
    return Path(model.span.source.name).parent / model.url


def _file_of(model: CreateModel) -> Path:
    if scheme_of(model.url) != "file":
        raise mistake("bad-setting", "a model is kept in a file", hint="give its path")
    return admitted(_path_of(model))


def _stand_in(model: CreateModel, models: Collection[CreateModel]) -> str:
    """Return a template for a model with no file, if its training says what it will take."""
    for each in models:
        is_its_own = os.path.realpath(_path_of(each)) == os.path.realpath(_path_of(model))
        if is_its_own and each.query and (names := _selected(each.query)):
            target = str(each.settings.get("target", "")).casefold()
            if features := [name for name in names if name.casefold() != target]:
                method = "linear_regression" if target else "kmeans"
                return untrained_template(model.name.text, method, features)
    raise no_model_in(_path_of(model))


def _selected(query: Query) -> list[str]:
    """Return the names of its columns, or none if its text does not spell them all."""
    items = query.body.items if isinstance(query.body, Select) else ()
    words = [x.alias or (isinstance(x.value, Reference) and x.value.parts[-1]) for x in items]
    return [word.text for word in words if word] if all(words) else []
