"""The contexts and controllers of a program: each is checked, then lowered to the plan."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from tidegate.catalog.components import Component
from tidegate.catalog.design_types import schema_of
from tidegate.lang.common.syntax import Word, only
from tidegate.lang.design.components.contracts import ContractBinder
from tidegate.lang.design.components.lowering import lower_component, lower_sql_context
from tidegate.lang.design.components.origins import Origins
from tidegate.lang.design.components.roles import role_mistakes
from tidegate.lang.design.components.sql_contexts import fitted
from tidegate.lang.design.context import DesignContext, Provenance
from tidegate.lang.design.syntax import ComponentDefinition, OriginName
from tidegate.lang.design.vocabulary import Vocabulary
from tidegate.lang.sql.definitions import Derivation
from tidegate.plan.nodes import Node, Scan
from tidegate.plan.nodes.contexts import TIME
from tidegate.plan.types import TIMESTAMP, Schema

_CONTROLLER = "a controller", "it only commands devices; read the context that activates it"
_SILENT = "a context that never publishes", "end one of its contracts with `always publish`"


class Orchestration:
    def __init__(
        self,
        definitions: Mapping[str, ComponentDefinition],
        vocabulary: Vocabulary,
        context: DesignContext,
    ) -> None:
        self.requests: list[Node] = []
        self._definitions, self._context = definitions, context
        self._outlines = {
            key: Component(
                each.name.text,
                vocabulary.type(each.type) if each.type else None,
                (),
                vocabulary.members(each.indexes),
                each.name.span,
            )
            for key, each in definitions.items()
        }
        origins = Origins(definitions, self._outlines, context)
        self._contracts = ContractBinder(origins, vocabulary, context)

    def derivations(self, views: Mapping[str, Derivation]) -> dict[str, Derivation]:
        """A view with the name of a context becomes part of that context's derivation."""
        derivations = {}
        for key, definition in self._definitions.items():
            for diagnostic in role_mistakes(definition):
                self._context.mistakes.add(diagnostic)
            reads: list[Word] = [each.name for each in only(OriginName, definition.walk())]
            view = views.get(key) if definition.type else None
            if view:
                self._context.in_sql.add(definition.name.text)
                reads += view.reads
            if view or (definition.type and definition.publishes):
                self._stand_in_for(self._outlines[key])
            else:
                self._context.sql.rowless[key] = _SILENT if definition.type else _CONTROLLER
            derivations[key] = Derivation(definition.name, reads, partial(self._bind, key, view))
        return derivations

    def _stand_in_for(self, outline: Component) -> None:
        """Until a context is lowered, its declared type lets its readers be checked."""
        columns = (member for member in outline.columns if member.name.casefold() != TIME)
        rows = Scan(outline.name, Schema.of([(TIME, TIMESTAMP)]) + schema_of(columns), TIME)
        self._context.define(outline.name, rows, Provenance(outline.columns))

    def _bind(self, key: str, view: Derivation | None) -> None:
        context, outline = self._context, self._outlines[key]
        contracts = tuple(map(self._contracts.bind, self._definitions[key].contracts))
        context.components[outline.name] = component = replace(outline, contracts=contracts)
        rows = None
        if view:
            view.bind()
            written = context.sql.known_stream(key).node
            self._stand_in_for(outline)
            rows = fitted(written, component, view.name.span) if written else None
        if context.mistakes.diagnostics:
            return
        lowered = (
            lower_sql_context(component, rows, context)
            if rows
            else lower_component(component, context)
        )
        self.requests += filter(None, [lowered.requests])
        if lowered.publications:
            context.published[component.name] = lowered.publications
        if lowered.stream:
            context.define(component.name, lowered.stream, Provenance(component.columns))
