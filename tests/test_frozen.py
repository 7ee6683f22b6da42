"""`frozen` against the decorator that it stands for."""

from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import product

import pytest

from tidegate.frozen import frozen


def classes(decorate):
    @decorate
    class Base:
        note: str = field(default="", kw_only=True, compare=False, repr=False)

    @decorate
    class Lone(Base):
        value: object

    @decorate
    class Range(Lone):
        limit: int = 9
        seen: tuple = field(default_factory=tuple)

        def __post_init__(self):
            if self.limit < 0:
                raise ValueError(self.limit)

        @cached_property
        def twice(self):
            return 2 * self.limit

    return Base, Lone, Range


def outcome(action):
    try:
        return action()
    except (TypeError, ValueError, FrozenInstanceError) as error:
        return type(error)


def observed(decorate):
    arguments = [(), (1,), (1.0,), (float("nan"),), ([],), (1, -1), (1, 2, (3,)), (1, 2, 3, 4)]
    named = [{}, {"note": "n"}, {"value": 1}, {"limit": 2}, {"other": 0}]
    calls = product(classes(decorate), arguments, named)
    made = [outcome(partial(kind, *these, **those)) for kind, these, those in calls]
    yield from map(repr, made)
    values = [each for each in made if not isinstance(each, type)]
    assert len(values) > 20
    yield [a == b for a, b in product(values, [*values, *map(replace, values), 1])]
    for value in values:
        yield repr(asdict(value)), value.__match_args__, getattr(value, "twice", None)
        yield outcome(lambda value=value: len({value, replace(value, note="other")}))
        yield outcome(partial(setattr, value, "note", "")), outcome(partial(delattr, value, "note"))


@pytest.mark.parametrize("eq", [True, False])
def test_it_behaves_as_a_frozen_dataclass(eq):
    assert list(observed(frozen(eq=eq))) == list(observed(dataclass(frozen=True, eq=eq)))


def test_a_method_of_the_class_itself_is_kept():
    @frozen
    class Secret:
        text: str

        def __repr__(self):
            return "***"

    assert repr(Secret("key")) == "***"
