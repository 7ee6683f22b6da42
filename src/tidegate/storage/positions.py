"""The files of a state folder are named by a position of the journal, so that they sort by it."""

from pathlib import Path

ANY_POSITION = "[0-9]" * 20
"""For a glob."""


def file_at(folder: Path, position: int, suffix: str) -> Path:
    return folder / f"{position:020}{suffix}"


def positions_in(folder: Path, suffix: str) -> list[int]:
    return sorted(int(path.stem) for path in folder.glob(ANY_POSITION + suffix))
