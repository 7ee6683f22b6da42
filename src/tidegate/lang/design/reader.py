"""From Lark's tree to the syntax tree: one method for each rule of the design grammar."""

from typing import Any, cast

from tidegate.catalog.components import Delivery
from tidegate.diagnostics import Span, mistake
from tidegate.lang.common.reader import ExpressionReader, Items
from tidegate.lang.common.syntax import FunctionCall, Interval, Syntax, TypeName, Word, only
from tidegate.lang.design.lines import Line, Lines, line
from tidegate.lang.design.syntax import (
    ActionDefinition,
    CommandName,
    Companion,
    ComponentDefinition,
    Condition,
    ContractDefinition,
    DeviceDefinition,
    EndpointDefinition,
    EnumerationDefinition,
    Escalation,
    Execute,
    Include,
    MethodDefinition,
    OriginName,
    ParamDefinition,
    ProcessingStream,
    RuleDefinition,
    Silence,
    SourceDefinition,
    StreamDefinition,
    StreamUse,
    StructureDefinition,
    Variable,
)
from tidegate.lang.sql.syntax import TemplateStream

Variables = tuple[Variable, ...]
Contracts = tuple[ContractDefinition, ...]


class DesignReader(ExpressionReader):
    at_line = line("at")
    stream_line = line("stream")
    action_line = line("action")
    max_age_line = line("max age")
    grouped_by_line = line("grouped by")
    every_line = line("every")
    with_line = line("with")
    map_line = line("map")
    reduce_line = line("reduce")
    get_line = line("get")
    publish_line = line("publish")
    do_line = line("do")
    where_line = line("where")
    create_line = line("create")
    window_line = line("window")
    per_line = line("per")
    when_line = line("when")
    until_line = line("until")
    cooldown_line = line("cooldown")
    execute_line = line("execute")
    on_clear_line = line("on clear")
    from_line = line("from")
    during_line = line("during")
    min_on_line = line("min on")
    min_off_line = line("min off")
    repeat_line = line("repeat")

    include = Include
    param = ParamDefinition
    variable = Variable
    structure_definition = StructureDefinition
    enumeration = EnumerationDefinition
    stream = StreamDefinition
    command = CommandName
    condition = Condition
    silence = Silence

    def hyphenated(self, span: Span, *parts: Word) -> Word:
        return Word(span, "-".join(part.text for part in parts))

    def spelt_length(self, span: Span, *_: Word) -> Syntax:
        return Interval(span, self.string(span, Word(span, span.text)), None, None)

    def indexes(self, span: Span, variables: Variables | None) -> Variables:
        return variables or ()

    def method(self, span: Span, name: Word, parameters: Variables | None) -> Syntax:
        return MethodDefinition(span, name, parameters or ())

    def action(self, span: Span, name: Word, lines: Items) -> Syntax:
        methods, fields = only(MethodDefinition, lines), only(Variable, lines)
        if methods and fields:
            message = f"`{name.text}` has methods, so it cannot have fields too"
            hint = f"make it a parameter, as in {methods[0].name.text}({fields[0].span.text})"
            raise mistake("syntax", message, fields[0].span, hint)
        return ActionDefinition(span, name, methods or (MethodDefinition(span, name, fields),))

    def inline_action(self, span: Span, name: Word, lines: Items) -> Line:
        return Line(span, "action", ((name,), self.action(span, name, lines)))

    def source_definition(self, span: Span, value: Variable, indexes: Variables) -> Syntax:
        return SourceDefinition(span, value.name, value.type, indexes)

    def endpoint(self, span: Span, name: Word | None, written: Items) -> EndpointDefinition:
        lines = Lines(written)
        path = lines.value("at") or name
        inline = tuple(action for each in lines.all("action") for action in each.values[1:])
        return EndpointDefinition(
            span, path, lines.listed("stream"), lines.listed("action"), inline
        )

    def device(self, span: Span, name: Word, parent: Word | None, lines: Items) -> Syntax:
        endpoints = (self.endpoint(span, None, lines), *only(EndpointDefinition, lines))
        attributes, sources = only(Variable, lines), only(SourceDefinition, lines)
        return DeviceDefinition(span, name, parent, attributes, sources, endpoints)

    def context(
        self, span: Span, name: Word, type_: TypeName, indexes: Variables, contracts: Contracts
    ) -> Syntax:
        return ComponentDefinition(span, name, type_, indexes, contracts)

    def controller(self, span: Span, name: Word, contracts: Contracts) -> Syntax:
        return ComponentDefinition(span, name, None, (), contracts)

    def origin(self, span: Span, source: Word | None, name: Word) -> Syntax:
        return OriginName(span, name, source)

    def required(self, span: Span, lines: Items) -> Syntax:
        return _contract(span, "required", None, None, Lines(lines))

    def delivered(
        self, span: Span, delivery: Word, origin: OriginName, period: Syntax | None, lines: Items
    ) -> Syntax:
        return _contract(span, cast(Delivery, delivery.key), origin, period, Lines(lines))

    def use(self, span: Span, name: Word, stream: Word | None, alias: Word | None) -> Syntax:
        return (
            StreamUse(span, name, stream, alias) if stream else StreamUse(span, None, name, alias)
        )

    def latest_line(
        self, span: Span, use: StreamUse, on: Syntax | None, age: Syntax | None
    ) -> Line:
        return Line(span, "with latest", ((Companion(span, use, on, age),),))

    def acknowledged_line(self, span: Span, use: StreamUse, on: Syntax | None) -> Line:
        return Line(span, "acknowledged by", (Companion(span, use, on),))

    def after_line(self, span: Span, length: Syntax, actions: tuple[Execute, ...]) -> Line:
        return Line(span, "after", ((Escalation(span, length, actions),),))

    def hours(self, span: Span, *_: Word) -> Word:
        return Word(span, span.text)

    def from_template_line(
        self, span: Span, name: Word, arguments: Items, alias: Word | None
    ) -> Line:
        place = Span(self.source, name.span.start, span.end)
        text = f"{name.text}({', '.join(x.on_one_line() for x in arguments)})"
        stream = TemplateStream(place, text, FunctionCall(place, name, arguments))
        return Line(span, "from", (StreamUse(span, None, stream, alias or name),))

    def processing_stream(self, span: Span, name: Word, written: Items) -> Syntax:
        lines = Lines(written)
        (source,) = lines.required("from", name, "from Response as r").values
        created = lines.required("create", name, "create Average(avg(r.value))")
        window = lines.one("window")
        size, every = window.values if window else (None, None)
        target, values = created.values
        condition = lines.value("where")
        return ProcessingStream(span, name, source, condition, target, values, size, every)

    def execution(
        self, span: Span, device: Word, selector: Any, method: Word, arguments: Items | None
    ) -> Syntax:
        return Execute(span, device, selector or (), method, arguments or ())

    def execution_by_sender(self, span: Span, method: Word, arguments: Items) -> Syntax:
        return Execute(span, None, (), method, arguments)

    def rule(self, span: Span, kind: Word, name: Word, written: Items) -> Syntax:
        lines = Lines(written)
        if not lines.one("at"):
            lines.required("from", name, "from Temperature as t")
            lines.required("when", name, "when t.value > 80")
        return RuleDefinition(
            span,
            name,
            "alarm" if kind.key == "alarm" else "policy",
            lines.value("from"),
            lines.value("when"),
            lines.value("per") or (),
            lines.value("until"),
            lines.value("cooldown"),
            lines.listed("execute"),
            lines.listed("on clear"),
            lines.listed("with latest"),
            lines.value("during"),
            lines.value("at"),
            lines.value("min on"),
            lines.value("min off"),
            lines.value("repeat"),
            lines.listed("after"),
            lines.value("acknowledged by"),
        )


def _contract(
    span: Span, delivery: Delivery, origin: OriginName | None, period: Syntax | None, lines: Lines
) -> ContractDefinition:
    mapped, publishing = lines.one("map"), lines.value("publish")
    *_, map_key, map_value = (None, None, *(mapped.values if mapped else ()))
    gets = lines.listed("get")
    sampled = tuple(each for each in gets if lines.is_before(each.span, "grouped by"))
    return ContractDefinition(
        span,
        delivery,
        origin,
        period,
        lines.value("max age"),
        lines.value("grouped by") or (),
        lines.value("every"),
        map_key,
        map_value,
        lines.value("reduce"),
        sampled,
        gets[len(sampled) :],
        publishing.key if publishing else None,
        tuple(command for each in lines.all("do") for command in each.values),
    )
