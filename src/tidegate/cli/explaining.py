"""`why`, as text for people."""

import json
import sys
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from tidegate.cli.terminal import counted, printable, styled
from tidegate.tools.why import Facts

_CAUSES = {
    "raise": "was raised",
    "clear": "cleared",
    "repeat": "repeated",
    "escalate": "escalated",
    "schedule": "fired on schedule",
}


def print_explanation(facts: Facts, *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(facts))
    else:
        print("\n".join(_action(facts) if facts["subject"] == "action" else _alarm(facts)))


def _action(facts: Facts) -> Iterator[str]:
    rule, statuses = facts["rule"], facts["statuses"]
    yield _title(f"Action {facts['id']}: {_command(facts)}, {statuses[-1]['status']}")
    key = "" if facts["key"] is None else f" for {facts['key']}"
    cause = _CAUSES.get(facts["kind"], "fired")
    yield printable(f"The {rule['kind']} {rule['name']} {cause}{key} at {statuses[0]['time']}.")
    yield from _grounds(facts)
    yield from _section("Statuses", [(s["time"], s["status"], s["reason"] or "") for s in statuses])


def _alarm(facts: Facts) -> Iterator[str]:
    states, key = facts["states"], "" if facts["key"] is None else f"/{facts['key']}"
    yield _title(f"Alarm {facts['rule']['name']}{key}: {states[-1]['state']}")
    if facts["raises"]:
        yield f"It was raised {counted(facts['raises'], 'time')}, last at {states[0]['time']}."
    yield from _grounds(facts)
    yield from _section("States", [(s["time"], s["state"], _pairs(s["evidence"])) for s in states])
    actions = [(a["time"], a["id"], _command(a), a["status"]) for a in facts["actions"]]
    yield from _section("Actions", actions)


def _grounds(facts: Facts) -> Iterator[str]:
    rule = facts["rule"]
    values = (facts["evidence"] or {}).items()
    yield from _section("Values", [(f"{name} = {_spelt(value)}",) for name, value in values])
    place = f", from {rule['place']}" if rule.get("place") else ""
    text = textwrap.dedent(rule["text"] or "Its text was not kept.").expandtabs(4)
    lines = [(line,) for line in text.splitlines()]
    lines += ((f"with {name} = {value}",) for name, value in rule["params"].items())
    yield from _section(f"Rule as it was: version {rule['version']}{place}", lines)


def _section(title: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield f"\n{_title(title)}"
        texts = [list(map(printable, row)) for row in rows]
        widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
        yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in texts)


def _title(text: str) -> str:
    return styled(printable(text), "bold", sys.stdout)


def _command(action: Facts) -> str:
    return f"{action['action']}({_pairs(action['args'])}) to {action['target']}"


def _pairs(values: Mapping[str, object] | None) -> str:
    return ", ".join(f"{name} = {_spelt(value)}" for name, value in (values or {}).items())


def _spelt(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
