"""The steps of policies and alarms."""

STEPS: dict = {}
