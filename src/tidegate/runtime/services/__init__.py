"""Makes the calls that leave the engine, and brings back their replies."""

MEASURES_FILE = "calls.json"
"""In a state folder, what the last run measured of its calls."""
