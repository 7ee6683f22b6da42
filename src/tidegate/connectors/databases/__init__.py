"""What the inputs from PostgreSQL and SQLite share."""
