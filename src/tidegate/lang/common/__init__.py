"""What the languages share: expressions and types, their grammar, and how they are bound."""

from tidegate.lang.common.standalone import bind_expression, parse_expression

__all__ = ["bind_expression", "parse_expression"]
