"""SoCQ's cameras, which note every call."""

from collections import Counter
from threading import Lock

from tests.designs.papers import paper

TEMPERATURES = "CREATE STREAM Temperatures (ts TIMESTAMP, Temperature DOUBLE, Area STRING);"
METERS = """
CREATE SERVICE INTERFACE iMeter {
  read(n BIGINT) : (value BIGINT)
  twice(n BIGINT) : (value BIGINT)
  odd(n BIGINT) : (value BOOLEAN)
}
CREATE STREAM asks (
  ts TIMESTAMP, meter SERVICE, n BIGINT,
  Reading BIGINT VIRTUAL, Doubled BIGINT VIRTUAL, IsOdd BOOLEAN VIRTUAL
) USING BINDING PATTERNS {
  iMeter(meter).read(n) : (Reading),
  iMeter(meter).twice(Reading) : (Doubled),
  iMeter(meter).odd(n) : (IsOdd)
}
"""


def _listing(start, end):
    text = paper("socq.txt")
    first = text.index(start)
    return text[first : text.index(end, first)]


def figures_3_and_4():
    starts = "CREATE SERVICE INTERFACE", "CREATE FINITE EXTENDED"
    return "".join(_listing(start, "```") for start in starts) + TEMPERATURES


def figure_5a():
    return _listing("SELECT\tArea, AVG", "(a) Stream")


def figure_5b():
    return _listing("SELECT\tArea, Optimum", "(b) Stream")


class Noting:
    def __init__(self):
        self.calls, self._lock = [], Lock()

    def note(self, *call):
        with self._lock:
            self.calls.append(call)

    @property
    def counts(self):
        return Counter(method for method, *_ in self.calls)


class Cameras(Noting):
    """The quickest for area A is Camera0, for B Camera1, and so on."""

    def check_photo(self, service, target):
        self.note("checkPhoto", service, target)
        return True, abs(int(service.removeprefix("Camera")) - (ord(target) - ord("A")))

    def take_photo(self, service, target):
        self.note("takePhoto", service, target)
        return f"{target} by {service}".encode()


class Meters(Noting):
    def read(self, service, n):
        self.note("read", service, n)
        return n + 100

    def twice(self, service, n):
        self.note("twice", service, n)
        return 2 * n

    def odd(self, service, n):
        self.note("odd", service, n)
        return n % 2 == 1
