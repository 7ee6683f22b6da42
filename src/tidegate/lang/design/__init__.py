"""Designs: devices, contexts, controllers, streams and rules, from `.tide` files."""
