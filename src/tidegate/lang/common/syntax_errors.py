"""Saying in plain words why the parser cannot go on."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

from tidegate.diagnostics import Diagnostic, Source, Span
from tidegate.frozen import frozen
from tidegate.lang.common.tokens import Lexeme

_CLOSERS = {"(": ")", "[": "]", "{": "}", "CASE": "END"}
_CONTINUATIONS = frozenset(
    "= == <> != < <= > >= <=> + - * / % || :: . [ ( => AND OR NOT IS IN BETWEEN LIKE ILIKE SIMILAR "  # noqa: SIM905
    "& | -> ->> DIV RLIKE AT ESCAPE IGNORE RESPECT PLACING ISNULL NOTNULL".split()
)
_KINDS = {"<name>": "a name", "<number>": "a number", "<string>": "a string", "<end>": "the end"}
_MOST_SHOWN = 6
_LONGEST_QUOTED = 30
_OTHER_LANGUAGES = {
    "&": "write AND",
    "|": "write OR",
    "!": "write NOT",
    "^": "write power(x, y)",
    "~": "write regexp_like(s, pattern), or bitnot(x)",
    "#": "a comment starts with --",
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "use straight quotes: 'text' or \"name\""),
}


@frozen
class Impasse:
    """The parser cannot take `lexemes[index]`.

    Where it read the word before as a name, `instead` is what else could have stood there.
    """

    source: Source
    lexemes: Sequence[Lexeme]
    index: int
    expected: frozenset[str]
    instead: frozenset[str]

    @property
    def found(self) -> Lexeme:
        end = self.lexemes[-1].end if self.lexemes else 0
        return (
            self.lexemes[self.index] if self.index < len(self.lexemes) else Lexeme("", "", end, end)
        )

    @property
    def previous(self) -> Lexeme:
        return self.lexemes[self.index - 1] if self.index else Lexeme("", "", 0, 0)

    def at(self, lexeme: Lexeme, message: str, hint: str, code: str = "syntax") -> Diagnostic:
        return Diagnostic(code, message, Span(self.source, lexeme.start, lexeme.end), hint)

    def diagnostic(self) -> Diagnostic:
        found = self.found
        if found.kind == "UNCLOSED":
            comment = found.text.startswith("/*")
            what = "comment" if comment else "string" if found.text[0] == "'" else "quoted name"
            hint = f"end it with {'*/' if comment else found.text[0]}"
            return self.at(found, f"this {what} is never closed", hint)
        for word, keywords in ((found, self.expected), (self.previous, self.instead)):
            if keyword := _misspelt(word, keywords):
                return self.at(word, f"`{word.text}` is not expected here", keyword)
        shown = found.text.partition("\n")[0][:_LONGEST_QUOTED]
        if wanted := self._wanted():
            message = f"expected {wanted}, but " + (
                f"found `{shown}`" if shown else "the text ends"
            )
        else:
            message = f"`{shown}` is not expected here" if shown else "the text ends too early"
        return self.at(found, message, self._hint())

    def _wanted(self) -> str | None:
        """Name what could come next, unless there is too much choice for that to help."""
        expected = self.expected
        if "CASE" in expected:
            return "an expression"
        if "BETWEEN" in expected and "LIKE" in expected:
            expected = (expected - _CONTINUATIONS - {"<name>"}) or expected
        if len(expected) > _MOST_SHOWN:
            return None
        *first, last = (_KINDS.get(text, f"`{text}`") for text in sorted(expected))
        return f"{', '.join(first)} or {last}" if first else last

    def _hint(self) -> str:
        found, previous = self.found, self.previous
        if found.text in _OTHER_LANGUAGES:
            return _OTHER_LANGUAGES[found.text]
        if previous.text == "," and (found.kind != "SYMBOL" or found.text in ")]},"):
            return "remove the comma before it, or add what is missing"
        opener = self._unclosed()
        if (
            opener
            and _CLOSERS[opener.key] in self.expected
            and (not found.text or "END" in self.expected or found.key == "FROM")
        ):
            place = Span(self.source, opener.start, opener.end)
            return (
                f"the `{opener.text}` at line {place.line}, column {place.column} "
                f"still needs its `{_CLOSERS[opener.key]}`"
            )
        if opener is None and found.text and found.text in ")]}":
            return f"this `{found.text}` closes nothing; remove it"
        if found.kind == "WORD" and "<name>" in self.expected and "<end>" not in self.expected:
            return f'something is missing before it; if it is a name, write "{found.text}"'
        if "," in self.expected and found.kind not in ("SYMBOL", ""):
            return "is a comma or an operator missing before it?"
        return f"check what follows `{previous.text}`" if previous.text else "check how it starts"

    def _unclosed(self) -> Lexeme | None:
        openers: list[Lexeme] = []
        for lexeme in self.lexemes[: self.index]:
            if lexeme.key in _CLOSERS:
                openers.append(lexeme)
            elif openers and lexeme.key == _CLOSERS[openers[-1].key]:
                openers.pop()
        return openers[-1] if openers else None


def _misspelt(word: Lexeme, keywords: Collection[str]) -> str | None:
    if word.kind != "WORD" or word.key in keywords or not 2 < len(word.key) < _LONGEST_QUOTED:
        return None
    closest = get_close_matches(word.key, sorted(keywords), n=1, cutoff=0.75)
    return f"did you mean `{closest[0]}`?" if closest else None
