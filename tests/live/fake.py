"""A broker in this process, behind the scheme `fake://`, and a run that a test steps by hand."""

import json
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

from tidegate.connectors import InputSettings, OutputSettings, registry
from tidegate.connectors.live import LiveConnector, UnavailableError
from tidegate.connectors.messages import Messages
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.launch import Launch
from tidegate.runtime.outputs import output_to


class Topic:
    """A log with offsets. A source goes on from the journal's cursor, as on Kafka."""

    def __init__(self):
        self.payloads, self.sent, self.acknowledged, self.inlet = [], 0, 0, None
        self.received, self.is_down = [], False

    def publish(self, *rows):
        self.payloads += (
            row if isinstance(row, bytes) else json.dumps(row).encode() for row in rows
        )
        self.pump()

    def pump(self, most=4096):
        while self.inlet and self.sent < len(self.payloads) and self.inlet.has_room():
            first, self.sent = self.sent, min(self.sent + most, len(self.payloads))
            offsets = range(first, self.sent)
            messages = Messages(
                self.payloads[first : self.sent], None, offsets, cursor=str(self.sent)
            )
            self.inlet.put(messages, partial(setattr, self, "acknowledged", self.sent))

    def start(self, inlet, resume):
        self.inlet, self.sent = inlet, int(resume.cursors.get("", 0))
        inlet.connected()
        self.pump()

    def send(self, parcel):
        if self.is_down:
            raise UnavailableError("the fake broker is down")
        self.received += zip(parcel.ids, map(json.loads, parcel.payloads), strict=True)

    def close(self):
        self.inlet = None

    @property
    def rows(self):
        """Those received, without the repeats that a crash may cause."""
        return list(dict(self.received).values())


def install(monkeypatch, topics=None):
    topics = topics or defaultdict(Topic)
    connector = LiveConnector(
        InputSettings,
        lambda settings, site: topics[settings.url.removeprefix("fake://")],
        output_settings=OutputSettings,
        open_sink=lambda settings, schema, site: topics[settings.url.removeprefix("fake://")],
    )
    point = SimpleNamespace(load=lambda: SimpleNamespace(CONNECTOR=connector))

    class Installed(dict):
        names = frozenset({"fake"})

    monkeypatch.setattr(registry, "_installed", lambda: Installed(fake=point))
    return topics


class Running:
    def __init__(self, folder, **options):
        options = replace(Options(state=folder / ".tidegate"), **options)
        self.run = Launch(Project.load([folder], options)).run(
            lambda program: [output_to(each, program.zone) for each in program.destinations]
        )
        self._steps = self.run.steps()

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            next(self._steps)
        return self

    def until_listening(self):
        return self.until(lambda: self.run.health().running)

    def stop(self):
        self.run.stop()
        for _ in self._steps:
            pass
        return self.run.report

    def crash(self):
        """End with no last round and no checkpoint."""
        try:
            self._steps.throw(Crash)
        except Crash:
            return

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._steps.close()


class Crash(BaseException):
    pass
