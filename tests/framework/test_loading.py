"""Which of a project's files run, and what they can import."""

import sys
import threading

import pytest

import tidegate as tg
from tests.commands import Shell
from tests.framework.projects import LOADS, LOADS_CODE, METER, implementation, project, run
from tidegate.functions.python.printing import printing_aside
from tidegate.project.python.files import PythonFiles

SCALED = LOADS_CODE.replace("return sum(values)", "import scale; return scale.BY * sum(values)")


def test_scripts_and_tests_are_not_run(shell):
    project(shell, LOADS, LOADS_CODE)
    stop = "from generated import *\nraise SystemExit('it was run')\n"
    shell.write("script.py", f"{stop}from abc import ABC\nclass AbstractThing(ABC): ...")
    shell.write("test_loads.py", stop + LOADS_CODE)
    shell.write("tests/fakes.py", stop + LOADS_CODE)
    shell.write("notes.py", "not Python at all")
    assert run(shell, "Loads").column("watts") == [0, 12, 0, 8]


def test_a_file_runs_once_however_it_is_reached(shell):
    twice = "from tidegate import function\n@function\ndef twice(x: int) -> int: return 2 * x\n"
    project(shell, LOADS, f"print('running')\n{twice}{LOADS_CODE}")
    shell.write("more.py", "import components\nfrom tidegate import function\n")
    shell.write("q.sql", "CREATE STREAM doubled AS SELECT twice(watts) AS w FROM Loads;")
    done = run(shell, "doubled")
    assert (done.column("w"), done.err.count("running")) == ([0, 24, 0, 16], 1)


def test_two_projects_keep_their_own_modules(tmp_path, capfd, shell):
    apps = {}
    for factor in (1, 10):
        own = Shell(tmp_path / str(factor), capfd)
        project(own, LOADS, SCALED)
        own.write("scale.py", f"BY = {factor}")
        apps[factor] = tg.load(own.folder, Meter=own.folder / "meters.jsonl")
    for factor, app in apps.items():
        assert app.run("Loads")["Loads"]["watts"].to_list() == [0, 12 * factor, 0, 8 * factor]
    assert not {"scale", "generated", "components"} & sys.modules.keys()


def test_packages_folders_and_relative_imports(shell):
    shell.write("pkg/__init__.py", "from .deep.leaf import N\nfrom . import json as own\n")
    shell.write("pkg/json.py", "import json\nTEXT = json.dumps(1)\n")
    shell.write("pkg/deep/leaf.py", "from ...top import N\n")
    shell.write("top.py", "N = 7\n")
    shell.write("json/data.txt", "a folder of data does not hide a module")
    shell.write("sub/near.py", "N = 1\n")
    shell.write(
        "sub/main.py", "import near, pkg.deep.leaf\ndef f(): return near.N, pkg.N, pkg.own.TEXT"
    )
    files = PythonFiles([], [shell.folder])
    assert files.function("sub.main:f", shell.folder)() == (1, 7, "1")
    assert files.function("json:dumps", shell.folder)(2) == "2"


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("lihgts:on", "did you mean `lights`"),
        ("lights:switch_of", "did you mean `switch_off`"),
        ("lights", "write module:function"),
        ("../lights:switch_off", "write module:function"),
        ("broken:f", "broken.py:1:1: .* No module named 'absent_'"),
    ],
)
def test_a_function_that_cannot_be_found(shell, reference, words):
    shell.write("lights.py", "def switch_off(): ...")
    shell.write("broken.py", "import absent_")
    with pytest.raises(tg.TidegateError, match=f"(?s){words}"):
        PythonFiles([shell.folder / "lights.py"], [shell.folder]).function(reference, shell.folder)


def test_only_the_users_thread_prints_aside(capsys):
    with printing_aside():
        print("aside")
        other = threading.Thread(target=print, args=["result"])
        other.start()
        other.join()
    print("after")
    assert capsys.readouterr() == ("result\nafter\n", "aside\n")


def test_what_users_print_stays_out_of_the_results(shell):
    code = LOADS_CODE.replace("yield", "print('m'); yield")
    code = code.replace("return [", "import sys; sys.stdout.write('o'); return [")
    loud = "from tidegate import function\n@function\ndef loud(x: int) -> int: print(x); return x\n"
    project(shell, LOADS, loud + code)
    shell.write("q.sql", "CREATE STREAM said AS SELECT loud(watts) AS w FROM Loads;")
    assert run(shell, "said").column("w") == [0, 12, 0, 8]


OTHER = "context Other as Integer { when provided watts from Meter always publish; }"
OTHER_CODE = "\nK = 2\nclass Other(AbstractOther):\n    def on_watts(self, w): return K\n"
NAMING = "BASE = 0\ndef total(v): return sum(v, BASE)\n" + SCALED.replace("sum(", "total(")


@pytest.mark.parametrize(
    ("file", "old", "new", "changes"),
    [
        ("components.py", "yield key, value", "yield key, -value", True),
        ("components.py", "BASE = 0", "BASE = 1", True),
        ("scale.py", "BY = 1", "BY = 2", True),
        ("app.tide", "<1 min>", "<2 min>", True),
        ("app.tide", "by room", "by upper(room)", True),
        ("components.py", "yield key, value", "yield (key,  value)  # The same.", False),
        ("components.py", "K = 2", "K = 3", False),
        ("components.py", "return K", "return -K", False),
        ("app.tide", "Other as Integer", "Other as Float", False),
        ("app.tide", METER, f"// A comment.\n{METER}structure New {{ n as Integer; }}", False),
    ],
)
def test_identity_covers_a_components_own_source_and_design(shell, file, old, new, changes):
    project(shell, LOADS + OTHER, NAMING + OTHER_CODE)
    shell.write("scale.py", "BY = 1")
    before = implementation(shell, "Loads").identity
    assert old in shell.read(file)
    shell.write(file, shell.read(file).replace(old, new))
    shell("generate", ".")
    assert (implementation(shell, "Loads").identity != before) == changes
