"""What is known of an edge node: its session, its count of messages, and its births."""

import json
import math
from dataclasses import dataclass, field

from tidegate.connectors.receiving import saved_in
from tidegate.connectors.sparkplug.metrics import Birth

_NUMBERS = 256
_BETWEEN_REQUESTS = 5.0


@dataclass
class Edge:
    births: dict[str, Birth] = field(default_factory=dict)
    """Of those that are alive, by their ids: the node's own, and its devices'."""
    unborn: set[str] = field(default_factory=set)
    """The devices from before the node's last birth that have not had theirs since."""
    session: int | None = None
    """The `bdSeq` of its birth, which its death repeats."""
    seq: int | None = None
    skew: int = 0
    """By how many milliseconds its clock is ahead of ours."""
    was_unheard: bool = True
    """Whether Tidegate has been away since its last message."""
    is_dead: bool = False
    owes_births: bool = False
    asked: float = -math.inf

    def count(self, seq: int) -> bool:
        """Take a message's number, and return whether the node's birth may have been missed."""
        expected = None if self.seq is None else (self.seq + 1) % _NUMBERS
        was_unheard, self.was_unheard, self.seq = self.was_unheard, False, seq
        if seq == expected:
            return False
        self.owes_births = True
        return was_unheard or not expected or seq < expected

    def is_to_be_asked(self, now: float) -> bool:
        is_due = self.owes_births and now - self.asked >= _BETWEEN_REQUESTS
        if is_due:
            self.asked = now
        return is_due

    def saved(self, member: str) -> str:
        """Return the cursor of the node or of a device, which is empty once it has died."""
        if (birth := self.births.get(member)) is None:
            return ""
        return json.dumps({"session": self.session, "types": birth.types, "aliases": birth.aliases})

    def restore(self, member: str, cursor: str) -> None:
        if "aliases" in (saved := saved_in(cursor)):
            aliases = {int(alias): name for alias, name in saved["aliases"].items()}
            self.births[member] = Birth(saved["types"], aliases)
            self.session = saved["session"] if member.count("/") == 1 else self.session
