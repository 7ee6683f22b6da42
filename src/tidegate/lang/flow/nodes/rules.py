"""The nodes that decide and act: alarms, policies, rule templates and a device's actions."""

from collections.abc import Iterable, Iterator, Sequence

from tidegate.lang.flow.nodes.ends import method_for
from tidegate.lang.flow.parts import (
    STREAMS,
    FlowNode,
    InPort,
    NodeType,
    OutPort,
    Text,
    Wire,
    listed,
)
from tidegate.lang.flow.settings import Setting, formulas
from tidegate.lang.sql.quoting import quoted, string

_CHANGES = OutPort("changes", help="A row whenever it is raised, cleared or acknowledged.")
_FIRED = (OutPort("fired", "action", "Wire it to an output or an action."),)


def _alarm(node: FlowNode) -> Text:
    if bool(node["when"]) == bool(node["silent"]):
        hint = "give it a condition such as value > 90, or else how long a key may be `silent`"
        if node["when"]:
            node.refuse(
                "bad-setting", "an alarm has `when` or `silent`", hint, "settings", "silent"
            )
        else:
            node.refuse("missing-setting", "`when` is not filled in", hint, "settings", "when")
    for setting, needed in (("for", "when"), ("until_for", "until")):
        if node[setting] and not node[needed] and (node["when"] or node["silent"]):
            message = f"`{setting}` says how long `{needed}` must hold, and there is none"
            node.refuse("bad-setting", message, "clear it", "settings", setting)
    if _wires(node, "escalated") and not node["escalate_after"]:
        message, hint = "`escalate_after` is not filled in", "say when `escalated` acts: 30 min"
        node.refuse("missing-setting", message, hint, "settings", "escalate_after")
    _refuse_third_alarm(node)
    escalation = f"after {node['escalate_after']} unacknowledged execute"
    lines = [
        *_reading(node),
        node["silent"] and f"when silent {node['silent']}",
        _condition("when", node["when"], node["for"]),
        _condition("until", node["until"], node["until_for"]),
        *(node[name] and f"{words} {node[name]}" for name, words in _LINES.items()),
        *(f"acknowledged by {_beside(node, x, node['acks_by'])}" for x in node.wires("acks")),
        *_executions(node, "raised", "execute"),
        *_executions(node, "cleared", "on clear execute"),
        *_executions(node, "escalated", escalation),
    ]
    changes = (
        f"CREATE VIEW {quoted(node.stream(_CHANGES))} AS "
        f"SELECT * FROM alarms WHERE alarm = {string(node.name.text)}"
    )
    return Text(changes if _wires(node, "changes") else "", _rule("alarm", node, lines))


def _policy(node: FlowNode) -> Text:
    lines = [*_reading(node), f"when {node['when'] or 'TRUE'}"]
    lines += (node[name] and f"{name} {node[name]}" for name in ("cooldown", "during"))
    actions = list(_executions(node, "fired", "execute"))
    # With no sound action it has a mistake already. As an alarm, its lines are still checked.
    return Text(design=_rule("policy" if actions else "alarm", node, [*lines, *actions]))


def _schedule(node: FlowNode) -> Text:
    actions = list(_executions(node, "fired", "execute"))
    return Text(design=_rule("policy", node, [f"at {node['at']}", *actions]) if actions else "")


def _rule(kind: str, node: FlowNode, lines: Iterable[str | None]) -> str:
    return f"{kind} {node.sql} {{" + "".join(f"\n  {line}" for line in lines if line) + "\n}"


def _reading(node: FlowNode) -> Iterator[str]:
    yield f"from {node.source()} as this"
    if node["per"]:
        yield f"per {listed(f'this.{key}' for key in node['per'])}"
    for wire in node.wires("latest"):
        age = f" max age {node['max_age']}" if node["max_age"] else ""
        yield f"with latest {_beside(node, wire, node['latest_by'])}{age}"


def _beside(node: FlowNode, wire: Wire, keys: Sequence[str]) -> str:
    """Another stream goes by its node's name, and by default is matched on the rule's key."""
    alias = wire.source.sql
    terms = " AND ".join(f"{alias}.{key} = this.{key}" for key in keys or node["per"])
    return f"{wire.sql} as {alias}" + (terms and f" on {terms}")


def _condition(word: str, test: str | None, lasting: str | None) -> str | None:
    return test and f"{word} {test}" + (f" for {lasting}" if lasting else "")


def _wires(node: FlowNode, output: str) -> list[Wire]:
    return [wire for wire in node.wires_out if wire.output.name == output]


def _executions(node: FlowNode, output: str, words: str) -> Iterator[str]:
    for wire in _wires(node, output):
        target = wire.target
        if target.type is None or target.is_broken or target.mistakes.diagnostics:
            continue
        if target.is_output:
            state = f"alarm => {string(node.name.text)}, alarm_state => {string(output)}, "
            yield f"{words} {target.sql}.{method_for(wire)}({state * (output != 'fired')}*)"
        else:
            chosen = listed(f"{row['name']} = {row['value']}" for row in target["instances"])
            values = listed(f"{row['name']} => {row['value']}" for row in target["arguments"])
            device = target["device"] + (chosen and f"[{chosen}]")
            yield f"{words} {device}.{target['method']}({values})"


def _refuse_third_alarm(node: FlowNode) -> None:
    """An alarm that reads `alarms` sees only those that do not, so it would never be raised."""
    for second in _alarms_before(node):
        if _alarms_before(second):
            message = f"`{second.name.text}` follows another alarm, so no alarm can follow it"
            node.refuse("bad-rule", message, "use a policy here", "inputs", "in")


def _alarms_before(node: FlowNode) -> list[FlowNode]:
    found: list[FlowNode] = []
    seen, pending = {node}, [node]
    for wire in (wire for each in pending for wire in each.wires_in):
        if wire.source not in seen:
            seen.add(wire.source)
            (found if wire.output is _CHANGES else pending).append(wire.source)
    return found


def _template(node: FlowNode) -> str:
    arguments = [f"{row['name']} => {row['value']}" for row in node["arguments"]]
    value = [node["value"]] if node["value"] else []
    keys = [f"per => ({listed(node['per'])})"] if node["per"] else []
    return f"SELECT * FROM {node['template']}({listed(node.source(), value, keys, arguments)})"


_LINES = {
    "cooldown": "cooldown",
    "during": "during",
    "min_on": "min on",
    "min_off": "min off",
    "repeat": "repeat every",
}
_PER = Setting("per", "columns", "For each", "The key, such as the sensor.")
_COOLDOWN = Setting(
    "cooldown", "duration", "Cooldown", "After acting, hold back for this long.", example="10 min"
)
_DURING = Setting(
    "during",
    "text",
    "Only during",
    example="Mon-Fri 07:00-22:00",
    advanced=True,
    hints={"widget": "period"},
)
_OF_THE_LATEST = (
    Setting(
        "latest_by",
        "columns",
        "Match the latest values by",
        "By default, the key.",
        advanced=True,
        hints={"port": "latest"},
    ),
    Setting("max_age", "duration", "Latest values expire after", example="2 hr", advanced=True),
)
_READ = (
    InPort(accepts=STREAMS),
    InPort(
        "latest",
        STREAMS,
        many=True,
        required=False,
        help="Other streams, whose current values a condition reads as `node.column`.",
    ),
)


def _length(name: str, title: str, help_: str, example: str, *, advanced: bool = True) -> Setting:
    return Setting(name, "duration", title, help_, example=example, advanced=advanced)


TYPES: Sequence[NodeType] = (
    NodeType(
        "alarm",
        "Alarm",
        "Rules",
        "Is raised once when a condition starts to hold, and cleared once when it stops.",
        _alarm,
        [
            Setting("when", "condition", "Raise when", example="value > 90"),
            _length("for", "For at least", "It must hold this long.", "5 min", advanced=False),
            _PER,
            _length("silent", "Or when silent for", "Takes the place of a condition.", "3 hr"),
            Setting(
                "until",
                "condition",
                "Clear when",
                "By default, as soon as the condition is false.",
                example="value < 85",
                advanced=True,
            ),
            _length("until_for", "Clear only after", "That must hold this long.", "1 min"),
            _length("cooldown", _COOLDOWN.title, _COOLDOWN.help, _COOLDOWN.example),
            _DURING,
            _length("min_on", "Stay raised at least", "Clearing is put off until then.", "5 min"),
            _length("min_off", "Stay clear at least", "Raising is put off until then.", "15 min"),
            _length("repeat", "Repeat every", "Until acknowledged or cleared.", "15 min"),
            _length("escalate_after", "Escalate after", "If nobody has acknowledged it.", "30 min"),
            *_OF_THE_LATEST,
            Setting(
                "acks_by",
                "columns",
                "Match acknowledgements by",
                "By default, the key.",
                advanced=True,
                hints={"port": "acks"},
            ),
        ],
        (*_READ, InPort("acks", STREAMS, required=False, help="Rows that acknowledge it.")),
        (
            OutPort("raised", "action", "Acts when it is raised."),
            OutPort("cleared", "action", "Acts when it is cleared."),
            OutPort("escalated", "action", "Acts when nobody has acknowledged it in time."),
            _CHANGES,
        ),
    ),
    NodeType(
        "policy",
        "Policy",
        "Rules",
        "Acts on every row that meets a condition.",
        _policy,
        [
            Setting("when", "condition", "Act when", "By default, always.", example="value > 90"),
            _PER,
            _COOLDOWN,
            _DURING,
            *_OF_THE_LATEST,
        ],
        _READ,
        _FIRED,
    ),
    NodeType(
        "schedule",
        "Schedule",
        "Rules",
        "Acts at set times, by the project's clock.",
        _schedule,
        [
            Setting(
                "at",
                "text",
                "At",
                "Minute, hour, day, month and weekday, as in cron.",
                required=True,
                example="0 22 * * 1-5",
                hints={"widget": "cron"},
            )
        ],
        (),
        _FIRED,
    ),
    NodeType(
        "template",
        "Rule template",
        "Rules",
        "Judges each row with a ready-made test: stuck, spike, drift, flapping or rate of change.",
        _template,
        [
            Setting(
                "template",
                "name",
                "Template",
                required=True,
                example="stuck",
                hints={"widget": "rule-template"},
            ),
            Setting("value", "expression", "Value to judge", example="value"),
            _PER,
            formulas("arguments", "Parameters", ("lasting", "30 min"), value="argument"),
        ],
        (InPort(accepts=STREAMS),),
    ),
    NodeType(
        "action",
        "Device action",
        "Outputs",
        "Commands a device that a design declares, when a rule fires.",
        lambda node: Text(),
        [
            Setting("device", "name", "Device", required=True, hints={"widget": "device"}),
            Setting("method", "name", "Action", required=True, hints={"widget": "method"}),
            formulas("instances", "Instances whose", ("id", "machine")),
            formulas("arguments", "Arguments", ("speed", "2")),
        ],
        (InPort(accepts=("action",), many=True),),
        (),
    ),
)
