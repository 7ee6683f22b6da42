"""A small plant whose commands are made by hand, and a broker that can be taken away."""

import json
from dataclasses import replace

import polars as pl

from tidegate.connectors import mqtt
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.plan.polars_types import polars_schema
from tidegate.plan.requests import ADDRESSED_SCHEMA
from tidegate.plan.windows import SECOND
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.clock import VirtualClock, WallClock
from tidegate.runtime.dispatch import Dispatch
from tidegate.runtime.outputs import output_to
from tidegate.runtime.released import Released

START = 1_704_067_200 * SECOND

DESIGN = """
stream Reading { ts : Timestamp  machine : String  value : Float }
action Switch { On(level as Integer); Off(); Say(text as String); }
device Light {
  attribute room as String;
  source state as String;
  source level as Integer;
  action Switch;
}
alarm Hot {
  from Reading as r
  per r.machine
  when r.value > 90
  execute Light[id = r.machine].On(3)
  execute Light[id = r.machine].Say(r.machine)
  on clear execute Light[id = r.machine].Off()
}
"""


class Broker:
    """Stands in for MQTT's sink."""

    def __init__(self, monkeypatch):
        self.parcels, self.messages, self.away, self.refuses = [], [], False, None
        self.while_sending = lambda: None
        monkeypatch.setattr(mqtt, "CONNECTOR", replace(mqtt.CONNECTOR, open_sink=self._open))

    def _open(self, settings, schema, site):
        topics, broker = settings.route.bound(schema, "the topic"), self

        class Sink:
            def send(self, parcel):
                if broker.away:
                    raise UnavailableError("the broker is away")
                broker.parcels.append(parcel)
                sent = list(
                    zip(topics(parcel.rows), map(bytes.decode, parcel.payloads), strict=True)
                )
                refused = {
                    i: "not authorised" for i, m in enumerate(sent) if m[0] == broker.refuses
                }
                broker.messages += (m for i, m in enumerate(sent) if i not in refused)
                broker.while_sending()
                if refused:
                    raise RefusedError(refused)

            def close(self):
                pass

        return Sink()


class Plant:
    """Drives a Dispatch as a live run does, with a list for a journal."""

    def __init__(self, folder, settings, *, threads=False, actions=None, design=DESIGN, **options):
        (folder / "plant.tide").write_text(design)
        (folder / "tidegate.toml").write_text(settings)
        self.state = folder / "state"
        self.state.mkdir(exist_ok=True)
        self.project = Project.load([folder], Options(actions=actions or {}))
        self.program = self.project.compile()
        self.clock = WallClock() if threads else VirtualClock(START)
        self._options = {"threads": threads, "folder": self.state, "identity": "plant", **options}
        self.rounds, self.journal, self._causes = [], [], 0
        self.dispatch = None
        self.restart()

    def restart(self):
        """Stop without a word, and replay every round."""
        self.close()
        outputs = [output_to(d, "UTC") for d in self.program.destinations if not d.printed]
        self.dispatch = Dispatch(
            self.program, outputs, clock=self.clock, secrets=self.project.secrets, **self._options
        )
        for round_ in self.rounds:
            self.dispatch.take(*round_)
        self.dispatch.start()

    def close(self):
        if self.dispatch:
            self.dispatch.close()

    def release(self, journalled=None, **parts):
        self.rounds.append((Released(len(self.rounds) + 1, self.clock.now(), **parts), journalled))
        self.dispatch.take(*self.rounds[-1])

    def command(self, *commands, **columns):
        """Each is (instance, method), or (instance, method, arguments)."""
        rows = []
        for instance, method, *arguments in commands:
            self._causes += 1
            given = arguments[0] if arguments else {"level": 3} if method == "On" else {}
            rows.append(
                {
                    "time": self.clock.now(),
                    "rule": "Hot",
                    "kind": "raise",
                    "device": "Light",
                    "action": method,
                    "args": json.dumps(given, separators=(",", ":")),
                    "cause": str(self._causes),
                    "instance": instance,
                    "attributes": '{"room":"hall"}',
                }
                | columns
            )
        self.release(requests=pl.DataFrame(rows, polars_schema(ADDRESSED_SCHEMA)))

    def report(self, *rows):
        schema = polars_schema(self.program.catalog.stream("Light").schema)
        self.release(witnessed={"Light": pl.DataFrame(list(rows), schema)})

    def wait(self, seconds):
        end = self.clock.now() + int(seconds * SECOND)
        while (due := self.dispatch.next_due) is not None and due <= end:
            self.clock.move_to(due)
            self.record()
        self.clock.move_to(end)

    def record(self):
        if (rows := self.dispatch.changes()) is not None:
            self.journal += rows.to_dicts()
            self.release(rows)
        return self.journal

    def histories(self):
        """Return the statuses of each action, in the order in which the actions were made."""
        statuses = {}
        for row in self.record():
            statuses.setdefault(row["id"], []).append(row["status"])
        return [" ".join(each) for each in statuses.values()]

    def reasons(self):
        return [row["reason"] for row in self.record() if row["reason"]]
