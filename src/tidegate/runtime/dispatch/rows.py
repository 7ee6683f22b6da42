"""Delivering the rows of a stream, in order, however long its output is away."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from tidegate.columnar.frames import blanks
from tidegate.connectors.live import RefusedError, Site
from tidegate.connectors.registry import live_connector
from tidegate.plan.polars_types import polars_schema
from tidegate.runtime.dispatch.couriers import Attempt, Courier, Depot
from tidegate.runtime.dispatch.files import Files, FileSink
from tidegate.runtime.dispatch.senders import Sender, WriterSink
from tidegate.runtime.outputs import Output
from tidegate.storage import disk
from tidegate.storage.outbox import Lane

REFUSED_FILE = "refused.jsonl"
_FILE_ROWS = 1 << 18


def sender_for(output: Output, site: Site, files: Files) -> Sender:
    schema, destination = output.node.schema, output.destination
    if destination is None or destination.settings is None or destination.printed:
        assert output.open
        return Sender(WriterSink(output.open(schema)), schema, site.zone)
    settings, site = destination.settings, replace(site, base=destination.base)
    if connector := live_connector(settings.url):
        return Sender.through(connector, settings, schema, site)
    return Sender(files.sink(settings, schema, site), schema, site.zone, most_rows=_FILE_ROWS)


class RowCourier(Courier):
    kind = "output"

    def __init__(self, name: str, depot: Depot, sender: Sender, folder: Path | None) -> None:
        super().__init__(name, depot)
        self._sender, self._folder = sender, folder
        self._lane, self._rests_until = Lane(self.owner), 0.0
        self._columns = polars_schema(sender.schema)

    def add(self, rows: pl.DataFrame, arrived: int) -> None:
        self.depot.outbox.add(self._lane, rows, arrived)
        self.depot.outbox.database.on_commit(partial(self.notify, [self._lane]))

    def attempt(self, lane: Lane) -> Attempt:
        self.depot.hurry.wait(self._rests_until - time.monotonic())
        waiting = self.depot.outbox.head(lane, self._sender.most_rows)
        if waiting is None:
            return Attempt()
        rows, refused = self._conformed(waiting.rows), {}
        try:
            self._sender.send(rows, f"{self.depot.log}/{self.name}", waiting.first)
        except RefusedError as error:
            refused = {at: self.depot.secrets.hidden(why) for at, why in error.reasons.items()}
        if isinstance(sink := self._sender.sink, FileSink) and self.threaded and waiting.is_all:
            self._rests_until = time.monotonic() + sink.rest
        self.delivered += rows.height - len(refused)
        self.last_refusal = next((f"refused a row: {why}" for why in refused.values()), None)

        def settle() -> bool:
            if refused and self._folder:
                self._set_aside(self._folder / REFUSED_FILE, rows, refused)
            return self.depot.outbox.remove(lane, rows.height)

        return Attempt(settle)

    def close_sinks(self) -> None:
        self._sender.close()

    def _conformed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows that waited through an edit of the program get its new columns."""
        if rows.schema == self._columns:
            return rows
        new = blanks(self._columns, rows.height)
        return pl.DataFrame(
            [rows[c.name].cast(c.dtype, strict=False) if c.name in rows.columns else c for c in new]
        )

    def _set_aside(self, path: Path, rows: pl.DataFrame, refused: dict[int, str]) -> None:
        objects = self._sender.as_json(rows[list(refused)])
        lines = (
            f'{{"output":{json.dumps(self.name)},"reason":{json.dumps(reason)},"row":{row}}}\n'
            for reason, row in zip(refused.values(), objects, strict=True)
        )
        with disk.failures(path), path.open("a", encoding="utf-8") as file:
            file.writelines(lines)
