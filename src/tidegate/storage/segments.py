"""The journal's files. Each is named by its first position, and holds checksummed records."""

import struct
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

from tidegate.storage import disk, records
from tidegate.storage.entries import Round
from tidegate.storage.folder import StateFolder
from tidegate.storage.positions import file_at, positions_in

_MAGIC = b"\xf7TGJ"
_FIELDS = struct.Struct("<4sQQI")
"""The magic, the round's position, and the body's length and checksum."""
_CHECKSUM = struct.Struct("<I")
_HEADER_SIZE = _FIELDS.size + _CHECKSUM.size


class Segments:
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder.journal
        # With checksums of its own, no payload and no other folder's file can pass for a record.
        self._seed = crc32(folder.identity.encode())

    def starts(self) -> list[int]:
        return positions_in(self._folder, ".log")

    def path(self, start: int) -> Path:
        return file_at(self._folder, start, ".log")

    def framed(self, body: bytes, position: int) -> bytes:
        fields = _FIELDS.pack(_MAGIC, position, len(body), crc32(body))
        return b"".join([fields, _CHECKSUM.pack(crc32(fields, self._seed)), body])

    def records(self, path: Path, data: bytes) -> Iterator[tuple[int, bytes, int]]:
        """Yield each record's position, its body and the offset after it, up to a torn tail.

        Each record is synced before the next is written, so only the last can be torn.
        """
        offset = 0
        while header := self._header(data, offset):
            position, length, checksum = header
            end = offset + _HEADER_SIZE + length
            body = data[offset + _HEADER_SIZE : end]
            if len(body) < length or crc32(body) != checksum:
                break
            yield position, body, end
            offset = end
        later = offset
        while (later := data.find(_MAGIC, later + 1)) >= 0:
            if self._header(data, later):
                raise disk.damage(path, f"the record at byte {offset:,} fails its checksum")

    def rounds(self, start: int, following: int | None, skip_to: int = 0) -> Iterator[Round]:
        """Read a segment. `following` starts the next one, and is None for the unsealed tail."""
        path = self.path(start)
        expected: int | None = start
        for position, body, _ in self.records(path, path.read_bytes()):
            if expected is not None and position != expected:
                raise disk.damage(path, f"position {position:,} stands where {expected:,} should")
            expected = None
            if position >= skip_to:
                round_ = records.decode(body, position)
                expected = round_[-1].end
                yield round_
        if following is not None and expected != following:
            raise disk.damage(path, f"it ends before position {following:,}, where the next begins")

    def _header(self, data: bytes, offset: int) -> tuple[int, int, int] | None:
        if offset + _HEADER_SIZE > len(data):
            return None
        fields = data[offset : offset + _FIELDS.size]
        if crc32(fields, self._seed) != _CHECKSUM.unpack_from(data, offset + _FIELDS.size)[0]:
            return None
        _, position, length, checksum = _FIELDS.unpack(fields)
        return position, length, checksum
