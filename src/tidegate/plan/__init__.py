"""The typed plan that every front end builds and every engine runs."""
