"""Which of some sample rows each report of a bracket window covers, as the engine has it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl
from pydantic import Field
from typing_extensions import TypedDict

from tidegate.catalog import InputDeclaration, InputShape
from tidegate.diagnostics import ProgramError, Source, mistake
from tidegate.functions import FunctionRegistry
from tidegate.lang.common.syntax import Unreadable
from tidegate.lang.program import compile_program
from tidegate.lang.sql import parse_sql
from tidegate.lang.sql.syntax import Query
from tidegate.plan.brackets import Period
from tidegate.plan.expressions import Literal
from tidegate.plan.nodes import Node, Plan
from tidegate.plan.nodes.relations import Slide
from tidegate.plan.polars_types import polars_schema
from tidegate.plan.types import BIGINT, STRING, TIMESTAMP, Schema
from tidegate.plan.windows import SECOND
from tidegate.runtime.history.evaluation import Evaluation
from tidegate.runtime.live.virtual import START
from tidegate.server.shapes import Body

MAX_SAMPLES = 60
"""Each is one bit of a sum, which so says exactly which rows a report had."""
MAX_REPORTS = 200
_MOST_EVALUATIONS = 100_000
_SCHEMA = Schema.of([("ts", TIMESTAMP), ("key", STRING), ("value", BIGINT), ("bit", BIGINT)])
_USUAL_SECONDS = (1, 2, 3, 5, 6, 7, 8, 11, 12, 14)


class Sample(Body):
    second: float = Field(ge=0, le=400 * 86_400)
    key: str = Field(default="a", max_length=100)


class Numbered(TypedDict):
    index: int
    second: float
    key: str


class Report(TypedDict):
    second: float
    members: list[int]


class Picture(TypedDict):
    rows: list[Numbered]
    reports: list[Report]


@dataclass
class _Samples:
    functions: FunctionRegistry = field(default_factory=FunctionRegistry.built_in)
    params: Mapping[str, Literal] = field(default_factory=dict)
    zone: str = "UTC"

    def bound_inputs(self) -> Sequence[str]:
        return ["samples"]

    def describe(self, declaration: InputDeclaration) -> InputShape:
        return InputShape(_SCHEMA, "ts")


def picture_of(window: str, given: Sequence[Sample] | None) -> Picture:
    """A row's `value` is its place, counted from 1."""
    usual = [Sample(second=s, key="ab"[n % 2]) for n, s in enumerate(_USUAL_SECONDS)]
    samples = sorted(given or usual, key=lambda each: each.second)
    values = [
        (START + round(each.second * SECOND), each.key, index + 1, 1 << index)
        for index, each in enumerate(samples)
    ]
    rows = pl.DataFrame(values, polars_schema(_SCHEMA), orient="row")
    reports: list[Report] = []
    node = _windowed(window)
    _require_few(node, round(samples[-1].second * SECOND))
    for frame in Evaluation(node, "UTC").rows(lambda scan, period: [rows]):
        for time, bits in frame.head(MAX_REPORTS - len(reports)).cast(pl.Int64).rows():
            members = [index for index in range(len(samples)) if (bits or 0) >> index & 1]
            reports.append({"second": (time - START) / SECOND, "members": members})
        if len(reports) == MAX_REPORTS:
            break
    numbered = [
        Numbered(index=n, second=each.second, key=each.key) for n, each in enumerate(samples)
    ]
    return {"rows": numbered, "reports": reports}


def _require_few(node: Node, length: int) -> None:
    """The engine makes all the reports of one batch before it gives the first."""
    slides = [each for each in Plan({"": node}).nodes if isinstance(each, Slide)]
    cadences = (cadence for each in slides for cadence in (each.sync, each.evaluate))
    if any(isinstance(x, Period) and length // x.length > _MOST_EVALUATIONS for x in cadences):
        message = f"over these rows it moves more than the limit of {_MOST_EVALUATIONS:,} times"
        raise mistake("limit", message, hint="give rows that are closer together")


def _windowed(window: str) -> Node:
    text = window.strip()
    is_bracketed = text.startswith("[") and text.endswith("]") and text.count("]") == 1
    match parse_sql(Source("window", f"SELECT SUM(bit) AS bits FROM samples {text}")):
        case [Query() as query] if is_bracketed:
            return compile_program([query], _Samples()).queries[0]
        case [Unreadable(diagnostics=diagnostics)]:
            raise ProgramError(diagnostics)
    raise mistake(
        "syntax", "this is no bracket window", hint="write one as in [RANGE 4 s SYNC 2 s]"
    )
