"""MATCH_RECOGNIZE: its grammar, its syntax, and how it is bound."""
