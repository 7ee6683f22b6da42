"""What a live run adds to the engine: partitions, silence, outages and tables that change."""
