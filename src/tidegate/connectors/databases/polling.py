"""Polls a table by a column that rises. Each row is one message, in JSON."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from tidegate.connectors.databases.database import Database, Relation, found_among
from tidegate.connectors.databases.progress import Horizon, Progress
from tidegate.connectors.databases.statements import Row, quoted
from tidegate.connectors.failures import DeniedError
from tidegate.connectors.live import Resume, Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.receiving import ReconnectingSource
from tidegate.connectors.settings import seconds
from tidegate.formats.conversion.objects import scalar_text

PAGE_ROWS = 5000
MOST_UNSETTLED = 20_000
"""Each poll reads the rows above the horizon again, so past this many it waits for that to rise."""
_ENCODER = json.JSONEncoder(separators=(",", ":"), default=scalar_text)
_FALLEN = "`{}` has fallen below {}, and only rows above that are read"
_HELD_BACK = "a transaction of another session is still open, and further rows wait for its end"


class _Pages:
    """The statements of a poll. A page never ends among rows that share a value."""

    def __init__(self, database: Database, relation: Relation) -> None:
        self._database, self.relation = database, relation
        known, name = [*relation.columns, *relation.hidden], database.settings.rising or ""
        place = database.settings.table or "the query"
        self._column = f"t.{quoted(found_among(name, known, 'column', place))}"

    def highest(self, floor: object) -> Row:
        """Return the highest value, and whether it is below the floor."""
        column = self._column
        statement = (
            f"SELECT {self._database.lasting(column)} AS v, {column} < \0 AS fallen "
            f"FROM {self.relation.sql} WHERE {column} IS NOT NULL ORDER BY {column} DESC LIMIT 1"
        )
        highest, *_ = *self._database.rows(statement, [floor]), (None, False)
        if isinstance(highest[0], bytes):
            raise DeniedError("`rising` names a column of BLOBs", "name a number or a time")
        return highest

    def after(self, value: object, horizon: object) -> list[Row]:
        """Each row starts with its value, and with whether that is below the horizon."""
        column, values = self._column, [] if value is None else [value]
        test = "> \0" if values else "IS NOT NULL"
        rest = f"FROM {self.relation.sql} WHERE {column} {test}"
        page = f"SELECT {column} AS v {rest} ORDER BY {column} LIMIT {PAGE_ROWS}"
        last = f"SELECT v FROM ({page}) AS page ORDER BY v DESC LIMIT 1"
        own = f"{self._database.lasting(column)}, {column} < \0"
        order = ", ".join([column, *(f"t.{quoted(name)}" for name in self.relation.key)])
        statement = (
            f"SELECT {own}, {', '.join(self.relation.selected)} "
            f"{rest} AND {column} <= ({last}) ORDER BY {order}"
        )
        return self._database.rows(statement, [horizon, *values, *values])


class PollingSource(ReconnectingSource):
    _progress: Progress

    def __init__(self, database: Database, site: Site) -> None:
        super().__init__(site, database.place)
        self._database, self._settings = database, database.settings
        self._horizon = Horizon(seconds(self._settings.settle))

    def _restore(self, resume: Resume) -> None:
        settings = self._settings
        subject = f"{settings.table or ''}/{settings.rising}".casefold()
        self._progress = Progress(subject, resume)

    def _receive(self) -> None:
        progress, is_connected = self._progress, False
        self._inlet.past(not progress.caught_up)
        self._inlet.backlog("", True)
        with closing(self._database) as database:
            while self._wait_for_room():
                pages = _Pages(database, database.relation())
                has_fallen = self._look_ahead(pages)
                is_drained = self._read(pages)
                if is_drained and not progress.caught_up:
                    progress.caught_up = True
                    self._inlet.put(Messages([], cursor=progress.cursor()))
                    self._inlet.past(False)
                # Only then, so that a row that is written after it is live.
                if not is_connected and (progress.caught_up or self._horizon.is_held_back):
                    is_connected = True
                    self._inlet.connected()
                self._inlet.backlog("", not is_drained)
                if is_connected:
                    self._inlet.troubled(self._problem(has_fallen, is_drained))
                self._closing.wait(seconds(self._settings.poll))

    def _look_ahead(self, pages: _Pages) -> bool:
        """Move the horizon, and return whether the column has fallen."""
        progress = self._progress
        highest, has_fallen = pages.highest(progress.floor)
        if not progress.has_begun and self._settings.start == "latest":
            progress.floor = highest
        progress.has_begun = True
        self._horizon.note(highest, self._database.open_transactions())
        return bool(has_fallen)

    def _read(self, pages: _Pages) -> bool:
        """Hand over the new rows above the floor, and return whether those were all."""
        progress, unsettled = self._progress, set[str]()
        position = progress.floor
        while rows := pages.after(position, self._horizon.value):
            payloads, names = self._messages(rows, pages.relation)
            fresh = [at for at, name in enumerate(names) if progress.take(name, len(payloads[at]))]
            if settled := sum(bool(row[1]) for row in rows):
                progress.rise(rows[settled - 1][0], names[:settled])
            if fresh or settled:
                parts = [payloads[at] for at in fresh], [names[at] for at in fresh]
                self._inlet.put(Messages(*parts, offsets=fresh, cursor=progress.cursor()))
            unsettled.update(names[settled:])
            position = rows[-1][0]
            if len(rows) < PAGE_ROWS:
                break
            if len(unsettled) >= MOST_UNSETTLED and pages.highest(None)[0] != position:
                return False
            self._inlet.backlog("", True)
            if not self._wait_for_room():
                return False
        progress.keep_only(unsettled)
        return True

    def _messages(self, rows: Sequence[Row], relation: Relation) -> tuple[list[bytes], list[str]]:
        """A row is named by its value and its primary key, or else by all that it holds."""
        payloads, names, met = [], [], Counter[str]()
        table, key = self._settings.table or "query", relation.key
        for value, _, *values in rows:
            record = dict(zip(relation.columns, values, strict=True))
            payloads.append(payload := _ENCODER.encode(record).encode())
            own = _ENCODER.encode([record[each] for each in key]) if key else _digest(payload)
            met[name := f"{table}/{value}/{own}"] += 1
            names.append(name if met[name] == 1 else f"{name}#{met[name]}")
        return payloads, names

    def _problem(self, has_fallen: bool, is_drained: bool) -> str | None:
        if has_fallen:
            return _FALLEN.format(self._settings.rising, self._progress.floor)
        return _HELD_BACK if not is_drained and self._horizon.is_held_back else None


def _digest(payload: bytes) -> str:
    return hashlib.blake2b(payload, digest_size=8).hexdigest()
