"""Files, globs, and standard input and output."""

import sys
from pathlib import Path

from tidegate.connectors.fence import admitted
from tidegate.connectors.files.input import FileReader, PipeReader
from tidegate.connectors.files.output import FileWriter
from tidegate.connectors.files.path_template import PathTemplate
from tidegate.connectors.files.paths import input_files, local_path
from tidegate.connectors.files.piped_output import StreamWriter
from tidegate.connectors.interface import Reader, Writer
from tidegate.connectors.settings import InputSettings, OutputSettings
from tidegate.plan.types import Schema


def open_input(settings: InputSettings, base: Path, zone: str) -> Reader:
    if settings.url == "-":
        admitted(Path("/dev/stdin"))
        # Python aborts at exit if a thread is still waiting inside its own buffer for stdin.
        raw = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        return PipeReader(lambda: raw, "stdin", settings, zone)
    files = input_files(local_path(settings.url), base)
    (name, path), *others = files.items()
    if not others and not path.is_file():
        return PipeReader(lambda: path.open("rb", buffering=0), name, settings, zone)
    return FileReader(files, settings, zone)


def open_output(settings: OutputSettings, base: Path, schema: Schema, zone: str) -> Writer:
    if settings.url == "-":
        return StreamWriter(None, settings, schema, zone)
    written = local_path(settings.url)
    if is_stream(settings.url, base):
        return StreamWriter(base / written, settings, schema, zone)
    return FileWriter(PathTemplate(written, base, schema, zone), settings, schema, zone)


def is_stream(url: str, base: Path) -> bool:
    """Whether an output is standard output, a device or a named pipe."""
    written = local_path(url)
    path = base / written
    is_special = path.is_char_device() or path.is_fifo()
    return url == "-" or is_special or written.startswith(("/dev/std", "/dev/fd/"))
