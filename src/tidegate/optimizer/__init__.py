"""Rewrites that make a plan cheaper, and change neither its rows nor which are late or fail."""

from tidegate.optimizer.pipeline import optimize

__all__ = ["optimize"]
