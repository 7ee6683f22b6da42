"""Settings, wherever they are written: how they are read, laid over each other and checked."""
