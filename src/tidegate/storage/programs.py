"""What is known of each program that has written the journal, from the position where it began."""

import json
from pathlib import Path
from typing import Any

from tidegate.storage import disk
from tidegate.storage.folder import StateFolder
from tidegate.storage.positions import file_at, positions_in


def program_starts(folder: StateFolder) -> list[int]:
    return positions_in(folder.programs, ".json")


def program_path(folder: StateFolder, start: int) -> Path:
    return file_at(folder.programs, start, ".json")


def read_program(folder: StateFolder, start: int) -> Any:
    path = program_path(folder, start)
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
    disk.replace_file(program_path(folder, position), text.encode())
    return position
