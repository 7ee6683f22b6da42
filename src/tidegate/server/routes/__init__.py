"""What the API offers, one file for each of its parts."""
