"""The cases of the wide benchmark: inputs that no code has been tuned to."""
