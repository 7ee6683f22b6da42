"""What a live run on Spark must find again in its state folder, beside Spark's checkpoint."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Self

from tidegate.diagnostics import run_error
from tidegate.frozen import frozen
from tidegate.storage import disk

FORMAT = 1


@frozen
class Beginning:
    """What the first run on a folder settled."""

    program: str
    """A digest of the steps and the inputs. Spark's state fits no other program."""
    keys: list[int]
    """The key of each slot's state. There are as many key groups."""
    present: dict[str, dict[str, int]]
    """By feed and partition, the first offset that was written after the first start."""
    tables: str
    """A digest of the files that the first batch read."""

    @classmethod
    def saved_in(cls, path: Path, program: str) -> Self | None:
        if not path.exists():
            return None
        try:
            facts = json.loads(path.read_bytes())
            format_, found = facts.pop("format"), cls(**facts)
        except (ValueError, KeyError, TypeError) as error:
            raise disk.damage(path, "it cannot be read") from error
        if format_ != FORMAT:
            message = f"{path} has format {format_}, and this version reads {FORMAT}"
            raise run_error("bad-state", message, hint="upgrade Tidegate")
        if found.program != program:
            message = f"Spark's checkpoint in {path.parent} belongs to another program"
            hint = "undo the edit, or start the edited program afresh with --state DIR"
            raise run_error("bad-state", message, hint=hint)
        return found

    def save(self, path: Path) -> None:
        disk.replace_file(path, json.dumps({"format": FORMAT, **asdict(self)}).encode())
