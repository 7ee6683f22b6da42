"""A class that does not fit its design is refused by `check` and by mypy, at its own line."""

import re
import subprocess
import sys

import pytest

from tests.commands import ROOT
from tests.framework.designs import AWKWARD, EVERY_FORM
from tests.framework.projects import IMPORTS, LOADS, LOADS_CODE, place, project, run

TYPED = "@final" + LOADS_CODE.replace("    def ", "    @override\n    def ")
EXTRA = "\n    @override\n    def on_required(self) -> None: ...\n"
MISFITS = {
    "missing": (
        TYPED[: TYPED.index("    @override\n    def on_")],
        "class Loads",
        "no method `on_",
    ),
    "extra": (TYPED + EXTRA, "def on_required", "never calls `on_required`"),
    "renamed": (
        TYPED.replace("on_periodic_watts", "on_watts"),
        "def on_watts",
        "`on_periodic_watts`?",
    ),
    "more": (
        TYPED.replace("int]) -> list", "int], n: int) -> list"),
        "def on_",
        "takes watts_by_room, n",
    ),
    "parameter": (
        TYPED.replace("dict[str, int]", "dict[str, bool]"),
        "def on_",
        "not `dict[str, bool]`",
    ),
    "result": (TYPED.replace("-> int:", "-> float:"), "def reduce", "must return `int | None`"),
    "pairs": (TYPED.replace("tuple[str, int]", "tuple[str, float]"), "def map", "must return"),
    "optional": (TYPED.replace("list[Load]:", "list[Load] | None:"), "def on_", "must return"),
    "not_static": (
        TYPED.replace(
            "@staticmethod\n    @override\n    def map(", "@override\n    def map(self, "
        ),
        "def map",
        "must be static",
    ),
}


@pytest.mark.parametrize("name", MISFITS)
def test_check_refuses_a_misfit_before_anything_runs(shell, name):
    code, line, words = MISFITS[name]
    project(shell, LOADS, code)
    for done in (shell("check", "."), run(shell, "Loads")):
        assert (done.status, done.out) == (2, "")
        assert place(shell, line) in done.err
        assert words in done.err


def test_mypy_refuses_the_same_and_accepts_what_is_generated(shell):
    """One run of mypy for all, since it reads the types of Polars each time."""
    project(shell, LOADS, TYPED)
    for name, (code, _, _) in MISFITS.items():
        shell.write(f"{name}.py", IMPORTS + code)
    for folder, files in (("forms", EVERY_FORM), ("awkward", AWKWARD)):
        for name, text in files.items():
            shell.write(f"{folder}/{name}", text)
        assert shell("generate", folder).status == 0
    for path in (ROOT / "examples" / "parking").glob("*.py"):
        shell.write(f"parking/{path.name}", path.read_text())
    shell.write(
        "forms/undeclared.py",
        "from generated import LampSwitchSelection\n"
        "def dim(lamps: LampSwitchSelection) -> None:\n"
        "    lamps.where(floor='GROUND').on()\n"
        "    lamps.dim(0.5, [])\n",
    )
    for path in shell.folder.glob("*/*.py"):
        path.write_text(path.read_text().replace("from generated ", "from .generated "))
        (path.parent / "__init__.py").touch()
    cache = f"--cache-dir={ROOT / '.mypy_cache' / 'users'}"
    mypy = [sys.executable, "-m", "mypy", "--strict", "--config-file=", cache, "."]
    done = subprocess.run(mypy, cwd=shell.folder, capture_output=True, text=True)
    errors = set(re.findall(r"^(\S+\.py:\d+:) error", done.stdout, re.MULTILINE))
    expected = {place(shell, line, f"{name}.py") for name, (_, line, _) in MISFITS.items()}
    assert errors >= expected | {"forms/undeclared.py:3:", "forms/undeclared.py:4:"}, done.stdout
    files = {error.partition(".py")[0] for error in errors}
    assert files == {*MISFITS, "forms/undeclared"}, done.stdout


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("dict[str, int]", "Mapping[str, float]"),
        ("list[int]) -> int", "Sequence[int]) -> int | None"),
        ("Iterator[tuple[str, int]]", "'Iterator[tuple[str, bool]]'"),
        ("watts_by_room", "loads"),
        (": dict[str, int]) -> list[Load]", ")"),
        ("return sum(values)", "return Loads.map_sum(values)\n    def map_sum(v): return sum(v)"),
    ],
)
def test_what_fits_need_not_be_spelt_as_generated(shell, old, new):
    project(shell, LOADS, LOADS_CODE.replace(old, new))
    assert run(shell, "Loads").column("watts") == [0, 12, 0, 8]


def test_all_the_mistakes_of_a_class_come_in_one_go(shell):
    code = LOADS_CODE.replace("values: list[int]", "values: str").replace("def map", "def mop")
    project(shell, LOADS, code + "    def __init__(self, size):\n        self.size = size\n")
    codes = re.findall(r"error\[(.*?)\]", shell("check", ".").err)
    assert codes == ["missing-method", "wrong-method", "wrong-method", "unsaved-state"]


def test_swapped_parameters_are_refused(shell):
    project(shell, LOADS, LOADS_CODE.replace("key: str, value: int", "value, key"))
    assert "`value` stands where `map` is given `key`" in shell("check", ".").err


@pytest.mark.parametrize("parent", ["AbstractLoads", "Loads"])
def test_two_classes_for_one_component(shell, parent):
    project(shell, LOADS, LOADS_CODE)
    other = LOADS_CODE.replace("Loads(AbstractLoads)", f"Other({parent})")
    shell.write("other.py", f"from components import *\n{other}")
    done = shell("check", ".")
    assert done.err.startswith(place(shell, "class Other", "other.py"))
    assert f"the other is at {place(shell, 'class Loads')}" in done.err


def test_a_class_may_be_finished_in_another_file(shell):
    start, _, end = LOADS_CODE.rpartition("    def on_")
    project(shell, LOADS, start)
    shell.write("whole.py", f"from components import *\nclass Whole(Loads):\n    def on_{end}")
    assert run(shell, "Loads").column("watts") == [0, 12, 0, 8]


def test_a_class_for_a_component_that_the_design_has_lost(shell):
    project(shell, LOADS, "from generated import AbstractLoads" + LOADS_CODE)
    shell.write("app.tide", LOADS.replace("Loads", "Load2"))
    shell("generate", ".")
    done = shell("check", ".")
    assert done.err.startswith(place(shell, "import AbstractLoads"))
    assert "did you mean `AbstractLoad2`?" in done.err


def test_a_module_that_was_never_generated(shell):
    project(shell, LOADS, LOADS_CODE)
    (shell.folder / "generated.py").unlink()
    done = shell("check", ".")
    assert done.err.startswith(place(shell, "from generated"))
    assert "run `tidegate generate`" in done.err


def test_a_context_in_both_sql_and_python(shell):
    project(shell, LOADS, "from generated import AbstractLoads" + LOADS_CODE)
    shell.write("loads.sql", "CREATE STREAM Loads AS SELECT ts, room, watts FROM Meter;")
    assert "both by a SQL stream and by a class in components.py" in shell("check", ".").err
