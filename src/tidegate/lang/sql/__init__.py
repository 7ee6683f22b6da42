"""SQL: from the text of a program to its catalog."""

from tidegate.lang.sql.parsing import parse_sql
from tidegate.lang.sql.program import compile_program
from tidegate.lang.sql.syntax import Statement

__all__ = ["Statement", "compile_program", "parse_sql"]
