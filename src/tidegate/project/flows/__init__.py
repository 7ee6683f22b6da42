"""Flows in their project: the nodes of connectors, the checks that span files, and the catalogue."""
