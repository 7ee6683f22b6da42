"""Contexts and controllers: from their contracts to the nodes that run them."""
