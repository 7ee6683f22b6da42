"""Policies and alarms: from their lines to the nodes that run them."""
