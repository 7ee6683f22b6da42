"""A run on inputs that end, such as files, with the embedded engine."""
