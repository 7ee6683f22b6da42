"""Commands as calls of a Python function, or as runs of a program. Each parcel is one command."""

import asyncio
import inspect
import json
import os
import signal
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from tempfile import TemporaryFile
from threading import Thread
from typing import Any

from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.connectors.messages import Parcel
from tidegate.formats.payloads import TextTemplate, placeholders
from tidegate.framework.failures import users_line
from tidegate.functions.python_printing import printing_aside
from tidegate.plan.types import JSON, Schema, is_numeric
from tidegate.project.action_binding import ActionBinding
from tidegate.project.action_checks import name_of

_SHOWN_BYTES = 400


class NoSink:
    """Takes everything, for a test in which each action is to succeed."""

    def send(self, parcel: Parcel) -> None:
        """Nothing leaves the process."""

    def close(self) -> None:
        """Nothing is open."""


class FunctionSink(NoSink):
    """A call cannot be ended, so one that overruns keeps its thread, and its target waits."""

    def __init__(
        self,
        function: Callable[..., Any],
        wanted: Mapping[str, str],
        schema: Schema,
        timeout: float,
        overrunning: dict[str, Thread],
    ) -> None:
        """`wanted` names the column of each parameter. A device's share `overrunning`."""
        self._function, self._wanted = function, wanted
        self._timeout, self._overrunning = timeout, overrunning
        self._parsed = [each for each, column in wanted.items() if schema.types[column] == JSON]

    def send(self, parcel: Parcel) -> None:
        command = parcel.rows.row(0, named=True)
        values = {parameter: command[column] for parameter, column in self._wanted.items()}
        for parameter in self._parsed:
            values[parameter] = json.loads(values[parameter] or "null")
        target, name = command["target"], name_of(self._function)
        if (earlier := self._overrunning.get(target)) and earlier.is_alive():
            raise UnavailableError(f"{earlier.name} has still not returned for {target}")
        errors: list[BaseException] = []
        call = Thread(target=self._call, args=(values, errors), name=name, daemon=True)
        call.start()
        call.join(self._timeout)
        if call.is_alive():
            self._overrunning[target] = call
            raise RefusedError({0: f"{name} did not return within {self._timeout:g} s"})
        for error in errors:
            if isinstance(error, ConnectionError | TimeoutError):
                raise UnavailableError(self._described(error))
            raise RefusedError({0: self._described(error)})

    def _call(self, values: Mapping[str, Any], errors: list[BaseException]) -> None:
        try:
            with printing_aside():
                if inspect.iscoroutine(result := self._function(**values)):
                    asyncio.run(result)
        except BaseException as error:
            errors.append(error)

    def _described(self, error: BaseException) -> str:
        line = users_line(error)
        place = f" ({line.source.name}:{line.line})" if line else ""
        return f"{name_of(self._function)} raised {type(error).__name__}: {error}{place}"


class ProgramSink(NoSink):
    """The payload is its standard input. It succeeds by exiting with status 0."""

    def __init__(self, binding: ActionBinding, schema: Schema, zone: str) -> None:
        self._binding, self._name = binding, binding.program[0]
        self._templates = [TextTemplate(each, schema, zone) for each in binding.program[1:]]
        self._may_be_option = []
        options_ended = False
        for text, template in zip(binding.program[1:], self._templates, strict=True):
            is_number = template.lone is not None and is_numeric(template.lone.field.type)
            is_safe = options_ended or is_number or text.startswith("-")
            self._may_be_option.append(bool(placeholders(text)) and not is_safe)
            options_ended |= text == "--"

    def send(self, parcel: Parcel) -> None:
        arguments = [template.render(parcel.rows).item() for template in self._templates]
        for argument, may_be_option in zip(arguments, self._may_be_option, strict=True):
            if may_be_option and argument.startswith("-"):
                raise self._refusal(f"was not run: `{argument[:40]}` would be taken for an option")
        status, complaint = self._run(arguments, parcel)
        if status == os.EX_TEMPFAIL:
            raise UnavailableError(f"{self._name} asked to be tried again{complaint}")
        if status:
            how = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
            raise self._refusal(how + complaint)

    def _run(self, arguments: list[str], parcel: Parcel) -> tuple[int, str]:
        """Return its status, and the last line of its standard error."""
        try:
            with TemporaryFile() as errors:
                with subprocess.Popen(
                    [self._name, *arguments],
                    cwd=self._binding.base,
                    env=os.environ | {"TIDEGATE_ACTION_ID": parcel.ids.item()},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=errors,
                    start_new_session=True,
                ) as process:
                    self._await(process, parcel.payloads[0] + b"\n")
                errors.seek(max(0, errors.seek(0, os.SEEK_END) - _SHOWN_BYTES))
                last = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise self._refusal(f"could not be run: {cause}") from None
        return process.returncode, last and f": {last}"

    def _await(self, process: "subprocess.Popen[bytes]", payload: bytes) -> None:
        try:
            process.communicate(payload, self._binding.timeout)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise self._refusal(f"was ended after {self._binding.timeout:g} s") from None

    def _refusal(self, what: str) -> RefusedError:
        return RefusedError({0: f"{self._name} {what}"})
