"""Saves the state folder afresh. Once a release has written this format, never run it again."""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.live import fake
from tests.storage.first_format import CHECKPOINTED, JOURNALLED, SAVED, STATE, Plant
from tests.storage.journals import START
from tidegate.runtime import clock
from tidegate.server.running.versions import Versions
from tidegate.server.tokens import Tokens

with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patches:
    shutil.rmtree(SAVED / STATE, ignore_errors=True)
    (SAVED / "actions.jsonl").unlink(missing_ok=True)
    folder = shutil.copytree(SAVED, Path(scratch, "plant"))
    subprocess.run([sys.executable, "-m", "tidegate", "generate", folder], check=True)
    behind = time.time_ns() - START * 1000 - 3590 * 10**9  # Just before the hourly poll.
    patches.setattr(clock, "time", SimpleNamespace(time_ns=lambda: time.time_ns() - behind))
    plant = Plant(folder, fake.install(patches), is_away=True)
    plant.hold()
    plant.publish(0, CHECKPOINTED)
    running = plant.running().until(lambda: plant.has_all() and len(plant.polls) == 2)
    replied = time.monotonic() + 1
    running.until(lambda: time.monotonic() > replied).stop()
    plant.publish(CHECKPOINTED, JOURNALLED)
    plant.running().until(plant.has_all).crash()
    (server := folder / STATE / "server").mkdir()
    Tokens("", server / "tokens.json").issue("gateway", ["readings"])
    Versions(server).add({"a.sql": "SELECT 1"}, "the first deploy")
    for path in (folder / STATE).glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("VACUUM")  # Free pages name files by their paths on this machine.
    # Its own .gitignore would hide the folder from git.
    shutil.copytree(
        folder / STATE, SAVED / STATE, ignore=shutil.ignore_patterns(".gitignore", "lock")
    )
    shutil.copy(folder / "actions.jsonl", SAVED)
