"""Runs a program with values among its arguments, for an action or a service. No shell is used."""

from __future__ import annotations

import os
import re
import selectors
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, Field

from tidegate.diagnostics import Mistakes, mistake
from tidegate.formats.templates import TextTemplate, placeholders
from tidegate.plan.types import Schema, is_numeric

if TYPE_CHECKING:
    import polars as pl

_INTERPRETER = re.compile(r"(ba|da|z|k|fi|a|c|tc)?sh|python[\d.]*|perl|ruby|node|php|pwsh|su")
_TAKES_CODE = re.compile(r"-[a-z]*[ce][a-z]*|-r|--eval|--command|-Command")
_SHOWN_BYTES = 400


def _not_a_shell_string(program: object) -> object:
    if isinstance(program, str):
        raise ValueError('no shell reads it, so list its arguments: ["fanctl", "start", "{id}"]')
    return program


Arguments = Annotated[list[str], Field(min_length=1), BeforeValidator(_not_a_shell_string)]


class RunFailedError(Exception):
    """Its text starts with the program's name."""


class TryAgainError(RunFailedError):
    """It exited with status 75."""


class OverranError(RunFailedError):
    """It was ended, with its children."""


def check_command(words: Sequence[str], base: Path) -> None:
    """Refuse a program that is absent, or that a value could choose or add code to."""
    command = words[0]
    if placeholders(command):
        message = "a value from a message cannot choose the program to run"
        raise mistake("bad-program", message, hint="name one program, and pass it the value")
    if shutil.which(base.absolute() / command if "/" in command else command) is None:
        hint = "give each argument as an item of its own" if " " in command else None
        if (base / command).is_file():
            hint = f"make it executable, and name it as ./{command.removeprefix('./')}"
        raise mistake("bad-program", f"there is no program `{command}` to run", hint=hint)
    interprets = False
    for before, argument in pairwise(words):
        interprets |= bool(_INTERPRETER.fullmatch(Path(before).name))
        if interprets and _TAKES_CODE.fullmatch(before) and placeholders(argument):
            raise mistake(
                "bad-program",
                f"a value inside the text after {before} would be run as code",
                hint="""pass it after the code: ["sh", "-c", 'echo "$1"', "sh", "{id}"]""",
            )


class Runner:
    def __init__(self, words: Sequence[str], schema: Schema, zone: str, base: Path) -> None:
        """`schema` has the values that `{name}`s in the arguments stand for."""
        self._name, self._base = words[0], base
        self._arguments: list[tuple[TextTemplate, bool]] = []
        mistakes, options_ended = Mistakes(), False
        for text in words[1:]:
            with mistakes.gathered():
                template = TextTemplate(text, schema, zone)
                is_number = template.lone is not None and is_numeric(template.lone.field.type)
                is_safe = options_ended or is_number or text.startswith("-")
                self._arguments.append((template, bool(placeholders(text)) and not is_safe))
            options_ended |= text == "--"
        mistakes.raise_any()

    def run(
        self,
        row: pl.DataFrame,
        payload: bytes,
        variables: Mapping[str, str],
        timeout: float,
        most_output: int = 0,
    ) -> bytes:
        """`payload` is its standard input. Return its output, if any bytes of it are wanted."""
        words = self._words(row)
        try:
            with TemporaryFile() as given, TemporaryFile() as errors:
                given.write(payload + b"\n")
                given.seek(0)
                with subprocess.Popen(
                    words,
                    cwd=self._base,
                    env=os.environ | variables,
                    stdin=given,
                    stdout=subprocess.PIPE if most_output else subprocess.DEVNULL,
                    stderr=errors,
                    start_new_session=True,
                ) as process:
                    output = self._await(process, timeout, most_output)
                self._judge(process.returncode, errors)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise RunFailedError(f"{self._name} could not be run: {cause}") from None
        return output

    def _words(self, row: pl.DataFrame) -> list[str]:
        words = [self._name]
        for template, may_be_option in self._arguments:
            words.append(word := template.render(row).item())
            if may_be_option and word.startswith("-"):
                why = f"`{word[:40]}` would be taken for an option"
                raise RunFailedError(f"{self._name} was not run: {why}")
        return words

    def _await(self, process: subprocess.Popen[bytes], timeout: float, most: int) -> bytes:
        deadline = time.monotonic() + timeout
        output = _read(process.stdout, deadline, most) if process.stdout else b""
        if output is not None and len(output) <= most:
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline - time.monotonic(), 0))
                return output
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        if output and len(output) > most:
            raise RunFailedError(f"{self._name} wrote more than the limit of {most >> 20} MiB")
        raise OverranError(f"{self._name} was ended after {timeout:g} s")

    def _judge(self, status: int, errors: IO[bytes]) -> None:
        errors.seek(max(0, errors.seek(0, os.SEEK_END) - _SHOWN_BYTES))
        last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        complaint = last and f": {last}"
        if status == os.EX_TEMPFAIL:
            raise TryAgainError(f"{self._name} asked to be tried again{complaint}")
        if status:
            how = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            raise RunFailedError(f"{self._name} {how}{complaint}")


def _read(pipe: IO[bytes], deadline: float, most: int) -> bytes | None:
    """Stop at the end, or soon after `most` bytes. Return None if the deadline comes first."""
    output = bytearray()
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while (left := deadline - time.monotonic()) > 0 and selector.select(left):
            output += (part := os.read(pipe.fileno(), 1 << 16))
            if not part or len(output) > most:
                return bytes(output)
    return None
