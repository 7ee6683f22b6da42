"""The live runtime: a core that is a function of the journal, and what drives it."""
