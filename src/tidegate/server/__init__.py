"""`tidegate serve`: a running project behind a REST API, and the workbench that uses it."""
