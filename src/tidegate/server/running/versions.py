"""The texts of each deploy, to roll back to."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from tidegate.diagnostics import mistake
from tidegate.runtime.clock import WallClock
from tidegate.server.shapes import spelt
from tidegate.server.workspace import Texts, version_of
from tidegate.storage import disk

KEPT_VERSIONS = 100


@dataclass(frozen=True)
class Version:
    version: int
    time: str
    note: str | None
    files: Texts


class Versions:
    def __init__(self, folder: Path) -> None:
        self._folder, self._draft = folder / "versions", folder / "draft"
        disk.make_folder(self._folder)

    def numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self._folder.glob("[0-9]" * 8 + ".json"))

    def read(self, number: int) -> Version:
        if number not in self.numbers():
            hint = f"the last {KEPT_VERSIONS} are kept, and /api/versions lists them"
            raise mistake("not-found", f"there is no version {number}", hint=hint)
        try:
            return Version(**json.loads(self._path(number).read_bytes()))
        except (ValueError, TypeError) as error:
            raise disk.damage(self._path(number), str(error)) from None

    def last(self) -> Version | None:
        return next(map(self.read, self.numbers()[-1:]), None)

    def add(self, texts: Texts, note: str | None) -> Version:
        """The texts of the last version are no new one."""
        if (last := self.last()) and last.files == texts:
            return last
        version = Version(
            last.version + 1 if last else 1, spelt(WallClock().now()), note, dict(texts)
        )
        disk.replace_file(self._path(version.version), json.dumps(asdict(version)).encode())
        for number in self.numbers()[:-KEPT_VERSIONS]:
            disk.remove(self._path(number))
        return version

    def note_draft(self, texts: Texts) -> None:
        """Remember that the files are as a save left them, which is not as a deploy."""
        disk.replace_file(self._draft, _digest(texts))

    def is_draft(self, texts: Texts) -> bool:
        return self._draft.exists() and self._draft.read_bytes() == _digest(texts)

    def forget_draft(self) -> None:
        self._draft.unlink(missing_ok=True)

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:08}.json"


def _digest(texts: Texts) -> bytes:
    return version_of(json.dumps(texts, sort_keys=True)).encode()
