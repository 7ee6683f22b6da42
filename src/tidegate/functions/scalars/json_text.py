"""JSON held in a STRING."""

from __future__ import annotations

import re
from collections.abc import Callable

from tidegate.diagnostics import mistake
from tidegate.functions.conversions import as_json
from tidegate.functions.definition import define
from tidegate.functions.forms import ANY, Constant, Default, Failure, Form, Many, Site, constant
from tidegate.functions.lazy import pl
from tidegate.plan.expressions import Call, Expression
from tidegate.plan.types import BIGINT, BOOLEAN, STRING, DataType

_STEP = re.compile(
    r"""\.?"([^"]*)"|\.([^.\[\]"*\s]+)|\[\s*(?:(\d{1,9})|'([^']*)'|"([^"]*)")\s*\]"""
)
_GIVE_JSON = {"json_object", "json_array", "to_json", "json_query"}


def _path(written: Expression) -> str:
    """Return a path in the one spelling that Polars is given."""
    path = f"[{constant(written)}]" if written.type == BIGINT else constant(written)
    path = re.sub(r"^(?i:lax|strict)\s+", "", path.strip())
    rest = path[1:] if path.startswith("$") else path if path.startswith("[") else f".{path}"
    steps = ["$"]
    while rest:
        if (step := _STEP.match(rest)) is None:
            hint = (
                "write keys and indexes, as in '$.a.b[0]' or '$[\"a b\"]'; there are no wildcards"
            )
            raise mistake("bad-path", f"the JSON path is not valid at `{rest}`", written.span, hint)
        key = step[step.lastindex or 0]
        steps.append(f"[{key}]" if step[3] else f'["{key}"]' if "'" in key else f"['{key}']")
        rest = rest[step.end() :]
    return "".join(steps)


def _is_json(text: pl.Expr) -> pl.Expr:
    return text.str.json_path_match("$").is_not_null() | (text.str.strip_chars() == "null")


def _extract(site: Site, text: pl.Expr) -> pl.Expr:
    return text.str.json_path_match(_path(site.call.arguments[1]))


def _only(site: Site, text: pl.Expr, *, containers: bool) -> pl.Expr:
    """Polars gives a string without its quotes, so one that starts with a bracket is read again."""
    found = site.share(_extract(site, text))
    doubtful = pl.when(found.str.contains(r"^[\[{]")).then(text)
    again = _extract(site, doubtful.str.replace_many(['"[', '"{'], ['"_', '"_']))
    return pl.when(again.str.contains(r"^[\[{]").fill_null(False) == containers).then(found)


def _exists(site: Site, text: pl.Expr) -> pl.Expr:
    without_nulls = text.str.replace_all(r"((?:^|[:,\[])\s*)null\b", "${1}0")
    return pl.when(text.is_not_null()).then(_extract(site, without_nulls).is_not_null())


def _reader(result: DataType, read: Callable[[Site, pl.Expr], pl.Expr]) -> list[Form]:
    def malformed(site: Site, text: pl.Expr, _: pl.Expr) -> pl.Expr:
        nothing_found = ~site.result if result == BOOLEAN else site.result.is_null()
        return ~_is_json(pl.when(nothing_found).then(text))

    return [
        Form(
            [STRING, path],
            result,
            lambda site, text, _: read(site, text),
            [Failure("the text is not JSON", malformed)],
            lambda _, written: _path(written),
        )
        for path in (Default(Constant(STRING), "$"), Constant(BIGINT))
    ]


def _member(site: Site, index: int, value: pl.Expr) -> pl.Expr:
    """What another JSON function made is nested, and not quoted."""
    argument = site.call.arguments[index]
    if isinstance(argument, Call) and argument.function.name in _GIVE_JSON:
        return value.fill_null("null")
    return as_json(value, argument.type, site.zone).fill_null("null")


def _array(site: Site, *values: pl.Expr) -> pl.Expr:
    return _enclosed("[]", [_member(site, index, value) for index, value in enumerate(values)])


def _object(site: Site, *operands: pl.Expr) -> pl.Expr:
    members = [
        as_json(operands[at], STRING, site.zone) + ":" + _member(site, at + 1, operands[at + 1])
        for at in range(0, len(operands), 2)
    ]
    return _enclosed("{}", members)


def _enclosed(brackets: str, members: list[pl.Expr]) -> pl.Expr:
    return brackets[0] + pl.concat_str(members or [pl.lit("")], separator=",") + brackets[1]


def _check_pairs(*arguments: Expression) -> None:
    if len(arguments) % 2 or any(key.type != STRING for key in arguments[::2]):
        message = "`json_object` takes a STRING key before each value"
        raise mistake("wrong-arguments", message, hint="write json_object('a', 1, 'b', 2)")


_NULL_KEY = Failure(
    "a key is NULL",
    lambda site, *_: site.result.is_null(),
    lambda *arguments: any(constant(key) is None for key in arguments[::2]),
)

FUNCTIONS = (
    define(
        "json_value(json, path)",
        "The string, number or boolean at a path such as `'$.a.b[0]'`, as text. Otherwise NULL.",
        *_reader(STRING, lambda site, text: _only(site, text, containers=False)),
    ),
    define(
        "json_query(json, path)",
        "The object or array at a path, as JSON. Otherwise NULL.",
        *_reader(STRING, lambda site, text: _only(site, text, containers=True)),
    ),
    define(
        "json_extract(json, path)",
        "Whatever is at a path, as text. A string has no quotes.",
        *_reader(STRING, _extract),
        also="get_json_object json_extract_string -> ->>",
    ),
    define(
        "json_exists(json, path)",
        "Whether anything is at a path, even `null`.",
        *_reader(BOOLEAN, _exists),
    ),
    define(
        "is_json(s)",
        "Whether a text is JSON. The four above fail on one that is not.",
        Form([STRING], BOOLEAN, lambda _, text: _is_json(text)),
        also="json_valid",
    ),
    define(
        "json_object(key, x, ...)",
        "A JSON object.",
        Form([Many(ANY)], STRING, _object, [_NULL_KEY], _check_pairs),
        also="json_build_object",
    ),
    define(
        "json_array(x, ...)",
        "A JSON array.",
        Form([Many(ANY)], STRING, _array),
        also="json_build_array",
    ),
    define(
        "to_json(x)",
        "Any value as JSON. NaN and the infinities have no JSON form, and are written as NULL is.",
        Form([ANY], STRING, lambda site, x: as_json(x, site.type_of(0), site.zone)),
        also="json_string",
    ),
)
