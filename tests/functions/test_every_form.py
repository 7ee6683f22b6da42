"""What must hold of every form of every function, whatever it computes."""

import os
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.functions.evaluating import Fails, frame, outcomes
from tests.functions.strategies import seeded, values
from tidegate.diagnostics import ProgramError
from tidegate.functions.casts import cast
from tidegate.functions.conversions import conversion
from tidegate.functions.forms import ARRAY, DECIMAL, STRUCT, Constant, Default, Kind, Many
from tidegate.functions.scalars import sections
from tidegate.plan import types
from tidegate.plan.expressions import Column, Literal

EXAMPLES = int(os.environ.get("TIDEGATE_EXAMPLES", "10"))
DECIMALS = [types.DecimalType(*digits) for digits in [(5, 2), (38, 0), (38, 10), (20, 19)]]
POINT = types.StructType(types.Schema.of([("a", types.BIGINT), ("b", types.STRING)]))
ARRAYS = [types.ArrayType(t) for t in (types.BIGINT, types.STRING, types.DOUBLE, types.NULL, POINT)]
PRIMITIVES = [value for value in vars(types).values() if isinstance(value, types.Primitive)]
TYPES = [*PRIMITIVES, *DECIMALS, *ARRAYS, POINT]
CONSTANTS = ["", "a", "(a)|b", "$.a[1]", "hour", "day", "month", "yyyy-MM-dd", "Asia/Kolkata", "i"]
ZONES = st.sampled_from(["UTC", "Europe/Berlin", "America/Sao_Paulo"])
HEIGHT = 4


def argument(draw, parameter, usual_type, columns):
    if isinstance(parameter, Constant):
        choices = (
            st.sampled_from(CONSTANTS) if parameter.type == types.STRING else values(parameter.type)
        )
        return Literal(draw(choices), parameter.type)
    type_ = parameter
    if isinstance(parameter, Kind):
        narrow = {DECIMAL: DECIMALS, ARRAY: ARRAYS, STRUCT: [POINT]}.get(parameter, [usual_type])
        type_ = draw(st.sampled_from(narrow))
    if draw(st.integers(0, 2)) == 2:
        return Literal(draw(values(type_)), type_)
    column = Column(f"c{len(columns)}", type_)
    columns[column] = [draw(values(type_)) for _ in range(HEIGHT)]
    return column


def assert_sound(expression, columns, zone):
    """It raises for no value, has its type, and gives each row the same alone as in a batch."""
    rows = frame(columns | {Column("row", types.INT): range(HEIGHT)})
    together = outcomes(expression, rows, zone)
    alone = [outcomes(expression, row, zone)[0] for row in rows.iter_slices(1)]
    assert repr(together) == repr(alone)
    assert outcomes(expression, rows.clear(), zone) == []
    return together


@pytest.mark.parametrize(
    "function", [f for section in sections().values() for f in section], ids=lambda f: f.name
)
@seeded(EXAMPLES)
@given(data=st.data())
def test_a_function_is_sound(function, data):
    draw, columns, arguments = data.draw, {}, []
    usual_type = draw(st.sampled_from(TYPES))
    for parameter in draw(st.sampled_from(function.forms)).parameters:
        if isinstance(parameter, Default) and draw(st.booleans()):
            break
        each = [parameter.parameter if isinstance(parameter, Default) else parameter]
        if isinstance(parameter, Many):
            each = [parameter.each] * draw(st.integers(0, 2))
        arguments += [argument(draw, single, usual_type, columns) for single in each]
    with suppress(ProgramError):
        assert_sound(function.call(arguments), columns, draw(ZONES))


@pytest.mark.parametrize("source", TYPES, ids=str)
@seeded(EXAMPLES * 2)
@given(data=st.data())
def test_a_cast_never_makes_a_value_null(source, data):
    target = data.draw(st.sampled_from([t for t in TYPES if conversion(source, t)]))
    x = Column("x", source)
    given_values = [data.draw(values(source)) for _ in range(HEIGHT)]
    zone = data.draw(ZONES)
    strict = assert_sound(cast(x, target), {x: given_values}, zone)
    assert [result is None for result in strict] == [value is None for value in given_values]
    lenient = outcomes(cast(x, target, safe=True), frame({x: given_values}), zone)
    assert repr(lenient) == repr([None if isinstance(r, Fails) else r for r in strict])
