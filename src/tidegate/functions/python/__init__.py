"""A user's Python as a function: its type hints, its values, its source and what it prints."""
