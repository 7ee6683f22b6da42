"""One mistake, and a collector for all those of a program."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from difflib import get_close_matches

from tidegate.diagnostics.errors import ProgramError, RunError
from tidegate.diagnostics.span import Span
from tidegate.frozen import frozen


@frozen
class Diagnostic:
    code: str
    message: str
    span: Span | None = None
    hint: str | None = None

    def __post_init__(self) -> None:
        if self.span:
            object.__setattr__(self, "span", self.span.written)

    @property
    def with_hint(self) -> str:
        return "; ".join(filter(None, [self.message, self.hint]))


def mistake(
    code: str, message: str, span: Span | None = None, hint: str | None = None
) -> ProgramError:
    """Return the error to raise for a single mistake."""
    return ProgramError([Diagnostic(code, message, span, hint)])


def run_error(
    code: str, message: str, span: Span | None = None, hint: str | None = None
) -> RunError:
    """Return the error to raise where a valid program cannot go on."""
    return RunError([Diagnostic(code, message, span, hint)])


@contextmanager
def placed(span: Span | None) -> Iterator[None]:
    """Give `span` to those of the block's mistakes that have no place."""
    mistakes = Mistakes()
    with mistakes.gathered(span):
        yield
        return
    raise ProgramError(mistakes.diagnostics)


@contextmanager
def io_errors(doing: str | None = None) -> Iterator[None]:
    """Report what the system refuses. A closed pipe is only a reader that has seen enough."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = error.strerror or str(error)
        raise run_error("io-error", f"cannot {doing}: {cause}" if doing else cause) from None


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """Return a hint that names the closest known spelling, if one is close."""
    spellings = {candidate.casefold(): candidate for candidate in known}
    closest = get_close_matches(name.casefold(), spellings, n=1)
    return f"did you mean `{spellings[closest[0]]}`?" if closest else None


class Mistakes:
    """Gathers diagnostics, so that one check reports all of them."""

    def __init__(self) -> None:
        self._found: dict[Diagnostic, None] = {}

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return list(self._found)

    @diagnostics.setter
    def diagnostics(self, diagnostics: Iterable[Diagnostic]) -> None:
        self._found = dict.fromkeys(diagnostics)

    def add(self, diagnostic: Diagnostic) -> None:
        self._found[diagnostic] = None

    def record(self, error: ProgramError, span: Span | None = None) -> None:
        """Mistakes with no place get `span`."""
        for diagnostic in error.diagnostics:
            self.add(replace(diagnostic, span=diagnostic.span or span))

    def gathered(self, span: Span | None = None) -> "_Gathering":
        """Record what the block raises, and go on."""
        return _Gathering(self, span)

    def raise_any(self) -> None:
        if self._found:
            raise ProgramError(sorted(self._found, key=_place))


class _Gathering:
    """A check enters thousands of these, and `contextmanager` would make each cost thrice."""

    def __init__(self, mistakes: Mistakes, span: Span | None) -> None:
        self._mistakes, self._span = mistakes, span

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _trace: object) -> bool:
        if not isinstance(error, ProgramError):
            return False
        self._mistakes.record(error, self._span)
        return True


def _place(diagnostic: Diagnostic) -> tuple[str, int]:
    span = diagnostic.span
    return (span.source.name, span.start) if span else ("", 0)
