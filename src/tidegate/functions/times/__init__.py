"""Instants, intervals, units and formats of time, as users write them."""
