"""Keeps a live run's history, and computes queries over it."""
