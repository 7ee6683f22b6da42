"""Random queries, each written for Tidegate and for DuckDB.

A query is a chain of named steps. Each gives the columns of an input, so any can follow any other,
and may add columns that only the last step shows. `ts` is never NULL.
"""

from tests.oracle.expressions import Expressions
from tests.oracle.inputs import COLUMNS

KINDS = (
    *("filter", "project", "unnest", "group", "limit", "set_operation", "subquery"),
    *("window_rows", "window_aggregate", "over", "top_n", "window_top_n"),
    *("interval_join", "window_join", "temporal_join", "table_join"),
)
_JOINS = ["INNER", "LEFT", "RIGHT", "FULL"]
_TIE_BREAK = "id NULLS LAST, ts, k NULLS LAST, n NULLS LAST, x NULLS LAST"
_SAME_WINDOW = "l.window_start = r.window_start AND l.window_end = r.window_end"


def _seconds(count):
    return f"INTERVAL '{count}' SECOND"


class QueryWriter:
    def __init__(self, random, *, may_fail=False):
        self._random, self._pick = random, random.choice
        self._row = Expressions(random, may_fail=may_fail)
        self._pair = Expressions(random, ("l.", "r."), may_fail=may_fail, depth=1)
        self._steps = []
        self._sources = ["a", "b"]

    def write(self, kinds):
        """Return our query and DuckDB's."""
        source = "a"
        for kind in kinds:
            last = getattr(self, kind)(source)
            source = self._step(f"SELECT {COLUMNS} FROM {last}")
            self._sources.append(source)
        return [
            "WITH "
            + ",\n".join(
                f"s{index} AS ({step[side]})" for index, step in enumerate(self._steps[:-1])
            )
            + f"\nSELECT * FROM {last}"
            for side in (0, 1)
        ]

    def _step(self, ours, theirs=None):
        self._steps.append((ours, theirs or ours))
        return f"s{len(self._steps) - 1}"

    def _other(self):
        return self._pick(["b", *self._sources])

    def _maybe(self, text, expressions=None):
        return (expressions or self._row).fill(text) if self._random.randint(0, 2) == 2 else ""

    def filter(self, source):
        return self._step(f"SELECT * FROM {source} WHERE {self._row['condition']}")

    def project(self, source):
        columns = "{text} AS k, CAST({integer} AS BIGINT) AS n, {number} AS x, {condition} AS extra"
        return self._step(f"SELECT id, ts, {self._row.fill(columns)} FROM {source}")

    def unnest(self, source):
        array = self._row.fill("CASE WHEN {condition} THEN ARRAY[n, {integer}] END")
        return self._step(f"SELECT id, ts, k, e AS n, x FROM {source}, UNNEST({array}) AS u (e)")

    def group(self, source):
        key = self._pick(["k", "UPPER(k)", "CAST(n % 2 AS VARCHAR)"])
        having = self._maybe("HAVING SUM({integer}) > 1")
        return self._step(
            f"SELECT MIN(id) AS id, MAX(ts) AS ts, {key} AS k, {self._aggregates()} "
            f"FROM {source} GROUP BY {key} {having}"
        )

    def _aggregates(self, over=""):
        return (
            f"CAST({self._row.aggregate('exact integer')}{over} AS BIGINT) AS n, "
            f"{self._row.aggregate('exact number')}{over} AS x, "
            f"{self._row.aggregate('other')}{over} AS extra"
        )

    def _order(self):
        direction = self._pick(["", " DESC"]) + self._pick([" NULLS LAST", " NULLS FIRST"])
        return self._pick(["n", "x", "k", "ts"]) + direction

    def limit(self, source):
        limit = f"LIMIT {self._pick([3, 0, 10])} {self._maybe('OFFSET 2')}"
        return self._step(f"SELECT * FROM {source} ORDER BY {self._order()}, {_TIE_BREAK} {limit}")

    def set_operation(self, source):
        operator = self._pick(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"])
        coarse = "id % 2 AS id, TIMESTAMP '2024-01-01 00:00:00' AS ts, k, n % 2 AS n, x"
        columns = self._pick([COLUMNS, coarse])
        return self._step(
            f"SELECT {columns} FROM {source} {operator} "
            f"SELECT {columns} FROM {self._other()} {self._maybe('WHERE {condition}')}"
        )

    def subquery(self, source):
        where = self._pick(["r.k = l.k", "r.n > 0", "r.k = l.k AND r.id < l.id", "r.id > 99"])
        equated = self._pick(["r.k = l.k", "r.n > 0"])
        rest = f"FROM {self._other()} AS r WHERE"
        test = self._pick(
            [
                f"EXISTS (SELECT 1 {rest} {where})",
                f"NOT EXISTS (SELECT 1 {rest} {where})",
                f"l.n IN (SELECT r.n {rest} {where})",
                f"l.n NOT IN (SELECT r.n {rest} {where})",
                f"l.x < (SELECT MAX(r.x) {rest} {equated})",
                f"l.n >= (SELECT COUNT(*) {rest} {equated})",
            ]
        )
        alternative = self._pick(["", "", "", "OR l.id = 1"])
        return self._step(f"SELECT * FROM {source} AS l WHERE {test} {alternative}")

    def _shape(self):
        kind = self._pick(["TUMBLE", "HOP", "CUMULATE", "SESSION"])
        step = self._pick([4, 1, 2, 7])
        sizes = {"HOP": [step * 2, step + 3, 3], "CUMULATE": [step * 3]}.get(kind, [step])
        return kind, step, self._pick(sizes), self._pick([0, 1, -3, 9])

    def _windows(self, source, shape):
        kind, step, size, offset = shape
        if kind == "SESSION":
            return self._sessions(source, step, "PARTITION BY k" if offset else "")
        lengths = [size, offset] if kind == "TUMBLE" else [step, size, offset]
        start = f"{offset} + i * {step}"
        end = f"{start} + {size}"
        if kind == "CUMULATE":
            start, end = f"{offset} + FLOOR(i * {step} / {size}) * {size}", f"{start} + {step}"
        return self._step(
            f"SELECT * FROM {kind}({source}, ts, {', '.join(map(_seconds, lengths))})",
            f"SELECT *, window_end - INTERVAL 1 MILLISECOND AS window_time FROM {source} JOIN ("
            f"SELECT make_timestamp(CAST({start} AS BIGINT) * 1000000) AS window_start, "
            f"make_timestamp(({end}) * 1000000) AS window_end "
            f"FROM range(1704067100 // {step}, 1704067600 // {step}) AS grid (i)"
            ") ON window_start <= ts AND ts < window_end",
        )

    def _sessions(self, source, gap, partition):
        by_session = f"OVER ({partition + ',' if partition else 'PARTITION BY'} session)"
        return self._step(
            f"SELECT * FROM TABLE(SESSION(TABLE {source} {partition}, DESCRIPTOR(ts), "
            f"{_seconds(gap)}))",
            f"SELECT {COLUMNS}, MIN(ts) {by_session} AS window_start, "
            f"MAX(ts) {by_session} + {_seconds(gap)} AS window_end, "
            "window_end - INTERVAL 1 MILLISECOND AS window_time FROM ("
            f"SELECT *, COUNT(*) FILTER (WHERE silence > {_seconds(gap)}) "
            f"OVER ({partition} ORDER BY ts) AS session FROM ("
            f"SELECT *, ts - LAG(ts) OVER ({partition} ORDER BY ts) AS silence FROM {source}))",
        )

    def window_rows(self, source):
        time = self._pick(["ts", "window_time"])
        return self._step(
            f"SELECT id, {time} AS ts, k, n, x, window_start "
            f"FROM {self._windows(source, self._shape())} {self._maybe('WHERE {condition}')}"
        )

    def window_aggregate(self, source):
        windows = self._windows(source, self._shape())
        if self._pick([False, False, True]):
            computed = self._row.fill("{text} AS k, {integer} AS n, {number} AS x")
            windows = self._step(
                f"SELECT id, ts, {computed}, window_start, window_end, window_time FROM {windows}"
            )
        key, grouped = self._pick([("k", "k, "), ("MAX(k)", ""), ("UPPER(k)", "UPPER(k), ")])
        where = self._pick(["", "WHERE {condition}", "WHERE ts > window_start AND {condition}"])
        return self._step(
            f"SELECT MAX(id) AS id, window_time AS ts, {key} AS k, {self._aggregates()}, "
            f"window_start FROM {windows} {self._row.fill(where)} "
            f"GROUP BY {grouped}window_start, window_end, window_time"
        )

    def _frame(self, unit, spell):
        def bound(offset):
            size = "UNBOUNDED" if abs(offset) == 99 else spell(abs(offset))
            return (
                f"{size} {'PRECEDING' if offset < 0 else 'FOLLOWING'}" if offset else "CURRENT ROW"
            )

        start = self._pick([-2, -99, -5, -1, 0, 1])
        end = self._pick([end for end in (0, 0, 0, 0, -1, 2, 99) if end >= start])
        return f"{unit} BETWEEN {bound(start)} AND {bound(end)}"

    def over(self, source):
        partition = self._pick(["PARTITION BY k", "", "PARTITION BY k, n % 2"])
        order = self._pick(["ts", "ts", self._order()])
        # In order of time, an input's ties stay in order of arrival, which DuckDB must be told.
        by_arrival = source == "a" and order == "ts" and self._pick([True, False])
        ties = "/*, id*/" if by_arrival else f", {_TIE_BREAK}"
        rows = f"{partition} ORDER BY {order}{ties} {self._frame('ROWS', str)}"
        windows = [
            rows,
            f"{partition} ORDER BY ts {self._frame('RANGE', _seconds)}",
            f"{partition} ORDER BY {order}",
        ]
        if not by_arrival:
            by_value = f"ORDER BY n {self._pick(['', 'DESC'])} NULLS LAST"
            windows += [f"{partition} {by_value} {self._frame('RANGE', str)}", partition]
        window = self._pick(windows)
        total, peers = (f"OVER ({partition} ORDER BY {order}{rest})" for rest in (ties, ""))
        positional = self._pick(
            [
                *(f"{call} {total}" for call in ("LAG(n)", "LAG(k, 2, 'none')", "LEAD(x)")),
                *(f"{call} {total}" for call in ("ROW_NUMBER()", "NTILE(3)")),
                *(f"{call} {peers}" for call in ("RANK()", "DENSE_RANK()")),
                *(f"{call} OVER ({rows})" for call in ("FIRST_VALUE(id)", "LAST_VALUE(ts)")),
            ]
        )
        calls = self._aggregates(f" OVER ({window})").replace(" AS n,", " AS total,")
        calls = calls.replace(" AS x,", " AS level,")
        query = f"SELECT id, ts, k, {calls}, {positional} AS other FROM {source}"
        step = self._step(query.replace("/*, id*/", ""), query.replace("/*, id*/", ", id"))
        return self._step(f"SELECT id, ts, k, total AS n, level AS x, extra, other FROM {step}")

    def _ranked(self, source, keys):
        method = self._pick(["ROW_NUMBER", "ROW_NUMBER", "RANK", "DENSE_RANK"])
        order = self._order() + (f", {_TIE_BREAK}" if method == "ROW_NUMBER" else "")
        partition = f"PARTITION BY {', '.join(keys)}" if keys else ""
        bound = self._pick(["place <= 2", "place = 1", "place > 1 AND place < 5", "3 >= place"])
        return self._step(
            f"SELECT * FROM (SELECT *, {method}() OVER ({partition} ORDER BY {order}) AS place "
            f"FROM {source}) WHERE {bound} {self._maybe('AND {condition}')}"
        )

    def top_n(self, source):
        return self._ranked(source, self._pick([["k"], [], ["k", "n"]]))

    def window_top_n(self, source):
        keys = ["window_start", "window_end", *self._pick([[], ["k"]])]
        ranked = self._ranked(self._windows(source, self._shape()), keys)
        return self._step(f"SELECT id, window_time AS ts, k, n, x, ts AS own, place FROM {ranked}")

    def _join(self, left, right, timing, time="ts"):
        keys = self._pick(["l.k = r.k", "TRUE", "l.k IS NOT DISTINCT FROM r.k", "l.n = r.n + 1"])
        on = f"{keys} AND {timing} {self._maybe('AND {condition}', self._pair)}"
        kind = self._pick([*_JOINS, "EXISTS", "NOT EXISTS"])
        if kind not in _JOINS:
            return self._step(
                f"SELECT id, {time} AS ts, k, n, x FROM {left} AS l "
                f"WHERE {kind} (SELECT * FROM {right} AS r WHERE {on})"
            )
        sides = {"INNER": self._pick("lr"), "LEFT": "l", "RIGHT": "r"}
        time = f"{sides[kind]}.{time}" if kind in sides else f"COALESCE(l.{time}, r.{time})"
        return self._step(
            f"SELECT l.id, {time} AS ts, r.k, l.n, r.x, r.id AS partner "
            f"FROM {left} AS l {kind} JOIN {right} AS r ON {on} "
            + self._maybe("WHERE {condition}", self._pair)
        )

    def interval_join(self, source):
        lower = self._pick([-2, 0, -6, 1])
        upper = lower + self._pick([3, 0, 8, -1])
        timing = self._pick(
            [
                f"r.ts BETWEEN l.ts + {_seconds(lower)} AND l.ts + {_seconds(upper)}",
                f"l.ts < r.ts - {_seconds(lower)} AND r.ts < l.ts + {_seconds(upper)}",
                "l.ts = r.ts",
            ]
        )
        return self._join(source, self._other(), timing)

    def window_join(self, source):
        shape = self._shape()
        left, right = self._windows(source, shape), self._windows(self._other(), shape)
        return self._join(left, right, _SAME_WINDOW, "window_time")

    def table_join(self, source):
        right = self._pick(["reference", "reference", self._other()])
        return self._join(source, right, self._pick(["TRUE", "l.id <= r.id"]))

    def temporal_join(self, source):
        kind = self._pick(["INNER", "LEFT"])
        select = f"SELECT l.id, l.ts, l.k, r.n, r.x, r.id AS version FROM {source} AS l {kind} JOIN"
        condition = self._maybe("AND {condition}", self._pair)
        return self._step(
            f"{select} versions FOR SYSTEM_TIME AS OF l.ts AS r ON l.k = r.k {condition}",
            f"{select} (SELECT *, LEAD(ts, 1, 'infinity') OVER (PARTITION BY k ORDER BY ts, id) "
            "AS until FROM versions) AS r "
            f"ON l.k = r.k AND r.ts <= l.ts AND l.ts < until {condition}",
        )
