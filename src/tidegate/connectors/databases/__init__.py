"""What PostgreSQL and SQLite share: reading a table, polling one, and writing one."""
