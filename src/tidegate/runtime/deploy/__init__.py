"""Editing a running program: what keeps its state, what is rebuilt, and what alarms owe."""
