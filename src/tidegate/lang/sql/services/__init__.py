"""Service interfaces, virtual columns and binding patterns."""
