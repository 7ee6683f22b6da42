"""Binds `CREATE MODEL ... AS SELECT`: the select list is its features."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

from tidegate.catalog import Sink
from tidegate.diagnostics import Span, did_you_mean, mistake
from tidegate.functions.casts import cast
from tidegate.lang.common.choices import choices
from tidegate.lang.common.gathering import each
from tidegate.lang.common.ordering import by_name
from tidegate.lang.sql.context import Context
from tidegate.lang.sql.syntax import CreateModel
from tidegate.plan import builder
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.training import MAX_CLUSTERS, MAX_FEATURES, Method, Scale, Train
from tidegate.plan.types import BOOLEAN, DOUBLE, INT, Field, is_numeric

_SETTINGS = {"kmeans": ("type", "clusters", "scale"), "linear_regression": ("type", "target")}


def bind_trainings(statements: Iterable[CreateModel], context: Context) -> tuple[Sink, ...]:
    """Each is written as any output is: its one row, as a line of JSON, is the model's file."""
    sinks = []
    for model in by_name(statements, context.mistakes).values():
        with context.mistakes.gathered(model.span):
            settings = {key: value for key, value in model.settings.items() if key != "url"}
            if model.query is None and settings:
                message = f"`{next(iter(settings))}` is for training, and this model has no query"
                raise mistake("bad-setting", message, hint="add AS SELECT, or keep only `url`")
            if model.query and (rows := context.query(model.query).node):
                node = training(rows, settings, model.span)
                file = {"url": model.url, "format": "jsonl"}
                sinks.append(Sink(model.name.text, node, file, model.span))
    return tuple(sinks)


def training(rows: Node, settings: Mapping[str, Any], span: Span | None = None) -> Train:
    rows.require_appending("training")
    method = _choice(settings, "type", get_args(Method), None)
    for key in (key for key in settings if key not in _SETTINGS[method]):
        known = ("url", *_SETTINGS[method])
        hint = did_you_mean(key, known) or f"those of {method} are {', '.join(known)}"
        raise mistake("unknown-setting", f"there is no setting `{key}`", hint=hint)
    fields = list(rows.schema)
    if method == "linear_regression":
        fields.append(fields.pop(fields.index(_target(rows, settings))))
    if not 0 < len(fields) - (method != "kmeans") <= MAX_FEATURES:
        message = f"a model has from 1 to {MAX_FEATURES} features"
        raise mistake("limit", message, hint="select those to train on")
    columns = zip((x.name for x in fields), each(lambda x: _number(rows, x), fields), strict=True)
    numbers = builder.project(rows, columns, span=span)
    if method != "kmeans":
        return Train(numbers, method, span=span)
    clusters = settings.get("clusters")
    if type(clusters) is not int or not 0 < clusters <= MAX_CLUSTERS:
        message = f"`clusters` must be a whole number from 1 to {MAX_CLUSTERS}"
        raise mistake("bad-setting", message, hint="write it as in clusters = 8")
    scale = _choice(settings, "scale", get_args(Scale), "standard")
    return Train(numbers, method, clusters, scale, span=span)


def _choice(settings: Mapping[str, Any], key: str, known: tuple[str, ...], usual: Any) -> Any:
    if (value := str(settings.get(key, usual)).lower()) not in known:
        message = f"`{key}` cannot be `{value}`" if key in settings else f"a model needs a `{key}`"
        raise mistake("bad-setting", message, hint=choices(value, known, "it is one of", ""))
    return value


def _target(rows: Node, settings: Mapping[str, Any]) -> Field:
    name = str(settings.get("target", ""))
    if (found := rows.schema.find(name)) is None:
        message = f"the query has no column `{name}`" if name else "a regression needs a `target`"
        hint = choices(name, rows.schema.names, "name the one to predict, of", "")
        raise mistake("bad-setting", message, hint=hint)
    return found


def _number(rows: Node, field: Field) -> Expression:
    if not (is_numeric(field.type) or field.type == BOOLEAN):
        message = f"`{field.name}` is {field.type}, and a model takes only numbers"
        hint = "leave it out, or compute a number from it, such as hour(ts) or kind = 'a'"
        raise mistake("type-mismatch", message, hint=hint)
    column = rows.column(field.name)
    return cast(cast(column, INT) if field.type == BOOLEAN else column, DOUBLE)
