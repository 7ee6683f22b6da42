"""What docs/durability.md promises, checked by setting a run beside an undisturbed one."""

import gzip
import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

import polars as pl

from tidegate.storage.entries import Received, Rows
from tidegate.storage.folder import StateFolder
from tidegate.storage.replay import first_kept, rounds

BREACHES = (
    *("runs that failed", "messages lost or doubled", "wrong files or tables"),
    *("wrong deliveries", "wrong actions", "commands out of order", "false statuses"),
    "wrong history",
)
_FAILED, _MESSAGES, _FILES, _DELIVERIES, _ACTIONS, _ORDER, _STATUSES, _HISTORY = BREACHES
_DEVICES = {"Fan": "fans", "Pager": "calls"}
_COURSES = {
    "suppressed",
    *(f"pending {end}" for end in ("sent", "expired", "suppressed")),
    *(f"pending sent {end}" for end in ("confirmed", "failed")),
}
_IN_FLIGHT = 4.5
"""The longest that a slow delivery takes."""


class Outcome:
    """All that a run left behind."""

    def __init__(self, world):
        self.world, data = world, world.volume.root
        paths = [*data.glob("*.db"), *(data / "out").rglob("[!.]*.*"), *data.glob("*/refused.*")]
        self.files = {str(path.relative_to(data)): _rows_in(path) for path in sorted(paths)}
        self.actions = defaultdict(list)
        for row in self.files.pop("out/actions.jsonl", ()):
            self.actions[row["id"]].append(row)
        self.received = dict(world.outside.received)
        self.logged = [row["action_id"] for row in self.files.pop("out/logbook.jsonl", ())]
        folder = StateFolder.visit(world.state)
        self.is_whole = first_kept(folder) == 0
        self.journal = [entry.content for round_ in rounds(folder) for entry in round_]

    def breaches(self, calm):
        """Yield the kind and the particulars of each."""
        yield from self._of_messages()
        for name in sorted(self.files.keys() | calm.files.keys()):
            found, wanted = (_comparable(name, each.files.get(name, [])) for each in (self, calm))
            if found != wanted:
                yield _FILES, f"{name}: {_difference(found, wanted)}"
        for topic in sorted((self.received.keys() | calm.received.keys()) - {*_DEVICES.values()}):
            yield from self._of_topic(topic, calm)
        if (found := self._causes()) != (wanted := calm._causes()):
            yield _ACTIONS, _difference(found, wanted)
        yield from self._of_commands()
        yield from self._of_history()

    def _of_messages(self):
        outside, journalled = self.world.outside, defaultdict(list)
        for each in self.journal:
            if isinstance(each, Received) and not each.messages.duplicate:
                journalled[each.feed] += each.messages.payloads
        for feed, counts in self.world.report.inputs.items():
            topic = {"limits": "log", "Meter": "readings"}.get(feed, feed)
            published = outside.published[topic]
            if counts.read - counts.duplicate != len(published) or counts.late:
                yield _MESSAGES, f"{feed}: {len(published)} were published, but {counts}"
            elif self.is_whole and journalled[feed] != published:
                yield _MESSAGES, f"{feed}: {_difference(journalled[feed], published)}"

    def _of_topic(self, topic, calm):
        firsts = {}
        for each in self.received.get(topic, ()):
            if firsts.setdefault(each.id, each.content) != each.content:
                yield _DELIVERIES, f"{topic}: {each.id} is also the id of {firsts[each.id]}"
        found = _comparable(topic, firsts.values())
        wanted = _comparable(topic, (each.content for each in calm.received.get(topic, ())))
        if found != wanted:
            yield _DELIVERIES, f"{topic}: {_difference(found, wanted)}"

    def _causes(self):
        columns = ("target", "rule", "time", "kind", "action", "args")
        return sorted(json.dumps([rows[0][c] for c in columns]) for rows in self.actions.values())

    def _of_commands(self):
        deliveries = defaultdict(list)
        for device, place in _DEVICES.items():
            for each in self.received.get(place, ()):
                deliveries[f"{device}/{each.content['machine']}"].append(each)
        for target, taken in deliveries.items():
            issued = [id_ for id_, rows in self.actions.items() if rows[0]["target"] == target]
            ids = [each.id for each in taken]
            wanted = [id_ for id_ in issued if id_ in ids]
            if list(dict.fromkeys(ids)) != wanted or ids[-1] != wanted[-1]:
                yield _ORDER, f"{target} was issued {issued}, and got {ids}"
        for id_, rows in self.actions.items():
            taken = [each for each in deliveries[rows[0]["target"]] if each.id == id_]
            if fault := self._untruth(rows, taken):
                course = [(row["time"][11:], row["status"], row["reason"]) for row in rows]
                yield _STATUSES, f"{id_} to {rows[0]['target']} {fault}: {course}, {taken}"
        if len(set(self.logged)) < len(self.logged):
            yield _FILES, f"the logbook has a command twice: {self.logged}"

    def _untruth(self, rows, taken):
        statuses, last = [row["status"] for row in rows], rows[-1]
        has_arrived = bool(taken) or last["id"] in self.logged
        if " ".join(statuses) not in _COURSES:
            return "has an impossible course"
        if "sent" in statuses and not has_arrived:
            return "never arrived"
        is_in_doubt = last["id"] in self.world.outside.doubts or "may have" in (
            last["reason"] or ""
        )
        if "sent" not in statuses and has_arrived and not is_in_doubt:
            return "arrived all the same"
        if (last["action"] == "Start" and last["status"] == "sent") or (
            last["status"] == "confirmed" and last["target"] == "Fan/m0"
        ):
            return "was not followed up"
        if any(each.is_late for each in taken):
            return "was sent after its expiry"
        if any(a + _IN_FLIGHT < each.at < b for a, b in self.world.stops for each in taken):
            return "was sent while all actions were stopped"
        return None

    def _of_history(self):
        written = {
            "alarms": self.files.get("out/alarms.jsonl", []),
            "actions": [row for rows in self.actions.values() for row in rows],
        }
        for stream, rows in written.items():
            kept = sum(
                c.rows.height for c in self.journal if isinstance(c, Rows) and c.stream == stream
            )
            if kept != len(rows):
                yield _HISTORY, f"it has {kept} rows of {stream}, and the output has {len(rows)}"


def _rows_in(path):
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            cursor = database.execute(f"SELECT * FROM {path.stem} ORDER BY rowid")
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor]
    if path.suffix in (".csv", ".parquet"):
        return (pl.read_csv if path.suffix == ".csv" else pl.read_parquet)(path).to_dicts()
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return json.loads(data) if path.suffix == ".json" else list(map(json.loads, data.splitlines()))


def _comparable(name, rows):
    """A key's rows have one order. Those of a join also depend on which side came first."""
    rows = [{k: v for k, v in row.items() if k != "time" or "rejected" not in name} for row in rows]
    if "pairs" not in name:
        rows.sort(key=lambda row: row.get("machine") or row.get("key") or "")
    texts = [json.dumps(row, default=str) for row in rows]
    if "refused" in name:
        return list(dict.fromkeys(texts))
    return sorted(texts) if "pairs" in name else texts


def _difference(found, wanted):
    missing, extra = Counter(wanted) - Counter(found), Counter(found) - Counter(wanted)
    if not (missing or extra):
        return "the order differs"
    return f"{missing.total()} missing {list(missing)[:2]}, {extra.total()} extra {list(extra)[:2]}"
