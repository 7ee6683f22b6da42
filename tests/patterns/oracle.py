"""A slow and obvious matcher, which tries one way after another in the order of preference."""

from dataclasses import dataclass
from itertools import permutations

from tidegate.plan.patterns import forms

NAMES = "ABCD"


@dataclass(frozen=True)
class Row:
    ts: int
    k: str
    id: int
    v: int | None


@dataclass(frozen=True)
class View:
    """A partition, and the labels of the rows that a match has taken from `start` on."""

    rows: list
    start: int
    labels: tuple
    number: int

    @property
    def at(self):
        return self.start + len(self.labels) - 1

    @property
    def v(self):
        return self.near(0)

    def near(self, shift, place=None):
        place = (self.at if place is None else place) + shift
        return self.rows[place].v if 0 <= place < len(self.rows) else None

    def places(self, names=NAMES):
        return [self.start + n for n, label in enumerate(self.labels) if label in names]

    def values(self, names=NAMES):
        return [self.rows[p].v for p in self.places(names) if self.rows[p].v is not None]

    def last(self, names=NAMES, offset=0, shift=0):
        places = self.places(names)
        return self.near(shift, places[-1 - offset]) if offset < len(places) else None

    def first(self, names=NAMES, offset=0):
        places = self.places(names)
        return self.rows[places[offset]].v if offset < len(places) else None

    def taking(self, name):
        return View(self.rows, self.start, (*self.labels, name), self.number)


@dataclass(frozen=True)
class Rules:
    pattern: object
    conditions: dict
    skip: str = "PAST LAST ROW"
    within: int | None = None
    absent: str | None = None

    def ways(self, pattern, view, hidden=()):
        """Yield each way to go on, and the rows that it excludes."""
        match pattern:
            case forms.Variable(label, excluded):
                taken = view.taking(NAMES[label])
                if taken.at < len(view.rows) and self.meets(taken):
                    yield taken, (*hidden, taken.at) if excluded else hidden
            case forms.Anchor(at_start):
                if view.at + 1 == (0 if at_start else len(view.rows)):
                    yield view, hidden
            case forms.Concatenation(()):
                yield view, hidden
            case forms.Concatenation((first, *rest)):
                for after in self.ways(first, view, hidden):
                    yield from self.ways(forms.Concatenation(tuple(rest)), *after)
            case forms.Alternation(parts):
                for part in parts:
                    yield from self.ways(part, view, hidden)
            case forms.Permutation(parts):
                for order in permutations(parts):
                    yield from self.ways(forms.Concatenation(order), view, hidden)
            case forms.Repetition():
                yield from self.rounds(pattern, 0, view, hidden)

    def rounds(self, pattern, done, view, hidden):
        optional = done >= pattern.least
        if optional and not pattern.greedy:
            yield view, hidden
        if done != pattern.most:
            for after in self.ways(pattern.body, view, hidden):
                if optional and after[0].at == view.at:
                    yield after
                else:
                    yield from self.rounds(pattern, done + 1, *after)
        if optional and pattern.greedy:
            yield view, hidden

    def meets(self, view):
        return self.in_time(view, view.at) and self.conditions.get(view.labels[-1], bool)(view)

    def in_time(self, view, place):
        return self.within is None or view.rows[place].ts - view.rows[view.start].ts <= self.within

    def stays_away(self, view):
        for place in range(view.at + 1, len(view.rows)):
            gap = ("-",) * (place - view.at - 1)
            if self.meets(
                View(view.rows, view.start, (*view.labels, *gap, self.absent), view.number)
            ):
                return False
        return True

    def matches(self, rows):
        """Yield each match, its excluded rows, and whether it can be skipped from."""
        start, number = 0, 1
        while start < len(rows):
            ways = self.ways(self.pattern, View(rows, start, (), number))
            found = next((w for w in ways if not self.absent or self.stays_away(w[0])), None)
            resume = start + 1
            if found:
                resume = self.resume(found[0])
                yield *found, resume > start
                number += 1
            start = max(resume, start + 1)

    def resume(self, view):
        if self.skip == "TO NEXT ROW" or not view.labels:
            return view.start + 1
        if self.skip == "PAST LAST ROW":
            return view.at + 1
        _, end, name = self.skip.split()
        return (view.places(name) or [-1])[0 if end == "FIRST" else -1]
