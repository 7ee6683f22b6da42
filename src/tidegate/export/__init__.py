"""Programs printed for other tools: so far, the Python framework of a design."""
