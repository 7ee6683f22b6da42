"""What runs where. Each cell is what the dialects answer when they are asked to print a sample."""

from contextlib import suppress
from dataclasses import replace
from itertools import product

from tests.cases.harness import compile_sql
from tests.functions import probes
from tidegate.diagnostics import Mistakes, ProgramError
from tidegate.dialects import flink, spark
from tidegate.dialects.aggregates import AggregatePrinter
from tidegate.dialects.dialect import FLINK, SPARK
from tidegate.dialects.expressions import Printer
from tidegate.dialects.spark.steps import BOUNDED
from tidegate.functions.aggregates import BUILT_IN
from tidegate.functions.scalars import sections
from tidegate.optimizer import optimize
from tidegate.plan import types
from tidegate.plan.expressions import Column, Literal
from tidegate.plan.nodes import Over, Plan, Scan, SortKey
from tidegate.plan.nodes.contexts import Activate
from tidegate.plan.nodes.rules import Rules
from tidegate.plan.windows import Frame

_HEAD = "| | embedded | Spark | exported to Spark | exported to Flink |\n|---|---|---|---|---|\n"
_INPUTS = """
CREATE STREAM a (ts TIMESTAMP, k STRING, v DOUBLE, xs ARRAY<INT>);
CREATE STREAM b (ts TIMESTAMP, k STRING, w DOUBLE, PRIMARY KEY (k));
CREATE TABLE t (k STRING, name STRING);
CREATE TABLE shifts (name STRING, days STRING, start STRING, "end" STRING);
"""
_HOURS = "TUMBLE({}, ts, INTERVAL '1' HOUR)"
_TOTALS = "SELECT k, window_end, SUM(v) FROM {} GROUP BY k, window_start, window_end"
_PATTERN = "SELECT * FROM a MATCH_RECOGNIZE (MEASURES x.v AS v PATTERN ({}) DEFINE x AS v > 1)"
_OPERATORS = {
    "`SELECT`, `WHERE`": ["SELECT v * 2 FROM a WHERE v > 0"],
    "`UNION ALL`": ["SELECT k FROM a UNION ALL SELECT k FROM b"],
    "`UNNEST`": ["SELECT x FROM a, UNNEST(xs) AS u(x)"],
    "`TUMBLE`": [_TOTALS.format(_HOURS.format("a"))],
    "`HOP`": [_TOTALS.format(f"HOP(a, ts, '2 min', '{size} min')") for size in (4, 5)],
    "`CUMULATE`": [_TOTALS.format("CUMULATE(a, ts, '1 min', '5 min')")],
    "`SESSION`": [_TOTALS.format("SESSION(a PARTITION BY k, ts, '5 min')")],
    "windows of calendar months": [_TOTALS.format("TUMBLE(a, ts, '1 month')")],
    "`PERIODS`": [_TOTALS.format("PERIODS(a, ts, shifts)")],
    "`FILL`": [_TOTALS.format(_HOURS.format("a")) + " FILL(PREVIOUS)"],
    "`GROUP BY`, `DISTINCT` with no window": ["SELECT k, COUNT(*) FROM a GROUP BY k"],
    "`OVER`, back in time": ["SELECT SUM(v) OVER (PARTITION BY k ORDER BY ts) FROM a"],
    "`OVER`, in any order": ["SELECT SUM(v) OVER (ORDER BY v) FROM a"],
    "top-N of a window": [
        f"SELECT k FROM {_HOURS.format('a')} QUALIFY "
        "ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY v) <= 3"
    ],
    "each key's first row": [
        "SELECT v FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) = 1"
    ],
    "each key's last row; top-N": [
        "SELECT v FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1"
    ],
    "`ORDER BY`, with any `LIMIT`": ["SELECT v FROM a ORDER BY v LIMIT 3"],
    "`LIMIT` alone": ["SELECT v FROM a LIMIT 3"],
    "inner join with a table": ["SELECT v, name FROM a JOIN t USING (k)"],
    "outer join with a table": ["SELECT v, name FROM a LEFT JOIN t USING (k)"],
    "window join": [
        f"SELECT v, w FROM {_HOURS.format('a')} l FULL JOIN {_HOURS.format('b')} r "
        "ON l.window_start = r.window_start AND l.window_end = r.window_end"
    ],
    "interval join": [
        "SELECT v, w FROM a LEFT JOIN b ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + '1 min'"
    ],
    "temporal join": ["SELECT v, w FROM a JOIN b FOR SYSTEM_TIME AS OF a.ts ON a.k = b.k"],
    "`MATCH_RECOGNIZE`": [_PATTERN.format("x y"), _PATTERN.format("x | y")],
    "bracket windows, changing relations": [
        "SELECT k, SUM(v) FROM a [RANGE 1 min SYNC 1 min] GROUP BY k",
        "SELECT k STREAMING ON DELETION FROM a [ROWS 5]",
    ],
}
_DESIGNS = {"rules, controllers": Rules, "contexts": Activate}


def _share(answers):
    return "yes" if all(answers) else "partly" if any(answers) else "no"


def _row(title, on_spark, on_flink):
    cells = {
        "yes": "native | standalone",
        "partly": "partly native | partly standalone",
        "no": "hosted | with Tidegate",
    }
    flink_cell = "refused" if on_flink == "no" else on_flink
    return f"| {title.replace('|', chr(92) + '|')} | yes | {cells[on_spark]} | {flink_cell} |\n"


def _succeeds(action, *arguments):
    with suppress(ProgramError):
        action(*arguments)
        return True
    return False


def _on_flink(plan, live):
    """A live plan is that of files with live inputs, unless it waits for the end of them."""
    mistakes, copies = Mistakes(), {}
    for node in plan.nodes:
        copy = node.with_inputs([copies[each] for each in node.inputs])
        copies[node] = replace(copy, live=live) if isinstance(copy, Scan) and copy.time else copy
    plan = Plan({name: copies[node] for name, node in plan.outputs.items()})
    script = flink.Script("UTC", live=live)
    flink.translate(script, plan, {}, lambda scan: flink.View("t", scan.schema.names), mistakes)
    mistakes.raise_any()


def _operator(title, queries):
    declared = _INPUTS.replace("ts TIMESTAMP,", "ts TIMESTAMP, WATERMARK FOR ts AS ts,")
    plans = [optimize(Plan({"q": compile_sql(declared + query).queries[-1]})) for query in queries]
    native = _share([not any(spark.refusal(node, "UTC") for node in p.nodes) for p in plans])
    files, live = (_share([_succeeds(_on_flink, p, each) for p in plans]) for each in (False, True))
    return _row(title, native, "on files only" if (files, live) == ("yes", "no") else files)


def _expressions(title, expressions):
    def share(dialect):
        printer = Printer(dialect, "UTC")
        held = [
            each
            for each in expressions
            if all(_succeeds(dialect.type, x.type) for x in (each, *_columns(each)))
        ]
        return _share([_succeeds(printer.cause, x) and _succeeds(printer.value, x) for x in held])

    return _row(title, share(SPARK), share(FLINK))


def _columns(expression):
    found = [column for operand in expression.operands for column in _columns(operand)]
    return [expression] if isinstance(expression, Column) else found


def aggregate_calls(function, columns, time):
    """Yield the arguments that it takes of these columns, and the call with a frame of rows."""
    seconds = [(), *((x,) for x in (time, columns[0], Literal(0.5, types.DOUBLE)))]
    given = [(), (Literal(2, types.INT),), *((x, *more) for x, more in product(columns, seconds))]
    for arguments in given:
        with suppress(ProgramError):
            if function.needs_over:
                yield function.over("result", arguments, Frame(), time=time)
            else:
                yield function.call(arguments, time=time)


def _aggregate(function):
    kinds = (types.DOUBLE, types.BIGINT, types.STRING, types.BOOLEAN, types.TIMESTAMP)
    columns = [Column(str(type_).lower(), type_) for type_ in kinds]
    scan = Scan("t", types.Schema.of((c.name, c.type) for c in columns), "timestamp")

    def prints(dialect, call):
        position = "place" if dialect is SPARK or function.needs_over else None
        printer = AggregatePrinter(Printer(dialect, "UTC"), position)
        if function.needs_over:
            return _succeeds(printer.over, Over(scan, (), (SortKey("timestamp"),), (call,)), call)
        return _succeeds(printer.value, call)

    calls = list(aggregate_calls(function, columns, columns[-1]))
    assert calls, function.name
    shares = (_share([prints(dialect, call) for call in calls]) for dialect in (SPARK, FLINK))
    return _row(f"`{function.name}`", *shares)


def what_runs_where():
    def heading(title):
        return f"| **{title}** | | | | |\n"

    rows = [heading("Operators"), *(_operator(*each) for each in _OPERATORS.items())]
    for title, kind in _DESIGNS.items():
        rows.append(_row(title, _share([kind in BOUNDED]), _share([kind in flink.OPERATORS])))
    rows.append("| calls of services | yes | refused | refused | refused |\n")
    rows += [_row("Python functions", "no", "no"), heading("Casts")]
    targets = {}
    for each in probes.casts():
        targets.setdefault(str(each.type).partition("(")[0].partition("<")[0], []).append(each)
    rows += [
        _expressions(f"to `{name}`", targets[name]) for name in sorted(targets.keys() - {"TIME"})
    ]
    for title, functions in sections().items():
        rows.append(heading(title))
        rows += [_expressions(f"`{f.name}`", probes.calls()[f.name].values()) for f in functions]
    return "".join([_HEAD, *rows, heading("Aggregates"), *map(_aggregate, BUILT_IN)])
