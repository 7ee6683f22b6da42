"""Tidegate turns sensor streams into decisions and actions."""
