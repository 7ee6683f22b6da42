"""Follows the files that a path or a glob names. A file is known by its inode, not its name."""

import glob
import json
import os
import time
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path
from stat import S_ISREG

from tidegate.connectors.files.paths import local_path
from tidegate.connectors.follow import FollowInput
from tidegate.connectors.follow.tail import Place, Tail
from tidegate.connectors.live import Resume, Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.receiving import ReconnectingSource, saved_in

_LOOKING = 0.05
_OPEN_FOR = 30.0
"""The seconds for which a still file is held open, in case it is deleted with lines unread."""
_MOST_OPEN = 64
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", "~")

Found = dict[int, tuple[str, os.stat_result]]


class FollowSource(ReconnectingSource):
    def __init__(self, settings: FollowInput, site: Site) -> None:
        self._pattern = local_path(settings.url)
        super().__init__(site, self._pattern)
        self._settings = settings
        self._tails: dict[int, Tail] = {}
        self._saved: dict[int, Place] = {}
        self._is_first_run = False

    def _restore(self, resume: Resume) -> None:
        saved = saved_in(resume.cursors.get(""))
        self._saved = {int(inode): Place(*place) for inode, place in saved.get("files", {}).items()}
        self._is_first_run = not saved.get("caught_up")

    def _receive(self) -> None:
        try:
            self._inlet.backlog("", True)
            if self._is_first_run:
                self._inlet.past(True)
            else:
                self._inlet.connected()
            self._catch_up()
            while not self._closing.is_set():
                began = time.monotonic()
                if not self._read_some():
                    self._closing.wait(max(_LOOKING, 4 * (time.monotonic() - began)))
        finally:
            for tail in self._tails.values():
                tail.close()

    def _catch_up(self) -> None:
        skips = self._is_first_run and self._settings.start_at == "end"
        while self._read_some(skips):
            if self._closing.is_set():
                return
        if self._is_first_run:
            self._is_first_run = False
            self._inlet.put(Messages([], cursor=self._cursor()))
            self._inlet.past(False)
            self._inlet.connected()  # Only now, so that a line written after it is live.
        self._inlet.backlog("", False)

    def _read_some(self, skips: bool = False) -> bool:
        """Read each file to its end, the oldest first. Return whether any had more."""
        found, busy = self._found(), False
        order = sorted(self._tails, key=lambda n: found[n][1].st_mtime_ns if n in found else 0)
        for rank, inode in enumerate(order, -len(order)):
            tail, status = self._tails[inode], found[inode][1] if inode in found else None
            with suppress(BlockingIOError, FileNotFoundError):
                while self._wait_for_room() and (messages := tail.read(status)):
                    busy = True
                    if not skips:
                        self._inlet.put(replace(messages, cursor=self._cursor()))
            if tail.still_for > _OPEN_FOR or rank < -_MOST_OPEN:
                tail.close()
                if status is None:
                    del self._tails[inode]
        return busy

    def _found(self) -> Found:
        base = self._site.base
        is_folder = (base / self._pattern).is_dir()
        pattern = os.path.join(glob.escape(self._pattern), "*") if is_folder else self._pattern  # noqa: PTH118
        is_glob = is_folder or not (base / pattern).exists()
        matched = self._matching(pattern if is_glob else glob.escape(pattern))
        renamed: Found = {}
        if lost := (self._tails.keys() | self._saved.keys()) - matched.keys():
            beside = self._matching(os.path.join(os.path.dirname(pattern), "*"))  # noqa: PTH118, PTH120
            renamed = {inode: beside[inode] for inode in lost & beside.keys()}
        for inode, (name, _) in (matched | renamed).items():
            if inode not in self._tails:
                place = self._saved.get(inode, Place())
                self._tails[inode] = Tail(name, base / name, self._settings, place)
            tail = self._tails[inode]
            tail.path, tail.may_be_whole = base / name, is_glob
            tail.name = name if inode in matched else tail.name
        for inode, tail in self._tails.items():
            tail.is_rotated = inode not in matched
        if matched or renamed:  # Until then, their disk may not be mounted.
            self._saved = {}
        return matched | renamed

    def _matching(self, pattern: str) -> Found:
        found = {}
        for name in sorted(glob.glob(pattern, root_dir=self._site.base, recursive=True)):  # noqa: PTH207
            with suppress(FileNotFoundError):
                status = Path(self._site.base, name).stat()
                if S_ISREG(status.st_mode) and not name.endswith(_UNFINISHED):
                    found[status.st_ino] = name, status
        return found

    def _cursor(self) -> str:
        files = {inode: astuple(tail.place) for inode, tail in self._tails.items()}
        return json.dumps({"files": files, "caught_up": not self._is_first_run})
