"""Flows in their project: connectors' nodes, the checks that span files, and the catalogue."""
