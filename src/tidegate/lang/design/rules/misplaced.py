"""Which lines a rule may have together."""

from collections.abc import Iterator

from tidegate.diagnostics import Diagnostic, Span
from tidegate.lang.design.syntax import RuleDefinition, Silence

_MAKE_IT_AN_ALARM = "write `alarm` in place of `policy`"


def misplaced_lines(rule: RuleDefinition) -> Iterator[Diagnostic]:
    found = _of_alarm(rule) if rule.kind == "alarm" else _of_policy(rule)
    return (Diagnostic("bad-rule", message, span, hint) for message, span, hint in found)


def _of_alarm(rule: RuleDefinition) -> Iterator[tuple[str, Span, str]]:
    if isinstance(rule.when, Silence) and rule.until:
        hint = "remove it: the key's next row clears the alarm"
        yield "a `silent` alarm takes no `until`", rule.until.span, hint
    if rule.at:
        hint = "write `policy` in place of `alarm`, or limit the alarm's hours with `during`"
        yield "an alarm follows a stream, so it takes no `at`", rule.at.span, hint
    if rule.repeat and not rule.actions:
        hint = "add a line such as execute Pager.Send('too warm')"
        yield "this alarm has no `execute` to repeat", rule.repeat.span, hint


def _of_policy(rule: RuleDefinition) -> Iterator[tuple[str, Span, str]]:
    when = rule.when
    for words, line in [
        ("silent" if isinstance(when, Silence) else "for", when if when and when.lasting else None),
        ("until", rule.until),
        *(("on clear", each) for each in rule.on_clear),
        ("min on", rule.min_on),
        ("min off", rule.min_off),
        ("repeat", rule.repeat),
        *(("after", each) for each in rule.escalations),
        ("acknowledged by", rule.acknowledged_by),
    ]:
        if line:
            message = f"a policy fires for each row that matches, so it takes no `{words}`"
            yield message, line.span, _MAKE_IT_AN_ALARM
    if not rule.actions:
        hint = f"add a line such as execute Fan.Start(), or {_MAKE_IT_AN_ALARM}"
        yield "this policy does nothing", rule.name.span, hint
    if rule.at and rule.source:
        hint = "remove one; `with latest` gives a schedule the values of a stream"
        yield "`at` takes the place of `from`", rule.source.span, hint
    elif rule.at and rule.per:
        hint = "remove it: an action with no selector goes to every instance"
        yield "a schedule has no keys, so it takes no `per`", rule.per[0].span, hint
