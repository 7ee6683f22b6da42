"""What may come of a mutant. Anything else is a fault."""

import re

from tests.capped import command

UNREAD, REFUSED, FAILED, RAN = OUTCOMES = ("bad syntax", "refused", "failed", "ran")
"""In the order of how far it got. One that `failed` was sound, and stopped on its input."""


def outcome(finished):
    """Say how a command ended, which is never with a traceback or without a word."""
    assert not re.search("^Traceback|panicked at", finished.err, re.MULTILINE), finished.err
    if finished.status == 0:
        return RAN
    said = finished.out + finished.err
    assert re.search(r"error\[|failed", said), f"status {finished.status}, and only: {said}"
    if finished.status == 1:
        return FAILED
    return UNREAD if re.search(r"error\[(\w+-)?syntax\]", said) else REFUSED


class Trial:
    """A command, and the files that it is given."""

    def __init__(self, files, *arguments):
        self.files, self.arguments = files, arguments

    def __call__(self):
        return outcome(command(self.files, *self.arguments))
