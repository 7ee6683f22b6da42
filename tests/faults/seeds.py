"""A seed chooses a project, its traffic and its faults."""

import logging
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.faults.promises import BREACHES, Outcome
from tests.faults.world import World

PROJECTS = ("design", "windows", "design", "patterns")
_SEEDS_A_TRAFFIC = 120

logging.getLogger("tidegate").addHandler(logging.NullHandler())


@dataclass
class Played:
    seed: int
    project: str
    story: list[str]
    counts: Counter
    breaches: list[tuple[str, str]]


def play(seed):
    name, traffic = PROJECTS[seed % len(PROJECTS)], seed // _SEEDS_A_TRAFFIC
    calm = _calm(name, traffic)
    world = World(Path(_scratch().name, name), traffic, seed)
    try:
        world.play()
        failures = [(BREACHES[0], error) for error in world.errors]
        breaches = failures or list(Outcome(world).breaches(calm))
    except Exception:
        breaches = [(BREACHES[0], traceback.format_exc())]
    counts = {f"faults: {kind}": count for kind, count in world.faults.items()}
    harm = world.volume.harm + world.outside.harm
    counts |= {f"effects: {kind}": count for kind, count in harm.items()}
    counts["messages acknowledged"] = world.outside.acknowledged.total()
    story = [*world.story, f"it ended after {world.scheduler.switches} switches of thread"]
    return Played(seed, name, story, Counter(counts), breaches)


@cache
def _calm(name, traffic):
    world = World(Path(_scratch().name, name), traffic).play()
    assert not world.errors, world.errors[0]
    calm = Outcome(world)
    assert not (breaches := list(calm.breaches(calm))), breaches
    assert len(calm.files) >= 2
    assert all([calm.received, *calm.files.values()])
    return calm


@cache
def _scratch():
    folder = tempfile.TemporaryDirectory(prefix="tidegate-faults-")
    shutil.copytree(Path(__file__).with_name("projects"), folder.name, dirs_exist_ok=True)
    generate = [sys.executable, "-m", "tidegate", "generate", Path(folder.name, "design")]
    subprocess.run(generate, check=True, capture_output=True)
    return folder
