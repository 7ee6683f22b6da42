"""Writes docs/functions.md: `python -m tidegate.functions.reference > docs/functions.md`."""
# ruff: noqa: E501  (rows of Markdown tables cannot be wrapped)

from collections.abc import Iterable

from tidegate.functions.aggregates import BUILT_IN, AggregateFunction
from tidegate.functions.definition import ScalarFunction
from tidegate.functions.scalars import SECTIONS

_INTRODUCTION = """\
# Functions

<!-- Generated from the definitions by `python -m tidegate.functions.reference`. -->

Names match in any letter case. A NULL argument gives NULL unless a function's line says otherwise.
There is no `NOW()` or `RAND()`: results depend only on the input, so a replay gives the same rows.

## Failures

A row on which an expression fails leaves that query and goes to `rejected`, with a cause such as
`cannot cast 'n/a' to DOUBLE`. Division by zero, integer or DECIMAL overflow, and an argument outside
a function's domain all fail. `TRY_CAST` gives NULL instead.

A false `AND` term, a true `OR` term, and an untaken branch of `CASE`, `IF` or `COALESCE` hide a
failure, in any order: `x / y > 1 AND y <> 0` rejects no row. A constant pattern, format, unit, JSON
path or zone that is wrong is a mistake in the program, which `tidegate check` reports.

## Types

| case | rule |
|---|---|
| without a `CAST` | INT widens to BIGINT, DECIMAL and DOUBLE, in that order; DATE widens to TIMESTAMP |
| string literals | read as the number, time, interval or boolean that they meet: `ts > '2024-03-01'` |
| integer arithmetic | gives BIGINT, and never wraps |
| DECIMAL `+`, `-`, `*`, `%` | exact, to 38 digits; a number literal that meets a DECIMAL is one |
| DOUBLE `+`, `-`, `*`, `/` | IEEE 754, so overflow gives an infinity; division by zero fails |
| cast to an integer | a number loses its fraction; a text must be whole (`'21'`, `'21.0'`) |
| cast to DECIMAL | rounds half away from zero |
| cast to BOOLEAN | `true`, `t`, `yes`, `y`, `on`, `1` and their opposites; any number but 0 is true |
| cast to TIMESTAMP | any ISO 8601 form, in the project's zone if it has no offset |
| cast to STRING | a timestamp as `2024-03-31 14:30:00` in the project's zone; an array or structure as JSON |

## Zones and formats

Fields, rounding and formats use the project's zone. A time of day that its clocks show twice is
the earlier one, and one that they skip moves forward by the gap. An `INTERVAL` is a fixed length,
so `ts + INTERVAL '1' DAY` is 24 hours later; `timestampadd('day', 1, ts)` keeps the time of day.

A format is written as for Java (`yyyy-MM-dd HH:mm:ss.SSS`), strftime (`%Y-%m-%d %H:%M:%S.%f`) or
PostgreSQL (`YYYY-MM-DD HH24:MI:SS`). Regular expressions have the syntax of RE2, with no
look-around or back-references. `LIKE` has no escape character unless `ESCAPE` names one.
"""

_PYTHON = """\
## Python functions

A function's type hints are its SQL types: `int`, `float`, `str`, `bool`, `bytes`, `datetime`,
`date`, `time`, `timedelta`, `Decimal` (as DECIMAL(38, 18)), `list[T]` or a dataclass.

| written | meaning |
|---|---|
| `def f(x: float) -> float` | called for each row; a NULL argument gives NULL without a call |
| `def f(x: float \\| None) -> float` | also called for NULL, with `None` |
| `def f(x: pl.Series) -> Annotated[pl.Series, float]` | called for each batch; each result must depend on its own row only |

An exception, or a result of the wrong type, rejects that row with the function's name, file and
line. A function must give the same result for the same arguments. It may be called for rows whose
result is not used, as in a branch that is not taken.
"""


def reference() -> str:
    sections: dict[str, Iterable[ScalarFunction | AggregateFunction]] = {
        **SECTIONS,
        "Aggregates": [function for function in BUILT_IN if not function.needs_over],
        "Functions that need OVER": [function for function in BUILT_IN if function.needs_over],
    }
    tables = [_table(heading, functions) for heading, functions in sections.items()]
    return "\n".join([_INTRODUCTION, *tables, _PYTHON])


def _table(heading: str, functions: Iterable[ScalarFunction | AggregateFunction]) -> str:
    lines = [f"## {heading}", "", "| function | result | also |", "|---|---|---|"]
    for function in functions:
        aliases = ", ".join(f"`{alias}`" for alias in function.aliases)
        cells = [f"`{function.signature}`", function.summary, aliases]
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
