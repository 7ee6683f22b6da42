"""One seed's run of a project: its traffic, its faults, and a supervisor that starts it again."""

import random
import traceback
from collections import Counter
from contextlib import closing, contextmanager
from functools import partial

import pytest

from tests.faults.outside import Outside
from tests.faults.scheduler import Scheduler
from tests.faults.volume import Volume
from tests.live import fake
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.live import commit
from tidegate.runtime.live.embedded import EmbeddedLiveRun
from tidegate.runtime.outputs import output_to
from tidegate.storage import journal
from tidegate.storage.controls import EVERYTHING, Controls, Hold
from tidegate.storage.disk import DiskError

MACHINES, BURSTS = 4, 10
_QUIET = 14
"""The seconds in which the last window closes and the last retry is made."""
_STEPS = (1.5, -1.5, 20, -20, 600, -600, 7200, 3 * 86_400)


class World:
    def __init__(self, folder, traffic, seed=None):
        """With no `seed`, nothing goes wrong."""
        self.folder, self.state = folder, folder / "data" / "state"
        self._traffic, self.chance = random.Random(traffic), random.Random(seed or 0)
        count = 0 if seed is None else self.chance.randint(2, 6)
        self._harms = [random.Random(self.chance.random()) for _ in range(count)]
        """Each has its own chance, so that a seed keeps its faults when the product changes."""
        self.scheduler = Scheduler(self.chance)
        self.volume, self.outside = Volume(folder / "data", self.scheduler), Outside(self.scheduler)
        self.faults, self.story, self.errors, self.report = Counter(), [], [], None
        self.stops, self.crashes = [], []
        """When all actions were stopped, as pairs of instants, and when the process died."""
        self._run = self._main = None
        self._is_stopping, self._down_until, self._frozen = False, 0, 0

    def play(self):
        with pytest.MonkeyPatch.context() as patches, closing(self.volume):
            fake.install(patches, self.outside)
            self.scheduler.install(patches)
            self.volume.install(patches)
            patches.setattr(commit, "CHECKPOINT_SECONDS", self.chance.choice([1.5, 4, 30]))
            patches.setattr(journal, "_SEGMENT_ROUNDS", self.chance.choice([15, 1000, 1000]))
            self.scheduler.run(self._tell)
        return self

    def _tell(self):
        scheduler = self.scheduler
        supervisor = scheduler.spawn(self._supervise)
        tasks = [
            scheduler.spawn(self._send),
            *(scheduler.spawn(self._harm, x) for x in self._harms),
        ]
        scheduler.wait(lambda: all(task.dead for task in tasks))
        self.volume.failing.clear()
        scheduler.wait(lambda: self.errors or (self._is_running() and not self._is_stopping), 900)
        scheduler.sleep(_QUIET + self._frozen)
        scheduler.kill([supervisor])
        self._stop()
        assert scheduler.wait(lambda: self._main.dead, 60), "the run does not stop"

    def _send(self):
        """Machines run hot for a few readings at a time, and all end cool."""
        chance, publish, hot = self._traffic, self.outside.publish, set()
        for burst in range(BURSTS):
            self.scheduler.sleep(chance.uniform(0.5, 1.5))
            for number in range(MACHINES):
                machine, is_last = f"m{number}", burst == BURSTS - 1
                hot ^= {machine} if chance.random() < 0.35 else set()
                value = chance.randint(*((91, 99) if machine in hot and not is_last else (10, 79)))
                if is_last or chance.random() < 0.85:
                    row = {"id": machine, "machine": machine, "value": value, "hall": number % 2}
                    publish("readings", row)
                if burst == 0 or chance.random() < 0.2:
                    publish("log", {"machine": machine, "most": chance.randint(50, 95)})
            if burst % 4 == 1:
                publish("readings", b"garbled %d" % burst)

    def _supervise(self):
        while not self.errors:
            self._is_stopping, self._run = False, None
            self._main = self.scheduler.spawn(self._process, inside=True)
            self.scheduler.wait(lambda: self._main.dead)
            self.scheduler.kill(task for task in self.scheduler.tasks if task.inside)
            self.scheduler.sleep(self.chance.uniform(0.1, 2))
            self.scheduler.sleep(self._down_until - self.scheduler.now)

    def _process(self):
        bound = {
            "design": {"actions": {"Pager": self.outside.call}},
            "patterns": {"services": {"iRater": self.outside.rating}},
        }
        has_begun = False
        try:
            options = Options(state=self.state, **bound.get(self.folder.name, {}))
            project = Project.load([self.folder], options)
            self._run = run = EmbeddedLiveRun(project, project.compile(), _outputs)
            for _ in run.steps():
                has_begun = has_begun or run.health().running
            self.report = run.report
        except Exception as error:
            # A run that cannot write may refuse to start, or give up when it is told to stop.
            if not isinstance(error, DiskError) or (has_begun and not self._is_stopping):
                self.errors.append(traceback.format_exc())

    def _is_running(self):
        return not self._main.dead and self._run is not None and self._run.health().running

    def _harm(self, chance):
        """Strike at some write or delivery, since that is where a fault does most harm."""
        kinds = {
            "power cuts": partial(self._crash, power=True),
            "kills": partial(self._crash, power=False),
            "stops": lambda _: self._stop(),
            "disk errors": self._fail_once,
            "full disks": self._fill_disk,
            "broker outages": partial(self._trouble, name="away"),
            "outages of outputs": partial(self._trouble, name="outputs away"),
            "slow outputs": partial(self._trouble, name="slow"),
            "failing outputs": partial(self._trouble, name="flaky"),
            "clock steps, each undone later": self._step_clock,
            "stop-all orders": self._stop_all,
        }
        (kind,) = chance.choices(list(kinds), [5, 3, 1, 3, 2, 2, 1, 1, 1, 2, 1])
        self.scheduler.sleep(chance.uniform(0, BURSTS + 4))
        self._await(chance.choice(self._moments), chance.randint(1, 2))
        self._await(self._steps, chance.choice([0, 0, chance.randint(1, 25)]))
        self._note(kind)
        kinds[kind](chance)

    @property
    def _moments(self):
        """Each counts something that happens."""
        volume, outside = self.volume, self.outside
        return [
            self._steps,
            outside.acknowledged.total,
            lambda: outside.steps,
            lambda: volume.changes["sync"],
            lambda: volume.changes["rename"],
        ]

    def _steps(self):
        return self.volume.changes.total() + self.outside.steps

    def _await(self, counted, count):
        end = counted() + count
        self.scheduler.wait(lambda: counted() >= end, 4)

    def _note(self, kind):
        self.faults[kind] += 1
        self.story.append(f"{self.scheduler.now:.3f} s: {kind}")

    def _crash(self, chance, *, power):
        self.crashes.append(self.scheduler.now)
        inside = [task for task in self.scheduler.tasks if task.inside]
        self.volume.crash(partial(self.scheduler.kill, inside), power=power)
        if chance.random() < 0.1:
            self._down_until = self.scheduler.now + 600
        elif chance.random() < 0.3:
            self._await(self._steps, chance.randint(1, 60))
            self._note("power cuts in a recovery")
            self._crash(chance, power=True)

    def _stop(self):
        if self._run:
            self._is_stopping = True
            self._run.stop()

    def _fail_once(self, chance):
        self.volume.failing.add(chance.choice(["write", "sync", "commit"]))
        self.scheduler.wait(lambda: not self.volume.failing, 10)

    def _fill_disk(self, chance):
        with self._for_a_while(chance):
            self.volume.is_full = True
        self.volume.is_full = False

    def _trouble(self, chance, *, name):
        with self._for_a_while(chance):
            self.outside.troubles[name] += 1
            self.outside.connection += name == "away"
        self.outside.troubles[name] -= 1

    def _step_clock(self, chance):
        step = chance.choice(_STEPS)
        self.story[-1] += f" ({step:+} s)"
        began = self.scheduler.now
        with self._for_a_while(chance):
            self.scheduler.skew += step
            self.outside.clock_stepped = self.scheduler.now
            self._frozen += abs(step) if abs(step) < 60 else 0
        # A watermark never passes the clock, so it stood still, and silence must make that up.
        self._frozen += self.scheduler.now - began if step <= -60 else 0
        self.scheduler.skew -= step
        self.outside.clock_stepped = self.scheduler.now

    def _stop_all(self, chance):
        if self.scheduler.wait(self._is_running, 5) and not any(len(s) < 2 for s in self.stops):
            with self._for_a_while(chance), closing(Controls(self.state)) as controls:
                self.stops.append(span := [self.scheduler.now])
                controls.hold(Hold(EVERYTHING, self.scheduler.wall))
            with closing(Controls(self.state)) as controls:
                controls.release(EVERYTHING)
            span.append(self.scheduler.now)

    @contextmanager
    def _for_a_while(self, chance):
        yield
        self.scheduler.sleep(chance.choice([0.01, 0.5, 2, 7]))
        self.story.append(f"{self.scheduler.now:.3f} s: over")


def _outputs(program):
    return [output_to(each, program.zone) for each in program.destinations]
