"""Edits of the Python behind contexts and functions."""

from contextlib import closing

from tests.deploy.bench import Bench, messages

DESIGN = """
    device Probe { source v as Integer; }
    context Total as Integer { when provided v from Probe always publish; }
    context Peak as Integer { when periodic v from Probe <10 s> always publish; }
"""
SQL = "SELECT ts, SUM(scaled(v)) OVER (ORDER BY ts) AS total FROM Probe;"
SETTINGS = """
    [inputs.Probe]
    url = "fake://probes"
    [outputs.Total]
    url = "fake://totals"
    [outputs.Peak]
    url = "fake://peaks"
"""
CODE = """
import tidegate as tg
from generated import AbstractPeak, AbstractTotal

@tg.function
def scaled(v: int) -> int:
    return v * 10

class Total(AbstractTotal):
    total: int = 0

    def on_v(self, reading):
        self.total += reading.value * 1
        return self.total

class Peak(AbstractPeak):
    peak: int = 0

    def on_periodic_v(self, readings):
        self.peak = max([self.peak, *(each.value for each in readings)])
        return self.peak
"""


def test_only_the_code_that_changed_is_rebuilt(shell, topics, caplog):
    caplog.set_level("INFO", "tidegate")
    shell.write("a.tide", DESIGN)
    assert shell("generate", ".").status == 0
    (shell.folder / "components.py").unlink()
    code, second = CODE, 0
    with closing(Bench(shell.folder)) as bench:
        for old, new, rebuilt in [
            ("", "", []),
            ("value * 1", "value * 2", ["rebuilt from history: Total"]),
            ("v * 10", "v * 100", ["rebuilt from history: result"]),
            ("class Peak", "# The highest so far.\nclass Peak", []),
        ]:
            caplog.clear()
            bench.deploy(py=(code := code.replace(old, new)), sql=SQL, toml=SETTINGS)
            assert [line for line in caplog.messages if "rebuilt" in line] == rebuilt
            for second in range(second + 7, second + 30, 7):  # noqa: B020
                bench.at(second, messages("Probe", {"ts": second, "id": "a", "v": second % 11}))
            assert bench.given == bench.expected
            assert len(bench.given) == 3
            bench.checkpoint()
