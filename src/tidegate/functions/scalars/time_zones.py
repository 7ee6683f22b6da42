"""Times as the clocks of other zones show them."""

from __future__ import annotations

from collections.abc import Callable

from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import Constant, Form, Site, constant
from tidegate.functions.lazy import pl
from tidegate.functions.sql import times as sql_times
from tidegate.functions.sql.templates import Sql, SqlSite
from tidegate.functions.sql.times import ticks
from tidegate.functions.times.instants import check_zone, localize, wall_clock
from tidegate.plan.expressions import Expression
from tidegate.plan.types import STRING, TIMESTAMP


def _between_zones(
    signature: str, summary: str, zones: Callable[..., tuple[str, str]], also: str = ""
) -> ScalarFunction:
    """Define a function that takes a time of day as one zone's, and gives it as another's."""

    def convert(site: Site, time: pl.Expr, *_: pl.Expr) -> pl.Expr:
        source, target = zones(site.zone, *map(constant, site.call.arguments[1:]))
        if source != site.zone:
            time = site.share(localize(site.share(wall_clock(time, site.zone)), source))
        return localize(site.share(wall_clock(time, target)), site.zone)

    def on_spark(site: SqlSite, time: str, *_: str) -> str:
        source, target = zones(site.zone, *map(constant, site.call.arguments[1:]))
        shown = sql_times.wall(site, time)
        if source == site.zone and not sql_times.is_steady(source):
            source, shown = (
                "UTC",
                f"TIMESTAMP_NTZ '1970-01-01' + {sql_times.length_of(site, ticks(site, 0))}",
            )
        names = ", ".join(site.text(sql_times.java_zone(zone)) for zone in (source, target))
        return sql_times.placed(site, f"convert_timezone({names}, {shown})")

    def check(_: Expression, *names: Expression) -> None:
        for name in names:
            check_zone(constant(name), name.span)

    form = Form(
        [TIMESTAMP, *[Constant(STRING)] * signature.count(",")],
        TIMESTAMP,
        convert,
        check=check,
        sql=Sql(spark=on_spark),
    )
    return define(signature, summary, form, also=also)


FUNCTIONS = (
    _between_zones(
        "at_time_zone(ts, zone)",
        "`ts AT TIME ZONE zone`: moved so that its fields are those of the clocks there.",
        lambda own, zone: (own, zone),
        also="from_utc_timestamp",
    ),
    _between_zones(
        "to_utc_timestamp(ts, zone)",
        "The reverse: the instant at which that zone's clocks show these fields.",
        lambda own, zone: (zone, own),
    ),
    _between_zones(
        "convert_tz(ts, from, to)",
        "What the clocks of `to` show when those of `from` show these fields.",
        lambda _, source, target: (source, target),
    ),
)
