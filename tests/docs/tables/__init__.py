"""The tables that come from the code. A page asks for one between two comments."""

import re

from tests.docs.tables import commands, engines, functions, nodes, settings

GENERATORS = {
    "commands": commands.commands,
    "options": commands.options,
    "engines": engines.what_runs_where,
    "functions": functions.functions,
    "nodes": nodes.nodes,
    "connectors": settings.connectors,
    "connector": settings.of_connector,
    "calls": settings.of_calls,
    "settings": settings.of_models,
    "sections": settings.sections,
}
_PLACE = re.compile(r"(<!-- generated: (.*?) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def regenerated(text):
    def filled(place):
        name, *arguments = place[2].split()
        return f"{place[1]}{GENERATORS[name](*arguments)}\n"

    return _PLACE.sub(filled, text)
