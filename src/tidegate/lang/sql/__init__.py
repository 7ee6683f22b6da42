"""SQL: its statements, and how they are bound."""

from tidegate.lang.sql.parsing import parse_sql

__all__ = ["parse_sql"]
