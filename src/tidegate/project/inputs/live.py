"""What is different about an input that has no end."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate.catalog import InputDeclaration, InputShape
from tidegate.catalog.inputs import WITHDRAWN
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import mistake
from tidegate.plan.names import spelling
from tidegate.plan.types import STRING, TIMESTAMP, Schema
from tidegate.plan.windows import MILLISECOND, SECOND
from tidegate.project.inputs.sources import ByHand, InputSource
from tidegate.project.options import Options
from tidegate.project.settings.layers import Layer, Stack, merged, sifted

DEFAULT_DELAY = 5 * SECOND
"""The watermark's delay for rows that are taken as they arrive, where the program gives none."""
ARRIVAL_DELAY = 2 * MILLISECOND
"""Arrivals are never out of order, and a window closes a millisecond before its end."""
_ARRIVAL_NAMES = ("ts", "arrived", "arrived_at")
_SETTINGS_OF_TIME = ("time", "delay", "drop_duplicates")


def stacks_for(declaration: InputDeclaration, stacks: list[Stack], options: Options) -> list[Stack]:
    """Replace a stream's bindings in a virtual run and in a simulation. Their timing stays."""
    if declaration.kind == "table":
        return stacks
    if not (options.virtual or options.simulated):
        is_bound = any("url" in merged(stack) for stack in stacks)
        url = options.fallback(declaration) if options.fallback and not is_bound else None
        return [(*stacks[0], Layer({"url": url}))] if url else stacks
    timing = sifted(stacks[0], _SETTINGS_OF_TIME, keep=True)
    if options.virtual:
        return [(*timing, Layer({"url": ByHand(stacks[0])}))]
    own = [stack for stack in stacks if scheme_of(str(merged(stack).get("url"))) == "sim"]
    return own or [() if declaration.only_acts else (*timing, Layer({"url": "sim://"}))]


def live_shape(
    declaration: InputDeclaration, shape: InputShape, sources: Sequence[InputSource]
) -> InputShape:
    """Give a live stream with no time column one that holds each message's arrival."""
    live = next((source for source in sources if source.live), None)
    if live and declaration.kind == "table":
        raise mistake(
            "live-table",
            f"the table `{declaration.name}` cannot be read from "
            f"`{scheme_of(live.settings.url)}://`, which has no end",
            live.place("url"),
            "give it a file or a database without `rising`, or make it a stream with a PRIMARY KEY "
            "and join FOR SYSTEM_TIME AS OF",
        )
    shape = replace(shape, live=live is not None)
    if declaration.readings and all(source.live for source in sources):
        shape = _with_withdrawals(shape, declaration.readings, sources)
    name = next((name for name in _ARRIVAL_NAMES if not shape.schema.find(name)), None)
    is_timed = shape.time_column or declaration.computes_time or declaration.kind == "table"
    if is_timed or name is None or not (live or _recorded_arrivals(name, sources)):
        return shape
    timed = shape.schema + Schema.of([(name, TIMESTAMP)])
    return replace(shape, schema=timed, time_column=name, timed_by_arrival=True)


def _with_withdrawals(
    shape: InputShape, readings: Sequence[str], sources: Sequence[InputSource]
) -> InputShape:
    """Have a device's input read which values no longer hold, where its connector can tell."""
    names: dict[str, tuple[str, ...]] = {}
    for settings in (source.settings for source in sources):
        for reading in readings:
            paths = settings.fields.get(spelling(reading, settings.fields) or "", (reading,))
            if found := spelling(paths[0], settings.withdrawable):
                names[reading] = (*names.get(reading, ()), found)
    if not names or shape.schema.find(WITHDRAWN):
        return shape
    schema = shape.schema + Schema.of([(WITHDRAWN, STRING)])
    return replace(shape, schema=schema, withdrawn_as=names)


def _recorded_arrivals(name: str, sources: Sequence[InputSource]) -> bool:
    """Whether the files that stand in for a live input have the column that it would add."""
    return bool(sources) and all(
        source.stands_in_for_live and source.reader.infer([name]).find(name) for source in sources
    )
