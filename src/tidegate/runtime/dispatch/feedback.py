"""Rules may read `actions`, but never the actions of a rule that does. So no storm can start."""

import polars as pl

from tidegate.catalog import Catalog
from tidegate.catalog.built_in import ACTIONS
from tidegate.catalog.components import Origin
from tidegate.columnar.frames import filtered
from tidegate.plan.nodes import Plan, Scan


class Feedback:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        components = catalog.design.components
        self._reacting = [
            *(
                rule.name
                for rule in catalog.rules.values()
                if any(map(self._reads_actions, rule.streams))
            ),
            *(name for name in components if self._reads_actions(name)),
        ]

    def visible(self, actions: pl.DataFrame) -> pl.DataFrame:
        """Return the rows that the program itself is given."""
        if not self._reacting:
            return actions
        return filtered(actions, ~actions["rule"].is_in(self._reacting))

    def _reads_actions(self, name: str) -> bool:
        if name in self._catalog.design.devices:
            return False
        component = self._catalog.design.components.get(name)
        if component is None or name in self._catalog.design.in_sql:
            nodes = Plan({name: self._catalog.stream(name)}).nodes
            return any(isinstance(node, Scan) and node.name == ACTIONS for node in nodes)
        origins: list[Origin | None] = []
        for contract in component.contracts:
            origins += [contract.origin, *contract.pulled]
        return any(self._reads_actions(origin.name) for origin in origins if origin)
