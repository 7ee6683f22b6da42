"""What an exported application stands on. Each gets a copy of the definitions that it uses.

Only `hosting.py` may import the rest of Tidegate, and only inside its functions.
"""
