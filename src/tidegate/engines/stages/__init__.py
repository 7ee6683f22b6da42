"""Runs a plan in stages, each split among tasks."""
