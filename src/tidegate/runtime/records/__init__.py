"""An input's records on their way to the engine, and the account of what became of each."""
