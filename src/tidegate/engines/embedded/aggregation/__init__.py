"""Aggregates, worked out on whole frames: by group, over stretches of rows, and over windows."""
