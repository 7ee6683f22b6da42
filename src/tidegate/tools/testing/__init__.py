"""Given these rows, expect these results and actions, on a virtual clock."""

SUFFIX = ".test.toml"
