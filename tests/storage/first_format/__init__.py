"""A plant whose state folder was saved in the first format, and the messages that it was given."""

import threading
from contextlib import closing
from pathlib import Path

from tests.commands import at
from tests.live import fake
from tidegate.storage.controls import Controls, Hold
from tidegate.storage.folder import StateFolder

SAVED = Path(__file__).with_name("project")
STATE = "state"
CHECKPOINTED, JOURNALLED, LAST = 7, 9, 12
"""Readings come in turns, 5 minutes apart. The folder's checkpoint and journal end at these."""
DAMP_WHEN_SAVED = 70
_VALUES = {
    "m0": [11, 20, 95, 96, 30, 35, 97, 98, 99, 94, 40, 60],
    "m1": [60, 21, 22, 93, 92, 23, 24, 25, 91, 92, 26, 70],
    "m2": [55, 56, 12, 13, 14, 15, 16, 17, 18, 93, 19, 80],
}


class Plant:
    def __init__(self, folder, topics, *, is_away=False):
        """While it `is_away`, no output takes anything, and the service is slow to rate 97."""
        self.folder, self.topics, self.pages, self._is_away = folder, topics, [], is_away
        self.polls = []
        for name in (folder / "tidegate.toml").read_text().split('"'):
            if name.startswith("fake://out/"):
                topics[name.removeprefix("fake://")].is_down = is_away

    def running(self):
        services = {"iRater": self._rate, "Probe": {"celsius": self._celsius, "damp": self._damp}}
        bound = {"actions": {"Pager": self._page}, "services": services}
        return fake.Running(self.folder, state=self.folder / STATE, **bound).until_listening()

    def hold(self):
        StateFolder.claim(self.folder / STATE).close()
        with closing(Controls(self.folder / STATE)) as controls:
            controls.hold(Hold("Fan/m2", 0, reason="repairs"))

    def publish(self, start, end):
        for turn in range(start, end):
            for number, (machine, values) in enumerate(_VALUES.items()):
                seconds, hall = 300 * turn + 10 * number + 30, f"hall {number % 2}"
                row = {"ts": at(seconds), "machine": machine, "value": values[turn]}
                self._give(["readings", "meters"], row | {"id": machine, "hall": hall})
                if turn % 3 == 0:
                    row = {"ts": at(seconds - 5), "machine": machine, "most": 80 + turn}
                    self._give(["limits", "owners"], row)

    def move_on(self):
        """Close every window. The inputs' long delay keeps silence from releasing any more."""
        row = {"ts": at(3 * 3600 + 300), "machine": "last", "id": "last", "value": 0, "most": 0}
        self._give(["readings", "meters", "limits", "owners"], row | {"hall": "hall 0"})

    def has_all(self):
        return all(each.acknowledged == len(each.payloads) for each in self.topics.values())

    def _give(self, topics, row):
        for topic in topics:
            self.topics[topic].publish(row)

    def _page(self, id, text):
        if self._is_away:
            raise ConnectionError("the pager is away")
        self.pages.append((id, text))

    def _celsius(self, service):
        return 20 + int(service[-1])

    def _damp(self, service):
        self.polls.append(service)
        return DAMP_WHEN_SAVED if self._is_away else 0

    def _rate(self, value):
        if self._is_away and value == 97:
            threading.Event().wait()
        return 100 - value
