import os
import subprocess
import sys
import tomllib
import zipfile

from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from tests.commands import ROOT


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    (tmp_path / "r.csv").write_text("v\n1\n2\n")
    script = (
        "import importlib.metadata as m, tidegate; print(tidegate.__file__, flush=True); "
        "m.entry_points(group='console_scripts')['tidegate'].load()()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "sql", "SELECT SUM(v) AS s FROM r", "--input=r=r.csv"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    package = tmp_path / "site" / "tidegate" / "__init__.py"
    assert done.stdout.splitlines() == [str(package), '{"s":3}'], done.stderr


def test_the_lock_file_satisfies_every_requirement():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lock = (ROOT / "requirements.lock").read_text()
    pins = [line.split()[0].split("==") for line in lock.splitlines() if not line.startswith(" ")]
    for text in project["project"]["dependencies"] + project["dependency-groups"]["dev"]:
        wanted = Requirement(text)
        versions = [version for name, version in pins if name == wanted.name]
        assert versions, f"{text} is not locked: run `make lock`"
        assert all(version in wanted.specifier for version in versions)
    assert "://" not in lock
