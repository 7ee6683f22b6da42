"""Compiles designs, with any SQL beside them."""

import pytest

from tests.lang.programs import Surroundings
from tidegate.diagnostics import ProgramError, Source
from tidegate.lang.design.parsing import parse_design
from tidegate.lang.program import compile_program
from tidegate.lang.sql import parse_sql
from tidegate.project.params import constant


def compile_design(tide, sql="", implementations=None, params=None, bound=()):
    """`bound` names the inputs that have a binding, such as `Fan.instances`."""
    statements = parse_design(Source("design.tide", tide)) + parse_sql(Source("query.sql", sql))
    values = {name: constant(name, value, "UTC") for name, value in (params or {}).items()}
    surroundings = Surroundings(inferred=dict.fromkeys(bound), params=values)
    return compile_program(statements, surroundings, implementations)


def mistakes_in_design(tide, sql="", **more):
    with pytest.raises(ProgramError) as raised:
        compile_design(tide, sql, **more)
    return raised.value.diagnostics
