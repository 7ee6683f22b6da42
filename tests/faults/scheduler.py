"""Threads, locks and time for the runtime, in an order that a seed decides.

Each thread is a greenlet, so only one runs at a time. Time passes only when all of them wait.
"""

import math
import sys
import threading
import time
from functools import partial
from types import SimpleNamespace

from greenlet import getcurrent, greenlet

EPOCH = 1_704_070_790
"""Ten seconds before 01:00 on 2024-01-01, so that every run seals a segment."""
_SIMULATED = ("tidegate.runtime", "tidegate.storage", "tidegate.connectors.sending")
_MOST_SWITCHES = 200_000
_PREEMPTED = 0.03


class Killed(BaseException):
    """The process is gone. Whatever its threads do as they unwind has no effect."""


class Task(greenlet):
    def __init__(self, scheduler, work, *, inside):
        """`inside` says that it is a thread of Tidegate's process."""
        super().__init__(work, scheduler.hub)
        self.inside, self.killed = inside, False
        self.condition, self.deadline = bool, scheduler.now
        scheduler.tasks.append(self)


class Scheduler:
    def __init__(self, chance):
        self.chance, self.hub, self.tasks = chance, getcurrent(), []
        self.now = self.skew = 0.0
        """The true seconds since the start, and how wrong the machine's clock is."""
        self.switches = 0

    @property
    def wall(self):
        """The machine's clock, in microseconds."""
        return EPOCH * 10**6 + round((self.now + self.skew) * 1e6)

    @property
    def is_inside(self):
        return getattr(getcurrent(), "inside", False)

    def spawn(self, work, *arguments, inside=False):
        return Task(self, partial(work, *arguments), inside=inside)

    def run(self, story):
        main = self.spawn(story)
        try:
            while not main.dead:
                self._switch()
        finally:
            self.kill(self.tasks)

    def wait(self, condition=bool, seconds=None):
        task = getcurrent()
        if task.killed:
            raise Killed
        if not condition():
            task.condition = condition
            # Even the shortest wait takes time, or a loop that spins would stop the world.
            task.deadline = math.inf if seconds is None else self.now + max(seconds, 1e-3)
            self.hub.switch()
        return condition()

    def sleep(self, seconds):
        self.wait(bool, seconds)

    def kill(self, tasks):
        doomed = list(tasks)
        for task in doomed:
            task.killed, task.parent = True, getcurrent()
        for task in doomed:
            try:
                task.throw(Killed)
            except Killed:
                continue

    def install(self, monkeypatch):
        """Stand in for `time` and `threading` in the runtime's modules, all imported by now."""
        parts = {
            "Thread": partial(_Thread, self),
            "Lock": partial(_Lock, self),
            "RLock": partial(_Lock, self),
            "Condition": partial(_Condition, self),
        }
        stand_ins = {id(getattr(threading, name)): part for name, part in parts.items()}
        stand_ins[id(threading)] = SimpleNamespace(**vars(threading) | parts)
        stand_ins[id(time)] = SimpleNamespace(
            monotonic=lambda: self.now + 1000,
            process_time=lambda: self.now / 5,
            time=lambda: self.wall / 1e6,
            time_ns=lambda: self.wall * 1000,
            sleep=self.sleep,
        )
        for module in [each for name, each in sys.modules.items() if name.startswith(_SIMULATED)]:
            for name, value in list(vars(module).items()):
                if id(value) in stand_ins:
                    monkeypatch.setattr(module, name, stand_ins[id(value)])
        monkeypatch.setattr(
            threading.Event, "wait", lambda event, timeout=None: self.wait(event.is_set, timeout)
        )

    def _switch(self):
        self.switches += 1
        assert self.switches < _MOST_SWITCHES, "the run spins"
        self.tasks = [task for task in self.tasks if not task.dead]
        if ready := [t for t in self.tasks if t.deadline <= self.now or t.condition()]:
            self.chance.choice(ready).switch()
        else:
            self.now = min(task.deadline for task in self.tasks)
            assert self.now < math.inf, "all threads wait for each other"


class _Thread:
    def __init__(self, scheduler, *, target, args=(), name="", daemon=False):
        self._scheduler, self._work, self.name = scheduler, partial(target, *args), name
        self._task = None

    def start(self):
        self._scheduler.wait(lambda: True)
        self._task = self._scheduler.spawn(self._work, inside=True)

    def is_alive(self):
        return self._task is not None and not self._task.dead

    def join(self, timeout=None):
        self._scheduler.wait(lambda: self._task.dead, timeout)


class _Lock:
    """A thread may lose its turn just before it takes one."""

    def __init__(self, scheduler):
        self._scheduler, self.owner, self.depth = scheduler, None, 0

    def acquire(self):
        scheduler, task = self._scheduler, getcurrent()
        if task.killed:
            return True
        if self.owner is not task:
            if task.inside and scheduler.chance.random() < _PREEMPTED:
                scheduler.sleep(scheduler.chance.uniform(0, 0.005))
            scheduler.wait(lambda: self.owner is None)
        self.owner, self.depth = task, self.depth + 1
        return True

    def release(self, *_):
        self.depth -= 1
        if not self.depth:
            self.owner = None

    __enter__, __exit__ = acquire, release


class _Condition:
    def __init__(self, scheduler, lock=None):
        self._scheduler, self._lock, self._asleep = scheduler, lock or _Lock(scheduler), []

    def __enter__(self):
        self._lock.acquire()

    def __exit__(self, *_):
        self._lock.release()

    def wait(self, timeout=None):
        lock, depth, task = self._lock, self._lock.depth, getcurrent()
        lock.owner, lock.depth = None, 0
        self._asleep.append(task)
        if not (woken := self._scheduler.wait(lambda: task not in self._asleep, timeout)):
            self._asleep.remove(task)
        lock.acquire()
        lock.depth = depth
        return woken

    def wait_for(self, predicate, timeout=None):
        end = math.inf if timeout is None else self._scheduler.now + timeout
        while not (result := predicate()) and self._scheduler.now < end:
            self.wait(end - self._scheduler.now)
        return result

    def notify(self, n=1):
        del self._asleep[:n]

    def notify_all(self):
        self._asleep.clear()
