"""Places in a user's text."""

from dataclasses import dataclass, field

from tidegate.frozen import frozen


@frozen
class Source:
    """A text that the user wrote, under the name by which they know it."""

    name: str
    text: str = field(repr=False)

    def origin(self, span: "Span") -> "Span":
        """Return what the user wrote for a part of this text, if it was made from another."""
        return span


@dataclass(slots=True, unsafe_hash=True)  # Every word has one, and a frozen one costs double.
class Span:
    """The characters `[start, end)` of a source. Lines and columns count from 1."""

    source: Source
    start: int
    end: int

    @property
    def written(self) -> "Span":
        return self.source.origin(self)

    @property
    def line(self) -> int:
        span = self.written
        return span.source.text.count("\n", 0, span.start) + 1

    @property
    def column(self) -> int:
        span = self.written
        return span.start - span.source.text.rfind("\n", 0, span.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"
