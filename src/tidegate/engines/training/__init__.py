"""Training models. `fitting` decides all that two engines must agree on, and each does the rest."""
