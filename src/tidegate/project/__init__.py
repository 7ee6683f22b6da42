"""Loads a folder, checks its bindings, and infers the columns that it does not declare."""
