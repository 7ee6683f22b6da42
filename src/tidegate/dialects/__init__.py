"""Plans as the SQL of other engines. A form exists only where it means exactly the same."""
