"""Row patterns: their form, their automaton, and what conditions and measures read of a match."""
