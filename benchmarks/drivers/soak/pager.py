def note(sensor: str) -> None:
    """Each sensor is a target with a queue of its own, as it would be behind a webhook."""
