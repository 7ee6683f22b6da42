"""Engines run a plan. None of them sees source text."""
