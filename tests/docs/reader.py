"""Does what a page says, from top to bottom, in one folder. README.md has the rules."""

import configparser
import re
import shlex
import subprocess
import time
import tomllib
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from itertools import takewhile
from pathlib import Path

import pytest

from tests.commands import COMMAND
from tests.docs.elsewhere import CHECKS, parsed
from tests.docs.terminal import PATIENCE, Job, Screen, pattern_of, steady
from tests.servers.process import until
from tidegate.cli.commands import app

_DERIVED = re.compile(r"CREATE (?:STREAM|VIEW) (\w+) AS")
_A_MOMENT = ["--speed", "max", "--for", "2 min"]
_AN_AFTERNOON = ["--speed", "max", "--start", "2024-01-08 12:00", "--for", "200 min"]


def commands_in(text, prompt=""):
    """Yield each command, with the lines that are shown after it."""
    lines = text.replace("\\\n", "").splitlines(keepends=True)
    while lines:
        command = lines.pop(0).removeprefix(prompt)
        while not _is_whole(command):
            command += lines.pop(0)
        shown = list(takewhile(lambda line: not line.startswith(prompt), lines))
        del lines[: len(shown)]
        if command := re.sub(r"(^|\s+)# [^\n]*\n$", "", command).strip():
            yield command, "".join(shown)


def _is_whole(command):
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return False
    return True


class Reader:
    def __init__(self, addresses, scratch, monkeypatch):
        self._addresses, self._screen, self._monkeypatch = addresses, scratch, monkeypatch
        self._names, self._jobs, self._printed = {"__name__": __name__}, {}, ""
        self.unused = []
        """The files that have been saved since anything ran."""

    def follow(self, block):
        kind, _, subject = block.marker.partition(": ")
        if kind == "file":
            self._save(Path(subject), block.text)
        elif kind == "output of":
            self._jobs[self._job(subject)].wait_for(block.text)
        elif kind == "output":
            assert pattern_of(block.text).search(steady(self._printed)), self._printed
        elif kind == "background":
            self._console(block.text, "$ " * (block.language == "console"), stays=True)
        else:
            run = getattr(self, f"_try_{block.language}", None)
            assert run, "nothing runs this block: see tests/docs/README.md"
            run(block.text)
            self.unused.clear()

    def close(self):
        stopped = [(job.stop(), job.printed) for job in self._jobs.values()]
        assert not [printed for status, printed in stopped if status]

    def _save(self, path, text):
        """A folder that a page saves into is a project of its own."""
        path.parent.mkdir(parents=True, exist_ok=True)
        if len(path.parts) == 2:
            path.with_name("tidegate.toml").touch()
        path.write_text(text)
        self.unused.append(path)

    @contextmanager
    def _for_now(self, name, text):
        path = Path(name)
        before = path.read_text() if path.exists() else None
        path.write_text(text)
        yield
        path.unlink() if before is None else path.write_text(before)

    def _try_sql(self, text):
        named = [f"--output={name}=out/{name}.jsonl" for name in _DERIVED.findall(text)]
        is_printing = re.search(r"(\A|;\s*)SELECT", text)
        with self._for_now("snippet.sql", text):
            for outputs in [named] if not is_printing else [[], named] if named else [[]]:
                self.command(shlex.join(["tidegate", "run", ".", *outputs]))
                assert not re.search(r": 0 rows(?! read)", self._printed), self._printed

    def _try_tide(self, text):
        with self._for_now("snippet.tide", text):
            self.command("tidegate simulate . --instances 2 --output alarms=-")

    def _try_toml(self, text):
        with self._for_now("tidegate.toml", text):
            for options in [
                "",
                *(f"--profile {x}" for x in tomllib.loads(text).get("profiles", ())),
            ]:
                self.command(f"tidegate check . {options}")

    def _try_ini(self, text):
        unit = configparser.ConfigParser(interpolation=None)
        unit.read_string(text)
        parsed(shlex.split(unit["Service"]["ExecStart"]))

    def _try_python(self, text):
        known = set(self._names)
        with self._printing(is_terminal=False, interrupts=False):
            exec(self._addresses.moved(text), self._names)
            for name in self._names.keys() - known:
                if name.startswith("test_"):
                    self._names[name]()

    def _try_sh(self, text):
        if re.match(r"\w+\(\) \{", text):
            self._in_bash(self._addresses.moved(text))
        else:
            self._console(text, prompt="")

    def _try_console(self, text):
        self._console(text, prompt="$ ")

    def _console(self, text, prompt, stays=False):
        for command, shown in commands_in(text, prompt):
            if stays or command.endswith("&") or command.startswith("tidegate serve"):
                self._start(command, shown, stays or command.endswith("&"))
            elif shown:
                self._compare(command, shown)
            else:
                self.command(command)
        self.unused.clear()

    def _compare(self, command, shown):
        """A run in the background may not have come so far yet."""

        def agrees():
            self.command(command, is_terminal=True, may_fail="error[" in shown or self._jobs)
            return pattern_of(shown).fullmatch(steady(self._printed)) or time.sleep(0.2)

        def explain():
            return f"The page shows:\n{shown}\n`{command}` printed:\n{self._printed}"

        until(agrees, timeout=PATIENCE if self._jobs else 0, explain=explain)

    def command(self, text, is_terminal=False, may_fail=False):
        if self._checked_elsewhere(text):
            return
        text = self._addresses.moved(text)
        program, *arguments = shlex.split(text)
        if program == "cd":
            self._monkeypatch.chdir(*arguments)
        elif program == "export":
            for assignment in arguments:
                self._monkeypatch.setenv(*assignment.split("=", 1))
        elif text.startswith("kill -INT %"):
            job = self._jobs.pop(self._job(arguments[1][1:]))
            assert job.stop() == 0, job.printed
            self._printed = job.printed
        elif program == "tidegate" and not {">", "|", "||"} & set(arguments):
            status = self._in_process(arguments, is_terminal)
            assert may_fail or not status, self._printed
        else:
            self._in_bash(text)

    def _checked_elsewhere(self, text):
        checks = [check for pattern, check in CHECKS.items() if re.match(pattern, text)]
        for check in checks:
            check(self, shlex.split(text))
        return bool(checks)

    def _in_process(self, arguments, is_terminal):
        self._move_files(arguments)
        if arguments[0] == "simulate":
            arguments += _AN_AFTERNOON if "--state" in arguments else _A_MOMENT
        interrupts = arguments[0] == "run"
        with self._printing(is_terminal, interrupts), pytest.raises(SystemExit) as ended:
            app(arguments, prog_name="tidegate")
        return ended.value.code

    def _move_files(self, arguments):
        if arguments[0] in ("run", "serve"):
            self._addresses.move_files(Path(arguments[1]))

    @contextmanager
    def _printing(self, is_terminal, interrupts):
        screen = Screen(self._screen, is_terminal=is_terminal, interrupts=interrupts)
        with screen, redirect_stdout(screen), redirect_stderr(screen):
            yield
        self._printed = self._screen.read_bytes().decode()

    def _in_bash(self, script):
        done = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        self._printed = done.stdout
        assert done.returncode == 0, done.stdout

    def _start(self, command, shown, stays):
        """Return when it is ready."""
        if self._checked_elsewhere(command):
            return
        program, *arguments = shlex.split(self._addresses.moved(command.removesuffix("&")))
        is_server = arguments[0] == "serve"
        if is_server:
            arguments += ["--port", str(self._addresses.port_for("8433"))]
        self._move_files(arguments)
        job = Job([*COMMAND, *arguments] if program == "tidegate" else [program, *arguments])
        self._jobs[command] = job
        if program == "mosquitto_sub":
            until(lambda: arguments[arguments.index("-t") + 1] in self._addresses.broker.log())
        else:
            job.wait_for("The workbench is at ..." if is_server else "...: connected")
        job.wait_for(self._addresses.moved(shown))
        if not stays:
            assert self._jobs.pop(command).stop() == 0, job.printed

    def _job(self, start):
        (command,) = (each for each in self._jobs if each.startswith(start))
        return command
