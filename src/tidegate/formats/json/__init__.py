"""JSON lines, JSON documents and SenML."""
