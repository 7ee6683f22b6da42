"""Bracket windows, dynamic relations, COLLAPSE and the streaming operators."""
