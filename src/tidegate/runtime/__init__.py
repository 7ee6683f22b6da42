"""The loop that takes rows from inputs, through the engine, to outputs."""
