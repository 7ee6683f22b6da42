"""The programs that wrote a journal, and how each of them read its messages."""

from bisect import bisect_right
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.connectors.messages import Messages
from tidegate.diagnostics import ProgramError
from tidegate.functions import FunctionRegistry
from tidegate.plan.expressions import Literal
from tidegate.project.inputs.where import bind_where
from tidegate.project.program import Binding, Program
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.history.description import Description, binding_from
from tidegate.runtime.history.plain import constant_from, schema_from
from tidegate.runtime.history.reading import read_description
from tidegate.runtime.live.decoding import FeedDecoder
from tidegate.runtime.records.admission import Admission
from tidegate.storage.folder import StateFolder
from tidegate.storage.history.tabulation import FILTERED, Decode, Decoded
from tidegate.storage.programs import program_starts


class Programs:
    """One thread uses it. A program that is `running` is read as it is, and not as described."""

    def __init__(self, folder: StateFolder, running: dict[int, Program] | None = None) -> None:
        self._folder, self._running = folder, running or {}
        self._starts = program_starts(folder)
        self._descriptions: dict[int, Description] = {}
        self._decoders: dict[tuple[int, str], Decode | None] = {}
        self.unfiltered: dict[str, str] = {}
        """For each stream whose `where` cannot be applied without its project, why not."""

    def in_force(self, position: int) -> Description | None:
        start = self._start_of(position)
        return None if start is None else self._described(start)

    def newest_first(self) -> list[Description]:
        return list(map(self._described, reversed(self._starts)))

    def at(self, position: int, feed: str) -> Decode | None:
        if (start := self._start_of(position)) is None:
            return None
        if (start, feed) not in self._decoders:
            self._decoders[start, feed] = self._decoder(start, feed)
        return self._decoders[start, feed]

    def _start_of(self, position: int) -> int | None:
        count = bisect_right(self._starts, position)
        return self._starts[count - 1] if count else None

    def _described(self, start: int) -> Description:
        if start not in self._descriptions:
            self._descriptions[start] = read_description(self._folder, start)
        return self._descriptions[start]

    def _decoder(self, start: int, feed: str) -> Decode | None:
        description = self._described(start)
        if feed not in description["feeds"]:
            return None
        if program := self._running.get(start):
            binding = next(each for each in program.bindings if each.feed == feed)
        else:
            binding = self._binding(description, feed)
        own = list(description["inputs"][binding.stream]["columns"])
        return _decoding(binding, description["zone"], own)

    def _binding(self, description: Description, feed: str) -> Binding:
        facts = description["feeds"][feed]
        binding = binding_from(feed, facts, description["zone"])
        if facts["where"] is None:
            return binding
        source, schema = (
            binding.source,
            schema_from(description["inputs"][binding.stream]["columns"]),
        )
        try:
            text = Secrets().filled(facts["where"], None)
            source.settings = source.settings.model_copy(update={"where": text})
            functions, params = FunctionRegistry.built_in(), params_of(description)
            where, _ = bind_where(source, schema, functions, params, complete=False)
        except ProgramError as error:
            self.unfiltered[binding.stream] = error.diagnostics[0].message
            return binding
        return replace(binding, where=where)


class Running:
    """How one program reads its messages, wherever in the journal they are."""

    def __init__(self, program: Program) -> None:
        inputs = program.catalog.inputs
        self._decoders = {
            each.feed: _decoding(each, program.zone, list(inputs[each.stream].shape.schema.names))
            for each in program.bindings
            if each.source.live
        }

    def at(self, position: int, feed: str) -> Decode | None:
        return self._decoders.get(feed)


def params_of(description: Description) -> dict[str, Literal]:
    return {name: constant_from(plain) for name, plain in description["params"].items()}


def _decoding(binding: Binding, zone: str, own: list[str]) -> Decode:
    decoder = FeedDecoder(binding, zone, binding.schema.names)
    return partial(_decoded, decoder, Admission(binding, zone), own)


def _decoded(
    decoder: FeedDecoder, admit: Admission, own: list[str], messages: Messages, arrived: Ints
) -> Decoded:
    chunk, owners = decoder.decode(messages, arrived)
    arrival, count = admit(chunk, arrived[owners]), chunk.rows.height
    rows, skipped = arrival.rows[own], pl.repeat(None, count, dtype=pl.String, eager=True)
    if arrival.records is not None:
        places = pl.repeat(None, count, dtype=pl.Int64, eager=True)
        places = places.scatter(arrival.records, np.arange(rows.height))
        rows = rows.select(pl.all().gather(places))
        skipped = skipped.scatter(places.is_null().arg_true(), FILTERED)
    if arrival.refused is not None:
        refused = arrival.refused.sort("record")
        skipped = skipped.scatter(refused["record"], refused["reason"])
    return Decoded(rows, owners, skipped)
