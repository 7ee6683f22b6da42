"""A folder that knows what has been synced, and so what a power cut may leave of it.

A write that is not synced may be lost, whole or in sectors, and so may a name in a folder. After a
failed sync it stays readable and never reaches the disk, as on Linux. SQLite's log is cut anywhere
after its last synced commit, and SQLite itself then recovers from that.
"""

import errno
import os
import shutil
import sqlite3
import stat
import struct
from collections import Counter
from functools import partial
from pathlib import Path

from tests.storage.journals import CHANGES
from tidegate.storage import disk

_SECTOR = 512
_DATABASES = (".sqlite", ".db")
_LOG_HEADER, _FRAME_HEADER = 32, 24


class _Node:
    """A file, whose `safe` is bytes, or a folder, whose `safe` is its nodes by name."""

    def __init__(self, safe):
        self.safe, self.unsynced, self.file = safe, [], None


class Volume:
    def __init__(self, root, scheduler):
        self.root, self._scheduler, self._chance = root, scheduler, scheduler.chance
        self.changes, self.harm = Counter(), Counter()
        self.is_full = False
        self.failing = set()
        """The kinds of change of which the next fails: `write`, `sync` or `commit`."""
        self._nodes, self._held, self._connections, self._safe_frames = {}, [], [], {}
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir()
        self._above = {folder.stat().st_ino for folder in root.resolve().parents}

    def install(self, monkeypatch):
        for name in CHANGES:
            monkeypatch.setattr(disk, name, partial(self._change, name, getattr(disk, name)))
        monkeypatch.setattr(sqlite3, "connect", partial(self._connect, sqlite3.connect))

    def crash(self, kill, *, power):
        """Call `kill`, and then put back the files as they would be found."""
        for database in self._databases():
            self._note_log(database, synced=False)
        logs = {path: self._database_left(path, power) for path in self._databases()}
        left = dict(self._left(self._node(self.root), self.root)) if power else None
        kill()
        self._close_connections()
        if left is not None:
            self.close()
            shutil.rmtree(self.root)
            self.root.mkdir()
            for path, data in left.items():
                path.mkdir() if data is None else path.write_bytes(data)
            for path in [self.root, *left]:
                is_folder = left.get(path) is None
                self._node(path).safe = self._entries(path) if is_folder else left[path]
        for path, (data, log) in logs.items():
            if path.parent.exists():
                path.write_bytes(data)
                Path(f"{path}-wal").write_bytes(log)

    def close(self):
        self._close_connections()
        self._nodes.clear()
        while self._held:
            os.close(self._held.pop())

    def begin(self, kind):
        """Take a change's time, and return the error with which it is to fail, if any."""
        self.changes[kind] += 1
        self._scheduler.sleep(self._chance.uniform(0, 0.01 if kind == "sync" else 0))
        if kind in self.failing:
            self.failing.remove(kind)
            self.harm[f"failed {kind}s"] += 1
            return OSError(errno.EIO, os.strerror(errno.EIO))
        if self.is_full and kind in ("write", "commit"):
            self.harm["writes refused by a full disk"] += 1
            return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return None

    def _change(self, name, real, *arguments):
        if name == "sync" and os.fstat(arguments[0]).st_ino in self._above:
            return None
        error = self.begin(name)
        if name not in ("write", "sync", "truncate"):
            return real(*arguments)
        file, *values = arguments
        node = self._node(file)
        if name == "write":
            data, offset = bytes(values[0]), values[1]
            if error and error.errno == errno.ENOSPC and offset + len(data) <= _size(file):
                error = None
            data = data[: self._chance.randint(0, len(data))] if error else data
            real(file, data, offset)
            node.unsynced.append((offset, data))
        elif name == "truncate":
            real(file, *values)
            node.unsynced.append((values[0], None))
        elif isinstance(node.safe, dict):
            node.safe = node.safe if error else self._entries(file)
        else:
            node.safe = self._written(node, 0 if error else 1).ljust(_size(file), b"\0")
            node.unsynced = []
        if error:
            raise error
        return None

    def _node(self, place, folder=None):
        """Each is held open, so that no other file gets its number."""
        facts = os.stat(place, dir_fd=folder)
        if facts.st_ino not in self._nodes:
            name = f"/dev/fd/{place}" if isinstance(place, int) else place
            self._held.append(os.open(name, os.O_RDONLY, dir_fd=folder))
            self._nodes[facts.st_ino] = node = _Node({} if stat.S_ISDIR(facts.st_mode) else b"")
            node.file = self._held[-1]
        return self._nodes[facts.st_ino]

    def _entries(self, folder):
        file = self._node(folder).file
        names = (name for name in os.listdir(file) if not any(s in name for s in _DATABASES))  # noqa: PTH208
        return {name: self._node(name, file) for name in names}

    def _written(self, node, share):
        """Return a file with about a `share` of the sectors that are not synced."""
        content = bytearray(node.safe)
        for offset, data in node.unsynced:
            if data is None and (share in (0, 1) or self._chance.random() < share):
                content = content[:offset].ljust(offset, b"\0")
            for at in range(0, len(data or b""), _SECTOR if share < 1 else 1 << 30):
                if self._chance.random() < share:
                    piece = data[at : at + _SECTOR] if share < 1 else data
                    content = content.ljust(offset + at, b"\0")
                    content[offset + at : offset + at + len(piece)] = piece
        return bytes(content)

    def _left(self, folder, path):
        present = self._entries(folder.file)
        for name in sorted(present.keys() | folder.safe.keys()):
            node = self._chance.choice([present.get(name), folder.safe.get(name)])
            self.harm["changes to folders undone"] += node is not present.get(name)
            if node and isinstance(node.safe, dict):
                yield path / name, None
                yield from self._left(node, path / name)
            elif node:
                data = self._written(node, self._chance.choice([0.01, 0.6, 0.99]))
                if node.unsynced and len(data) > len(node.safe) and self._chance.random() < 0.5:
                    data = data[: self._chance.randint(len(node.safe), len(data))]
                self.harm["writes torn or lost"] += data != self._written(node, 1)
                yield path / name, data

    def _connect(self, real, path, *arguments, **options):
        connection = real(path, *arguments, **options, factory=_Connection)
        connection.begin = self.begin if self._scheduler.is_inside else lambda kind: None
        connection.note = partial(self._note_log, Path(path))
        sqlite3.Connection.execute(connection, "PRAGMA synchronous = OFF")
        self._connections.append(connection)
        return connection

    def _close_connections(self):
        while self._connections:
            self._connections.pop().close()

    def _databases(self):
        return sorted(path for path in self.root.rglob("*") if path.suffix in _DATABASES)

    def _note_log(self, database, synced):
        """A log's salt changes when it starts again. What SQLite copied from it was synced."""
        index = Path(f"{database}-shm")
        if len(header := index.read_bytes()[:100] if index.exists() else b"") == 100:
            frames, salt, copied = struct.unpack("=16xI12x8s56xI", header)
            safe = max(self._safe_frames.get((database, salt), 0), frames if synced else copied)
            self._safe_frames[database, salt] = safe

    def _database_left(self, database, power):
        path = Path(f"{database}-wal")
        log = path.read_bytes() if path.exists() else b""
        if power and log:
            frame = _FRAME_HEADER + int.from_bytes(log[8:12])
            safe = _LOG_HEADER + frame * self._safe_frames.get((database, log[16:24]), 0)
            size = self._chance.choice([safe, self._chance.randint(min(safe, len(log)), len(log))])
            self.harm["SQLite logs cut short"] += size < len(log)
            log = log[:size]
            self._safe_frames[database, log[16:24]] = (len(log) - _LOG_HEADER) // frame
        return database.read_bytes(), log


class _Connection(sqlite3.Connection):
    """It never really syncs. It tells the volume when SQLite would have."""

    _syncs, _committed = True, 0

    def execute(self, statement, values=()):
        if statement.startswith("PRAGMA synchronous"):
            self._syncs = statement.endswith("FULL")
            return super().execute("SELECT 1 WHERE 0")
        writes = statement.startswith(("INSERT", "REPLACE", "UPDATE", "DELETE"))
        has_news = self.total_changes > self._committed
        if not (has_news and statement == "COMMIT" if self.in_transaction else writes):
            return super().execute(statement, values)
        if failure := self.begin("commit"):
            self.rollback()
            self._committed = self.total_changes
            is_full = failure.errno == errno.ENOSPC
            error = sqlite3.OperationalError("the disk is full" if is_full else "disk I/O error")
            error.sqlite_errorcode = sqlite3.SQLITE_FULL if is_full else sqlite3.SQLITE_IOERR
            raise error
        cursor = super().execute(statement, values)
        self._committed = self.total_changes
        self.note(self._syncs)
        return cursor


def _size(file):
    return os.fstat(file).st_size
