"""Where the rows of streams and tables come from, and what their columns and times are."""
