"""`retain`: how long history is kept, overall and for a stream."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import field

from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.diagnostics import Mistakes, did_you_mean, mistake
from tidegate.formats.durations import parse_duration
from tidegate.frozen import frozen
from tidegate.plan.names import spelling
from tidegate.project.settings.layers import Layer

_DEFAULT = "default"
_FOREVER = "forever"


@frozen
class Retention:
    """Lengths are in microseconds, and None is for ever."""

    default: int | None = None
    streams: Mapping[str, int | None] = field(default_factory=dict)
    """By name in lower case."""

    def of(self, stream: str) -> int | None:
        return self.streams.get(stream.casefold(), self.default)


def bind_retention(
    layers: Sequence[Layer], inputs: Collection[str], *, whole_project: bool
) -> Retention:
    """`layers` are the sections that have a `retain`, in rising precedence."""
    known = [_DEFAULT, *inputs, *BUILT_IN_STREAMS]
    mistakes = Mistakes()
    lengths: dict[str, int | None] = {}
    for layer in layers:
        given = layer.values["retain"]
        for name, text in given.items() if isinstance(given, dict) else [(_DEFAULT, given)]:
            path = ("retain", name) if isinstance(given, dict) else ("retain",)
            with mistakes.gathered(layer.place(path)):
                if whole_project and not spelling(name, known):
                    hint = did_you_mean(name, known) or f"write one of {', '.join(known)}"
                    raise mistake("unknown-stream", f"history has no stream `{name}`", hint=hint)
                lengths[name.casefold()] = _length(text)
    mistakes.raise_any()
    return Retention(lengths.pop(_DEFAULT, None), lengths)


def _length(text: object) -> int | None:
    if not isinstance(text, str):
        hint = f'write it as in "90 days", or "{_FOREVER}"'
        raise mistake("bad-setting", "`retain` is a length of time, in quotes", hint=hint)
    return None if text.casefold() == _FOREVER else parse_duration(text)
