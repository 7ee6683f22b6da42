"""The Python of a project: its functions, and the classes of its design."""
