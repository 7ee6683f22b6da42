"""The nodes that decide and act: alarms, policies, rule templates and a device's actions."""

from collections.abc import Sequence

from tidegate.lang.flow.nodes.rule_lines import (
    CHANGES,
    spell_alarm,
    spell_policy,
    spell_schedule,
    spell_template,
)
from tidegate.lang.flow.parts import (
    STREAMS,
    InPort,
    NodeType,
    OutPort,
    Text,
)
from tidegate.lang.flow.settings import Setting, formulas

_FIRED = (OutPort("fired", "action", "Wire it to an output or an action."),)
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
        spell_alarm,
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
            CHANGES,
        ),
    ),
    NodeType(
        "policy",
        "Policy",
        "Rules",
        "Acts on every row that meets a condition.",
        spell_policy,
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
        spell_schedule,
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
        spell_template,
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
