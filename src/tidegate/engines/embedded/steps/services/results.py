"""From the rows of a step to its calls, and from their replies to typed columns."""

from collections.abc import Sequence

import polars as pl

from tidegate.columnar.frames import first_cause
from tidegate.engines.embedded.exchange import Call
from tidegate.formats.conversion.columns import convert
from tidegate.formats.conversion.objects import text_column
from tidegate.formats.conversion.style import Style
from tidegate.formats.json.values import member, parse_json
from tidegate.formats.series import causes_at
from tidegate.functions.spelling import rows_as_json
from tidegate.plan.nodes.services import MethodCall


def calls_of(pattern: MethodCall, rows: pl.DataFrame, causes: Sequence[int]) -> list[Call | None]:
    """A row whose reference is NULL calls nothing."""
    method = pattern.method
    named = zip(method.parameters.names, pattern.arguments, strict=True)
    given = [rows[column].alias(name) for name, column in named]
    arguments = rows_as_json(pl.DataFrame(given), "UTC").to_list() if given else ["{}"] * len(rows)
    return [
        None if service is None else Call(service, method.interface, method.name, text, cause)
        for service, text, cause in zip(rows[pattern.reference], arguments, causes, strict=True)
    ]


def columns_of(
    pattern: MethodCall, results: Sequence[str | None], zone: str
) -> tuple[list[pl.Series], pl.Series | None]:
    """Read results as an input's values are read. Return them with what is wrong with each."""
    places = {text: place for place, text in enumerate(dict.fromkeys(results))}
    objects = [text and parse_json(text) for text in places]
    order = pl.Series([places[text] for text in results], dtype=pl.UInt32)
    columns, causes = [], []
    for name, output in zip(pattern.results, pattern.method.outputs, strict=True):
        texts, misfits = text_column([member(each, output.name) for each in objects], output.type)
        values, wrong = convert(texts, output.type, Style(zone))
        columns.append(values.gather(order).alias(name))
        if (cause := first_cause([causes_at(len(objects), misfits), wrong])) is not None:
            causes.append(f"its `{output.name}`: " + cause.gather(order))
    return columns, first_cause(causes)
