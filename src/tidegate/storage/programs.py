"""What is known of each program that has written the journal, from the position where it began."""

import json
from typing import Any

from tidegate.storage import disk
from tidegate.storage.folder import StateFolder


def program_starts(folder: StateFolder) -> list[int]:
    return sorted(int(path.stem) for path in folder.programs.glob("[0-9]" * 20 + ".json"))


def read_program(folder: StateFolder, start: int) -> Any:
    path = folder.programs / f"{start:020}.json"
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise disk.damage(path, str(error)) from error


def keep_program(folder: StateFolder, position: int, description: object) -> int:
    """Return where it began, which is earlier if it is the program that was running."""
    text = json.dumps(description, indent=1)
    for last in program_starts(folder)[-1:]:
        if read_program(folder, last) == json.loads(text):
            return last
    disk.replace_file(folder.programs / f"{position:020}.json", text.encode())
    return position
