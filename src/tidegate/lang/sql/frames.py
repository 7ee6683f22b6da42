"""What follows OVER: a partition, an order and a frame."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from tidegate.diagnostics import did_you_mean, mistake
from tidegate.lang.common.binder import ExpressionBinder
from tidegate.lang.common.syntax import Named
from tidegate.lang.sql.syntax import Bound, WindowSpec
from tidegate.plan.builder import Ordering, constant_length
from tidegate.plan.expressions import Literal
from tidegate.plan.types import INTERVAL, TIMESTAMP
from tidegate.plan.windows import Frame


def spelt_out(spec: WindowSpec, windows: Sequence[Named]) -> WindowSpec:
    """Fill in what a window takes from a named one, which can build on those before it."""
    while (name := spec.base) is not None:
        position = next((i for i, w in enumerate(windows) if w.name.key == name.key), None)
        if position is None:
            hint = did_you_mean(name.text, (window.name.text for window in windows))
            hint = hint or f"define it first, with WINDOW {name.text} AS (...)"
            raise mistake("unknown-window", f"there is no window `{name.text}`", name.span, hint)
        base, windows = windows[position].value, windows[:position]
        assert isinstance(base, WindowSpec)
        if (spec.partition and base.partition) or (spec.order and base.order):
            message = f"`{name.text}` already has its own PARTITION BY or ORDER BY"
            raise mistake("bad-frame", message, spec.span, "write this window out in full")
        spec = replace(
            spec,
            base=base.base,
            partition=spec.partition or base.partition,
            order=spec.order or base.order,
            frame=spec.frame or base.frame,
        )
    return spec


def bind_frame(spec: WindowSpec, order: Sequence[Ordering], binder: ExpressionBinder) -> Frame:
    if spec.frame is None:
        return Frame("range", None, 0 if order else None)
    unit, start, end = spec.frame
    if unit.key == "groups":
        raise mistake("not-supported", "GROUPS frames are not supported", unit.span, "use RANGE")
    for bound, wrong_side in ((start, 1), (end, -1)):
        if bound.side == wrong_side and bound.offset is None:
            hint = "UNBOUNDED PRECEDING starts a frame, and UNBOUNDED FOLLOWING ends one"
            raise mistake("bad-frame", "this frame starts after it ends", bound.span, hint)
    if unit.key == "rows":
        return Frame("rows", *(_offset(bound, "rows", binder) for bound in (start, end)))
    measure = "time" if order and order[0].value.type == TIMESTAMP else "numbers"
    return Frame("range", *(_offset(bound, measure, binder) for bound in (start, end)))


def _offset(bound: Bound, measure: str, binder: ExpressionBinder) -> float | None:
    if bound.offset is None:
        return None if bound.side else 0
    offset = binder.bind(bound.offset)
    amount = offset.value if isinstance(offset, Literal) else None
    if measure == "time":
        amount = constant_length(offset)
        wanted, hint = "an INTERVAL", "write it as in INTERVAL '5' MINUTE, or count with ROWS"
    elif measure == "rows":
        amount = amount if type(amount) is int else None
        wanted, hint = "a whole number", "for a length of time, use RANGE"
    else:
        amount = float(amount) if isinstance(amount, Decimal) else amount
        amount = amount if type(amount) in (int, float) else None
        wanted = "a number"
        hint = "ORDER BY a timestamp" if offset.type == INTERVAL else "write it as in 5 PRECEDING"
    if amount is None or amount < 0:
        message = f"this offset must be {wanted} that is constant and not negative"
        raise mistake("bad-frame", message, bound.offset.span, hint)
    signed: float = bound.side * amount
    return signed
