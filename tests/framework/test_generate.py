"""`tidegate generate`: what it writes, and what it leaves alone."""

import ast
import keyword
import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.framework.designs import AWKWARD, EVERY_FORM
from tests.framework.projects import LOADS, LOADS_CODE, project, run
from tidegate.export.python_text import docstring, literal
from tidegate.framework.names import Names, pascal, prose, snake, upper

TOTAL = "context Total as Integer { when provided Loads always publish; }"


def test_the_starter_fits_its_design_and_says_what_is_unfinished(shell):
    shell.write("app.tide", LOADS)
    shell.write("meters.jsonl", [{"ts": 1700000000, "id": "m1", "room": "hall", "watts": 5}])
    assert shell("generate", ".").out.splitlines() == [
        "Wrote generated.py",
        "Wrote components.py, for you to finish: Loads",
    ]
    assert shell("check", ".").status == 0
    assert "`Loads.map` raised NotImplementedError" in run(shell, "Loads").err


def test_generating_again_changes_no_file_of_the_users(shell):
    project(shell, LOADS, LOADS_CODE)
    written = shell.read("components.py")
    assert shell("generate", ".").out == "generated.py is up to date\n"
    shell.write("app.tide", LOADS + TOTAL)
    assert "components2.py, for you to finish: Total\n" in shell("generate", "app.tide").out
    assert shell.read("components.py") == written
    assert "AbstractLoads" not in shell.read("components2.py")
    assert shell("check", ".").status == 0


def test_a_file_that_it_did_not_write_is_not_replaced(shell):
    shell.write("app.tide", LOADS)
    shell.write("generated.py", "mine = 1\n")
    done = shell("generate", ".")
    assert (done.status, shell.read("generated.py")) == (2, "mine = 1\n")
    assert "did not write it" in done.err
    assert not (shell.folder / "components.py").exists()


def test_the_module_may_be_renamed(shell):
    project(shell, LOADS, LOADS_CODE)
    (shell.folder / "generated.py").rename(shell.folder / "house.py")
    shell.write("components.py", shell.read("components.py").replace("generated", "house"))
    assert shell("generate", ".").out == "house.py is up to date\n"
    assert run(shell, "Loads").column("watts") == [0, 12, 0, 8]


def test_a_changed_design_makes_the_module_stale_and_its_layout_does_not(shell):
    project(shell, LOADS + TOTAL, LOADS_CODE)
    shell.write("app.tide", f"// Reordered.\n{TOTAL}\n{LOADS.replace('1 min', '5 min')}\n\n")
    assert shell("check", ".").status == 0
    shell.write("app.tide", LOADS.replace("watts as Integer; }\n\n", "watts as Float; }\n") + TOTAL)
    for done in (shell("check", "."), run(shell, "Loads")):
        assert (done.status, done.out) == (2, "")
        assert "error[stale-module]" in done.err
        assert "run `tidegate generate` on the project again" in done.err


def test_code_that_cannot_be_imported_does_not_stop_it(shell):
    project(shell, LOADS, f"{LOADS_CODE}\nfrom tidegate import function\nfrom generated import New")
    shell.write("app.tide", LOADS + "structure New { n as Integer; }")
    assert "the generated module has no `New`" in shell("check", ".").err
    assert shell("generate", ".").status == 0
    assert shell("check", ".").status == 0


def test_a_design_may_call_the_projects_functions(shell):
    shell.write("app.tide", LOADS.replace("by room", "by wing(room)"))
    code = "import tidegate as tg\n@tg.function\ndef wing(room: str) -> str:\n    return room[0]\n"
    shell.write("functions.py", f"import generated\n{code}")
    assert "a file that does not import that module" in shell("generate", ".").err
    shell.write("functions.py", code)
    assert shell("generate", ".").status == 0
    assert "watts_by_key: dict[str, int]" in shell.read("generated.py")


def test_a_project_with_no_design_has_nothing_to_generate(shell):
    shell.write("q.sql", "CREATE TABLE t (a INT) WITH (url = 't.csv');")
    assert "error[nothing-to-generate]" in shell("generate", ".").err


def test_what_it_writes_passes_ruff_and_check(shell):
    for folder, files in (("forms", EVERY_FORM), ("awkward", AWKWARD)):
        for name, text in files.items():
            shell.write(f"{folder}/{name}", text)
        for command in ("generate", "check"):
            done = shell(command, folder)
            assert done.status == 0, done.err
        rules = "--select=E4,E7,E9,F,W,I,B,UP,SIM,C4,RUF,RET,PIE,N"
        for arguments in (
            ["check", rules],
            ["format", "--diff"],
            ["format", "--diff", "--line-length=120"],
        ):
            ruff = [sys.executable, "-m", "ruff", *arguments, "--isolated", "--no-cache"]
            done = subprocess.run(ruff, cwd=shell.folder / folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=12) | st.sampled_from([*keyword.kwlist, "a_b", "aB", "ﬁ", "fi"])))
def test_any_text_becomes_a_name_of_its_own_or_stays_text(texts):
    for spell, scope in (
        (snake, Names.of_values()),
        (upper, Names.of_values()),
        (pascal, Names.of_classes()),
    ):
        names = [scope.take(spell(text)) for text in texts]
        assert [ast.parse(name, mode="eval").body.id for name in names] == names
        assert len(set(names)) == len(names)
    for text in texts:
        assert ast.literal_eval(literal(text)) == text
        assert isinstance(ast.literal_eval("\n".join(docstring(f"Of {prose(text)}.", 0))), str)
