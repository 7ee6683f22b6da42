"""What an operator has ordered: holds, the stop-all switch, shelves and acknowledgements.

They are in a file of their own, which any process may change while a run goes on.
"""

from dataclasses import astuple
from pathlib import Path

from tidegate.frozen import frozen
from tidegate.storage.database import Database

CONTROLS_FILE = "controls.sqlite"
EVERYTHING = ""
"""The target of the hold that stops all actions."""

_TABLES = """
    holds (folded PRIMARY KEY, target, since, until, reason);
    shelves (alarm, key, since, until, reason, told, PRIMARY KEY (alarm, key));
    acknowledgements (number INTEGER PRIMARY KEY AUTOINCREMENT, time, alarm, key)
"""


@frozen
class Hold:
    """`target` is a device or one of its instances. Instants are in microseconds."""

    target: str
    since: int
    until: int | None = None
    reason: str | None = None


@frozen
class Shelf:
    """One key of an alarm, which is to trouble nobody for a time. With no `per`, it is empty."""

    alarm: str
    key: str
    since: int
    until: int
    reason: str | None = None


class Controls:
    def __init__(self, folder: Path | None) -> None:
        self._database = Database(folder and folder / CONTROLS_FILE, _TABLES, synced=True)

    def hold(self, hold: Hold) -> None:
        values = (hold.target.lower(), hold.target, hold.since, hold.until, hold.reason)
        self._database.rows("REPLACE INTO holds VALUES (?, ?, ?, ?, ?)", *values)

    def release(self, target: str) -> None:
        self._database.rows("DELETE FROM holds WHERE folded = ?", target.lower())

    def holds(self, now: int) -> list[Hold]:
        """Return those in force, the stop-all switch first."""
        found = self._database.rows(
            "SELECT target, since, until, reason FROM holds "
            "WHERE until IS NULL OR until > ? ORDER BY folded",
            now,
        )
        return [Hold(*each) for each in found]

    def shelve(self, shelf: Shelf) -> None:
        self._database.rows("DELETE FROM shelves WHERE until <= ?", shelf.since)
        self._database.rows("REPLACE INTO shelves VALUES (?, ?, ?, ?, ?, 0)", *astuple(shelf))

    def unshelve(self, shelf: Shelf) -> None:
        query = "DELETE FROM shelves WHERE alarm = ? AND key = ?"
        self._database.rows(query, shelf.alarm, shelf.key)

    def shelves(self, now: int) -> list[Shelf]:
        found = self._database.rows("SELECT * FROM shelves WHERE until > ? ORDER BY since", now)
        return [Shelf(*each[:-1]) for each in found]

    def new_shelves(self) -> list[Shelf]:
        """Return each once, for the run to tell of it in `alarms`."""
        if not self._database.rows("SELECT 1 FROM shelves WHERE NOT told"):
            return []
        found = self._database.rows("UPDATE shelves SET told = 1 WHERE NOT told RETURNING *")
        return [Shelf(*each[:-1]) for each in found]

    def acknowledge(self, time: int, alarm: str, key: str | None) -> None:
        self._database.rows("INSERT INTO acknowledgements VALUES (NULL, ?, ?, ?)", time, alarm, key)

    def acknowledgements(self, after: int) -> list[tuple[int, int, str, str | None]]:
        """Return the number, time, alarm and key of each."""
        query = "SELECT * FROM acknowledgements WHERE number > ? ORDER BY number"
        return self._database.rows(query, after)

    def forget_acknowledgements(self, through: int) -> None:
        self._database.rows("DELETE FROM acknowledgements WHERE number <= ?", through)

    def close(self) -> None:
        self._database.close()
