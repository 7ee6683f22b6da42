"""Spares the check of a draft from binding again the nodes that its last edit did not reach.

The places in a remembered plan are those of an earlier draft, so no run may be given one.
"""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import replace
from threading import Lock

from tidegate.lang.flow.document import MAX_NODES
from tidegate.lang.flow.kinds import rows_named
from tidegate.lang.sql.context import Context, Relation
from tidegate.lang.sql.definitions import Derivation
from tidegate.lang.sql.syntax import View

_bound: OrderedDict[Hashable, Relation] = OrderedDict()
_lock = Lock()


def recalled(
    derivation: Derivation, view: View, context: Context, surroundings: Hashable
) -> Derivation:
    """`surroundings` is all that its meaning depends on, besides its text and what it reads."""

    def bind() -> None:
        # Reading an extended relation may also command a device, which binding notes on the side.
        if view.extension or any(map(context.extension, derivation.reads)):
            derivation.bind()
            return
        sources = [rows_named(name.text, context) for name in derivation.reads]
        keys = (context.primary_keys.get(each) for each in sources if each)
        key = surroundings, view.span.source.name, view.span.text, *sources, *keys
        if known := _bound.get(key):
            context.define(view.name.text, known)
            return
        before = len(context.mistakes.diagnostics)
        derivation.bind()
        relation = context.known_stream(view.name.text)
        if relation.node and len(context.mistakes.diagnostics) == before:
            with _lock:
                _bound[key] = relation
                if len(_bound) > 2 * MAX_NODES:
                    _bound.popitem(last=False)

    return replace(derivation, bind=bind)
