"""Parts of programs to pick from. `{n}` is what an edit changes, and `_s` ends a stream's name."""

import re

INPUTS = """
    CREATE STREAM r (ts TIMESTAMP, k STRING, v BIGINT, w BIGINT, note STRING)
      WITH (url = 'fake://r', delay = '5 s', drop_duplicates = true);
    CREATE STREAM q (ts TIMESTAMP, id STRING, x BIGINT, y BIGINT)
      WITH (url = 'fake://q', delay = '5 s');
    CREATE TABLE limits (k STRING, most BIGINT, site STRING) WITH (url = 'limits.csv');
    CREATE STREAM wide_s AS SELECT ts, k, v, w * 2 AS twice, note FROM r WHERE v > 0;
    CREATE STREAM minutes_s AS
      SELECT k, window_start, window_end, window_time, SUM(v) AS total, MAX(twice) AS top
      FROM TUMBLE(wide_s, ts, INTERVAL '1' MINUTE)
      GROUP BY k, window_start, window_end, window_time;
    CREATE STREAM pairs_s AS SELECT a.ts, a.k, a.v, a.note, b.x, b.y FROM r a JOIN q b
      ON a.k = b.id AND b.ts BETWEEN a.ts - INTERVAL '40' SECOND AND a.ts;
    CREATE STREAM placed_s AS
      SELECT a.ts, a.k, a.v, l.most, l.site FROM r a JOIN limits l ON a.k = l.k;
    SELECT ts FROM r; SELECT ts FROM q;
"""
LIMITS = "k,most,site\na,3,north\nb,5,north\nc,7,south\n"
DEVICES = """
    action Switch { On(level as Integer); Off(); }
    device Fan { attribute site as String; action Switch; }
"""
SETTINGS = '[actions.Fan]\nurl = "fake://fans"\n'
_WINDOWED = "GROUP BY k, window_start, window_end"

QUERIES = {
    "totals": "SELECT k, window_end, total FROM minutes_s WHERE total > {n}",
    "tops": "SELECT k, window_end, top + {n} AS top FROM minutes_s",
    "staged": "SELECT k, window_end AS until, SUM(total) AS total FROM TUMBLE("
    "(SELECT k, window_time AS t, total FROM minutes_s), t, INTERVAL '{n}' MINUTE) " + _WINDOWED,
    "hops": "SELECT k, window_end, MEDIAN(v) AS middle, COUNT(DISTINCT twice) AS kinds "
    "FROM HOP(wide_s, ts, INTERVAL '30' SECOND, INTERVAL '{n}' MINUTE) " + _WINDOWED,
    "sessions": "SELECT k, window_end, COUNT(*) AS n "
    "FROM SESSION(r PARTITION BY k, ts, INTERVAL '{n}0' SECOND) " + _WINDOWED,
    "running": "SELECT ts, k, SUM(v + {n}) OVER (PARTITION BY k ORDER BY ts) AS total FROM wide_s",
    "recent": "SELECT ts, note, MAX(v) OVER (PARTITION BY k ORDER BY ts "
    "RANGE BETWEEN INTERVAL '{n}' MINUTE PRECEDING AND CURRENT ROW) AS top FROM wide_s",
    "xs": "SELECT ts, k, x FROM pairs_s WHERE v > {n}",
    "ys": "SELECT ts, note, y + {n} AS y FROM pairs_s",
    "joined": "SELECT a.ts, a.w, b.y FROM r a JOIN q b "
    "ON a.k = b.id AND b.ts BETWEEN a.ts - INTERVAL '{n}0' SECOND AND a.ts",
    "over": "SELECT ts, k FROM placed_s WHERE v > most AND most > {n}",
    "sites": "SELECT site AS k, window_end, SUM(v) AS total "
    "FROM TUMBLE(placed_s, ts, INTERVAL '{n}' MINUTE) GROUP BY site, window_start, window_end",
    "plain": "SELECT ts, note FROM wide_s WHERE twice > {n}",
}
RULES = {
    "Hot": "alarm Hot {{ from wide_s per k when v > {n} + 2 until v < 3 "
    "execute Fan[id = k].On(v) on clear execute Fan[id = k].Off() }}",
    "Long": "alarm Long {{ from wide_s per k when twice > 4 for {n}0 s }}",
    "Dead": "alarm Dead {{ from r per k when silent {n}5 s }}",
    "Gone": "alarm Gone {{ from r per k when silent {n}0 s execute Fan.On(w) }}",
    "High": "alarm High {{ from minutes_s per k when top > 4 * {n} }}",
    "Each": "policy Each {{ from wide_s when v > 6 execute Fan[id = k].On({n}) }}",
    "Past": "alarm Past {{ from placed_s per k when v > most - {n} }}",
}
PARTS = [*QUERIES, *RULES]


def files_of(chosen, suffix="_s"):
    """`chosen` gives the `n` of each part."""
    sinks = (
        f"CREATE STREAM {name}_s AS {QUERIES[name].format(n=n)};\n"
        f"CREATE SINK {name}_out FROM {name}_s WITH (url = 'fake://{name}');"
        for name, n in chosen.items()
        if name in QUERIES
    )
    rules = (RULES[name].format(n=n) for name, n in chosen.items() if name in RULES)
    sql, tide = "\n".join([INPUTS, *sinks]), "\n".join([DEVICES, *rules])
    return {
        "sql": re.sub(r"_s\b", suffix, sql),
        "tide": re.sub(r"_s\b", suffix, tide),
        "toml": SETTINGS,
    }


def some_parts(chance):
    return {name: chance.randint(2, 4) for name in chance.sample(PARTS, chance.randint(3, 9))}


def edited(chosen, chance):
    kept = {
        name: chance.choice([n, n, n, chance.randint(2, 4)])
        for name, n in chosen.items()
        if chance.random() < 0.75
    }
    parts = list((some_parts(chance) | kept).items())
    return dict(chance.sample(parts, len(parts)))
