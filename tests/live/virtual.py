"""Programs on a virtual clock."""

from tidegate.diagnostics import Source
from tidegate.plan.windows import SECOND
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.live.virtual import START, VirtualRun

READINGS = "CREATE STREAM r (ts TIMESTAMP, k STRING, v DOUBLE) WITH (url = 'mqtt://broker/r');"


def per_minute(stream="r", time="ts"):
    return f"""
        SELECT window_start, COUNT(*) AS n FROM TUMBLE({stream}, {time}, INTERVAL '1' MINUTE)
        GROUP BY window_start, window_end;"""


def compiled(sql="", tide="", **options):
    sources = [Source("a.sql", sql), *([Source("a.tide", tide)] if tide else [])]
    return Project(Options(**{"virtual": True} | options), sources).compile()


def virtual(sql="", tide="", *, at=0, **options):
    return VirtualRun(compiled(sql, tide), start=START + at * SECOND, **options)


def row(seconds, k="a", v=1, **more):
    return {"ts": (START + round(seconds * SECOND)) // 1000, "k": k, "v": v, **more}


def until(run, seconds):
    run.move_to(START + round(seconds * SECOND))


def seconds(column):
    return [(value - START) / SECOND for value in column.to_physical()]


def windows(run):
    rows = run.take("result")
    return list(zip(seconds(rows["window_start"]), rows["n"], strict=True))
