"""The types of node that need no connector."""

from tidegate.lang.flow.nodes import combining, ends, models, rows, rules, services, time

BUILT_IN = {
    each.name: each
    for module in (ends, rows, services, time, combining, rules, models)
    for each in module.TYPES
}
