"""Random rules with the lines for real sites, and a loop that plays them second by second."""

from dataclasses import dataclass, field
from random import Random

DESIGN = """
stream S { ts : Timestamp  n : Integer  k : String  g : Integer  a : Integer }
stream Door { ts : Timestamp  g : Integer  b : Integer }
stream Acks { ts : Timestamp  g : Integer  sure : Boolean }
action Notes { Note(n as Integer); Call(level as Integer); }
device Log { action Notes; }
"""
END = 100


def both(x, y):
    return False if False in (x, y) else None if None in (x, y) else True


def above(x, limit):
    return None if x is None else x > limit


OWN = {"s.a > 1": lambda a, b: above(a, 1), "s.a > 0": lambda a, b: above(a, 0)}
JOINT = {
    "s.a > 0 AND d.b > 0": lambda a, b: both(above(a, 0), above(b, 0)),
    "d.b > 1": lambda a, b: above(b, 1),
    "s.a > 1 AND d.b IS NULL": lambda a, b: both(above(a, 1), b is None),
}
ENDINGS = {"s.a < 1": lambda a, b: None if a is None else a < 1}


@dataclass
class Rule:
    """Lengths are in seconds, and `hours` are pairs of seconds since midnight."""

    kind: str
    latest: bool
    when: str
    max_age: int | None
    hours: list
    when_for: int = 0
    until: str | None = None
    until_for: int = 0
    min_on: int = 0
    min_off: int = 0
    repeat: int = 0
    after: tuple = ()
    acknowledged: bool = False
    cooldown: int = 0

    @classmethod
    def random(cls, pick):
        def length(*lengths):
            return pick.choice([0, 0, *lengths])

        kind, latest = pick.choice([*["alarm"] * 4, "policy", "silent"]), pick.random() < 0.5
        edges = sorted(pick.sample(range(0, END, 6), pick.choice([0, 2, 4, 6])))
        when = pick.choice(list(JOINT if latest else OWN))
        rule = cls(kind, latest, when, pick.choice([None, 3, 10]), edges)
        if kind == "policy":
            return rule
        rule.min_on, rule.min_off, rule.repeat = length(3, 6, 12), length(3, 6, 12), length(1, 3, 6)
        rule.after = pick.choice([(), (6,), (3, 9), (4, 4)])
        rule.acknowledged, rule.cooldown = pick.random() < 0.5, length(0, 12)
        rule.when_for = pick.choice([3, 6]) if kind == "silent" else length(1, 3, 5)
        if kind == "alarm" and pick.random() < 0.5:
            rule.until, rule.until_for = pick.choice(list(ENDINGS)), length(3, 15)
        return rule

    def text(self, name, pick):
        lines = ["from S as s", "per k", "execute Log.Note(s.n)"]
        if self.kind == "silent":
            lines.append(f"when silent {self.when_for} s")
        else:
            lines.append(f"when {self.when}" + f" for {self.when_for} s" * bool(self.when_for))
        clocks = [f"00:{second // 60:02}:{second % 60:02}" for second in self.hours]
        stretches = ", ".join(map("-".join, zip(clocks[::2], clocks[1::2], strict=True)))
        age = f" max age {self.max_age} s" if self.max_age else ""
        optional = {
            f"with latest Door as d on d.g = s.g{age}": self.latest,
            f"during Mon {stretches}": self.hours,
            f"until {self.until} for {self.until_for} s": self.until,
            f"min on {self.min_on} s": self.min_on,
            f"min off {self.min_off} s": self.min_off,
            f"repeat every {self.repeat} s": self.repeat,
            f"cooldown {self.cooldown} s": self.cooldown,
            "acknowledged by Acks as x on s.g = x.g AND x.sure": self.acknowledged,
            "on clear execute Log.Note(s.n)": self.kind != "policy",
        }
        lines += [line for line, wanted in optional.items() if wanted]
        lines += [f"after {each} s unacknowledged execute Log.Call({each})" for each in self.after]
        pick.shuffle(lines)
        return f"{'policy' if self.kind == 'policy' else 'alarm'} {name} {{ {' '.join(lines)} }}\n"

    def is_open(self, now):
        return not self.hours or sum(edge <= now for edge in self.hours) % 2 == 1


def random_case(seed):
    """Return a design, its rules, and rows in order of time. All streams start and end alike."""
    pick = Random(seed)
    rules = [Rule.random(pick) for _ in range(pick.randint(1, 4))]
    events, rate = [], pick.choice([0.1, 0.3, 0.7])
    for now in range(END + 1):
        is_end = now in (0, END)
        if is_end or pick.random() < rate / 2:
            row = {"g": pick.choice([1, 2, None]), "b": pick.choice([0, 1, 2, 2, None])}
            events.append(("Door", {"ts": now, **row}))
        while is_end or pick.random() < rate:
            row = {"n": len(events), "k": pick.choice("xxyz"), "g": pick.choice([1, 1, 1, 2, None])}
            events.append(("S", {"ts": now, **row, "a": pick.choice([0, 1, 2, 2, 2, None])}))
            is_end = False
        if now in (0, END) or pick.random() < 0.08:
            events.append(
                ("Acks", {"ts": now, "g": pick.choice([1, 2]), "sure": pick.random() < 0.8})
            )
    text = "".join(rule.text(f"R{number}", pick) for number, rule in enumerate(rules))
    return DESIGN + text, rules, events


@dataclass
class Key:
    """One rule for one key. `told` has the time of each change, and `asked` of each action."""

    rule: Rule
    last: dict | None = None
    telling: dict | None = None
    raising: dict | None = None
    holds: bool = False
    timer: tuple | None = None
    raised: bool = False
    acknowledged: bool = False
    since: int = -1000
    acted: int = -1000
    told: list = field(default_factory=list)
    asked: list = field(default_factory=list)

    def begin_second(self, now, doors):
        rule, decided = self.rule, self.telling
        if self.timer and self.timer[0] == now and rule.kind == "alarm":
            self.holds, decided, self.timer = not self.holds, self.timer[1], None
            self.follow(now, decided)
        self.follow(now, self.telling)
        if self.raised and not self.acknowledged and now > self.since:
            if rule.repeat and (now - self.since) % rule.repeat == 0:
                self.asked.append((now, "repeat", self.telling["n"], False))
            self.asked += [(now, "escalate", x, False) for x in rule.after if now == self.since + x]
        if now in rule.hours and rule.kind == "alarm":
            self.evaluate(now, doors)
            if not rule.is_open(now):
                self.holds, self.timer = False, None

    def end_second(self, now):
        if self.rule.kind == "silent" and now == self.last["ts"] + self.rule.when_for < END:
            self.holds = True
            self.follow(now, self.last)

    def evaluate(self, now, doors):
        rule, row = self.rule, self.last
        door = doors.get(row["g"]) if row["g"] else None
        b = door["b"] if door and now - door["ts"] <= (rule.max_age or END) else None
        when = both(rule.is_open(now), (OWN | JOINT)[rule.when](row["a"], b))
        if when is not None or rule.kind == "silent":
            self.telling = row
        if rule.kind == "policy":
            self.asked += [(now, "fire", row["n"], False)] * bool(when)
            return
        until = (
            ENDINGS[rule.until](row["a"], b) if rule.until else when if when is None else not when
        )
        met, wait = (until, rule.until_for) if self.holds else (when, rule.when_for)
        if rule.kind == "silent":
            met, wait = self.holds, 0
        if met and not wait:
            self.holds = not self.holds
        elif met is not None:
            self.timer = (self.timer[0] if self.timer else now + wait, row) if met else None
        self.follow(now, row)

    def follow(self, now, row):
        rule = self.rule
        is_free = now >= self.since + (rule.min_on if self.raised else rule.min_off)
        if is_free and self.raised != (self.holds and rule.is_open(now)):
            self.raised, self.acknowledged, self.since = not self.raised, False, now
            self.told.append((now, "raised" if self.raised else "cleared"))
            is_held = self.raised and now < self.acted + rule.cooldown
            self.asked.append((now, "raise" if self.raised else "clear", row["n"], is_held))
            if self.raised:
                self.raising, self.acted = row, self.acted if is_held else now

    def acknowledge(self, now, row):
        matches = self.raised and row["sure"] and row["g"] == self.raising["g"]
        if self.rule.acknowledged and matches and not self.acknowledged:
            self.acknowledged = True
            self.told.append((now, "acknowledged"))


def by_the_loop(rules, events):
    """Return the changes and the actions of each rule and key."""
    keys, doors = {}, {}
    for now in range(END + 1):
        for key in keys.values():
            key.begin_second(now, doors)
        for stream, row in (event for event in events if event[1]["ts"] == now):
            if stream == "S":
                for number, rule in enumerate(rules):
                    key = keys.setdefault((f"R{number}", row["k"]), Key(rule))
                    key.last = row
                    key.evaluate(now, doors)
            elif stream == "Door" and row["g"]:
                doors[row["g"]] = row
                for key in keys.values():
                    if key.rule.latest and key.rule.kind != "silent" and key.last["g"] == row["g"]:
                        key.evaluate(now, doors)
            elif stream == "Acks":
                for key in keys.values():
                    key.acknowledge(now, row)
        for key in keys.values():
            key.end_second(now)
    told = {name: key.told for name, key in keys.items() if key.told}
    return told, {name: key.asked for name, key in keys.items() if key.asked}
