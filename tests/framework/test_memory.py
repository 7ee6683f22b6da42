"""What a class remembers comes back as it was, or the user is told."""

import json
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum, Flag
from typing import Literal, NamedTuple, NewType, TypedDict
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typing_extensions import TypeAliasType

import tidegate as tg
from tests.framework.projects import METER, implementation, place, project, run
from tidegate.framework.codecs import UnfitError, codec_for
from tidegate.plan.behaviour import Activations

COUNT = f"{METER}context Count as String {{ when provided watts from Meter always publish; }}"


class Colour(Enum):
    RED = (1, 2)


class Trouble(Flag):
    HOT = 1
    WET = 2


class Point(NamedTuple):
    x: float
    colour: Colour


class Entry(TypedDict):
    seen: set[int]


@dataclass(frozen=True)
class Tree:
    size: int
    branches: "tuple[Tree, ...]"


def restored(hint, value):
    codec = codec_for(hint)
    return codec.load(json.loads(json.dumps(codec.dump(value))))


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (dict[tuple[str, int], list[float]], {("a", 1): [0, float("nan"), float("inf"), -0.0]}),
        (Mapping[int, Sequence[bytes]], OrderedDict({2: (b"\xff",), 1: []})),
        (dict[str, deque[int]], defaultdict(deque, a=deque([1], maxlen=2))),
        (Counter[str], Counter("aab")),
        (list[int | str | date | None], [1, "1", date(2024, 1, 1), None]),
        (datetime, datetime(2024, 10, 27, 1, 30, fold=1, tzinfo=ZoneInfo("Europe/London"))),
        (tuple[datetime, timedelta], (datetime(2024, 1, 1, tzinfo=UTC), timedelta(0, 1, 1))),
        (frozenset[Point], frozenset([Point(1.5, Colour.RED)])),
        (list[Trouble], [Trouble.HOT, Trouble.HOT | Trouble.WET, Trouble(0)]),
        (list[Entry], [{"seen": {1}}]),
        (TypeAliasType("Ids", list[NewType("Id", int)]), [1]),
        (Tree, Tree(1, (Tree(2, ()),))),
        (tuple[Literal["a", 1], Decimal], (1, Decimal("1.10"))),
    ],
)
def test_a_value_comes_back_as_it_was(hint, value):
    assert repr(restored(hint, value)) == repr(value)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.from_type(dict[tuple[str, int], list[datetime | bytes | float | None]]))
def test_any_value_of_a_hint_comes_back(value):
    hint = dict[tuple[str, int], list[datetime | bytes | float | None]]
    assert repr(restored(hint, value)) == repr(value)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (int, 1.5),
        (list[int], (1,)),
        (date, datetime(2024, 1, 1)),
        (dict[str, int], {1: 1}),
        (list[dict[str, int]], [defaultdict(lambda: 5)]),
        (Entry, {"seen": set(), "more": 1}),
        (tuple[int, int], (1, 2, 3)),
    ],
)
def test_a_value_that_would_not_is_refused(hint, value):
    with pytest.raises(UnfitError):
        codec_for(hint).dump(value)


def counting(declaration, body, decorator=""):
    return (
        f"import functools, threading\nfrom typing import *\nSEEN = {{}}\n{decorator}\n"
        f"class Count(AbstractCount):\n    {declaration}\n"
        f"    def on_watts(self, reading):\n        {body}\n"
    )


def react(behaviour, watts):
    row = {"ts": datetime(2024, 1, 1, tzinfo=UTC), "id": "m", "room": "r", "value": watts}
    return behaviour.react(Activations(0, [0], pl.DataFrame([row]))).published["value"][0]


KEEP = "self.seen[reading.id].append(reading.value); return str(list(self.seen['m']))"
RECENT = "defaultdict(lambda: deque(maxlen=2))"
HINT = "defaultdict[str, deque[int]]"


@pytest.mark.parametrize(
    "code",
    [
        counting(f"seen: {HINT} = {RECENT}", KEEP),
        counting(f"def __init__(self): self.seen: {HINT} = {RECENT}", KEEP),
        counting(f"seen: '{HINT}'\n    def __init__(self): self.seen = {RECENT}", KEEP),
        counting(f"seen: {HINT} = field(default_factory=lambda: {RECENT})", KEEP, "@dataclass"),
        counting(
            f"seen: {HINT} = {RECENT}\n    MOST: Final = 2\n    NAMES = {{}}\n"
            "    @functools.cached_property\n    def lock(self): return threading.Lock()",
            f"with self.lock: {KEEP}",
        ),
    ],
)
@pytest.mark.parametrize("before", [0, 1, 3])
def test_a_restored_instance_goes_on_as_if_it_had_never_stopped(shell, code, before):
    project(shell, COUNT, code)
    written = implementation(shell, "Count")
    behaviour, results = written.start("UTC"), []
    for watts in range(4):
        if watts == before:
            saved, behaviour = behaviour.save(), written.start("UTC")
            behaviour.load(saved)
        results.append(react(behaviour, watts))
    assert results == ["[0]", "[0, 1]", "[1, 2]", "[2, 3]"]
    assert react(written.start("UTC"), 9) == "[9]"


@pytest.mark.parametrize(
    ("declaration", "body", "line", "words"),
    [
        ("pass", "self.last = reading; return ''", "self.last", "`last` has no type hint"),
        ("n = 0", "self.n += 1; return ''", "self.n", "`n` has no type hint"),
        ("seen = []", "self.seen.append(1); return ''", "append", "`seen` has no type hint"),
        ("pass", "global n; n = 1", "global", "`n` is not the instance's"),
        ("N = 0", "Count.N += 1", "Count.N", "`Count.N` is not the instance's"),
        ("pass", "SEEN[1].append(2)", "append", "`SEEN` is not the instance's"),
        ("lock: threading.Thread", "return ''", "lock:", "no way to save `Thread`"),
        ("seen: dict = {}", "return ''", "seen:", "no way to save `dict`"),
        ("seen: list[Any] = []", "return ''", "seen:", "no way to save `Any`"),
        ("seen: 'Lost'", "return ''", "seen:", "name 'Lost' is not defined"),
        ("N: ClassVar[int] = 0", "self.N = 1; return ''", "self.N", "`N` has no type hint"),
    ],
)
def test_state_that_would_be_lost_is_a_mistake(shell, declaration, body, line, words):
    project(shell, COUNT, counting(declaration, body))
    done = shell("check", ".")
    assert done.err.startswith(place(shell, line))
    assert words in done.err


def test_an_attribute_that_only_a_run_shows_fails_the_run(shell):
    project(shell, COUNT, counting("pass", "setattr(self, 'last', 1); return ''"))
    done = run(shell, "Count")
    assert done.status == 1
    assert "set `self.last`, which has no type hint" in done.err


def test_state_that_belies_its_hint_is_not_saved(shell):
    project(shell, COUNT, counting("mean: int = 0", "self.mean = reading.value / 2; return ''"))
    behaviour = implementation(shell, "Count").start("UTC")
    react(behaviour, 3)
    with pytest.raises(tg.UserCodeError, match=r"`mean`: it holds 1\.5 where the hint has `int`"):
        behaviour.save()
