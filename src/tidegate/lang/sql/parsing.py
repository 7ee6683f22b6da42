"""From the text of a file to its statements."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from tidegate.diagnostics import Diagnostic, ProgramError, Source, Span
from tidegate.lang.common.limits import MAX_MISTAKES
from tidegate.lang.common.parser import UnreadableError, parse
from tidegate.lang.common.syntax import Unreadable
from tidegate.lang.common.syntax_errors import Impasse
from tidegate.lang.common.tokens import Lexeme, tokenize, unquote
from tidegate.lang.sql.patterns.reader import PatternReader
from tidegate.lang.sql.relations.reader import RelationReader
from tidegate.lang.sql.services.reader import ServiceReader
from tidegate.lang.sql.syntax import Statement
from tidegate.lang.sql.templates.reader import TemplateReader
from tidegate.lang.tables import SQL

_INSTEAD = {
    "WITH RECURSIVE": "write each step as a query of its own",
    "INSERT INTO": "write CREATE SINK name WITH (url = '...') AS SELECT ...",
    "SELECT TOP": "end the query with LIMIT",
    "DISTINCT ON": "use QUALIFY ROW_NUMBER() OVER (PARTITION BY ... ORDER BY ...) = 1",
    "LATERAL (": "put the subquery in SELECT or WHERE, or use UNNEST",
    "MAP [": "write a structure, as in {a: 1}, or use json_object",
    "MAP <": "use STRUCT<name type, ...>, or a STRING with json_value",
}
_OTHER_STATEMENTS = {
    "SET": "put settings in tidegate.toml, and give a parameter with --set",
    "EXPLAIN": "run `tidegate explain`",
    **dict.fromkeys(["SHOW", "DESCRIBE"], "run `tidegate preview` on an input"),
    **dict.fromkeys(["FROM", "TABLE"], "start the query with SELECT * FROM"),
    **dict.fromkeys(["DROP", "ALTER", "USE"], "remove it: a program's files are its whole catalog"),
}
_OPENINGS = ("CREATE", "SELECT", "ISTREAM", "DSTREAM", "RSTREAM")
_CLAUSES = ("SELECT", "FROM", "WHERE", "GROUP BY", "HAVING", "QUALIFY", "ORDER BY", "LIMIT")


class _Reader(ServiceReader, PatternReader, TemplateReader, RelationReader):
    """Has a method for each rule of the grammar."""


def parse_sql(source: Source) -> list[Statement]:
    """Return the statements of a file.

    One with a syntax mistake is `Unreadable`, so that `compile_program` can report it together
    with the mistakes of the others.
    """
    statements: list[Statement] = []
    mistakes: list[Diagnostic] = []
    for lexemes in _split(tokenize(source)):
        statements.append(statement := _statement(source, lexemes))
        mistakes += statement.diagnostics if isinstance(statement, Unreadable) else ()
        if len(mistakes) >= MAX_MISTAKES:
            raise ProgramError(mistakes)
    return statements


def _split(lexemes: Sequence[Lexeme]) -> Iterator[Sequence[Lexeme]]:
    """A statement ends at a `;`, which a WINDOW, or one that ends in braces, can do without."""
    start = 0
    for place, (lexeme, following) in enumerate(pairwise([*lexemes, None])):
        assert lexeme is not None
        closing = ("}", ")") if lexemes[start].key == "WINDOW" else ("}",)
        is_last = following is None or (lexeme.key in closing and _opens(lexemes, place + 1))
        if lexeme.key == ";" or is_last:
            if own := lexemes[start : place + (lexeme.key != ";")]:
                yield own
            start = place + 1


def _opens(lexemes: Sequence[Lexeme], place: int) -> bool:
    """A WITH starts a query, unless settings follow it."""
    first, *rest = (each.key for each in lexemes[place : place + 2])
    return first in _OPENINGS or (first == "WITH" and rest != ["("])


def _statement(source: Source, lexemes: Sequence[Lexeme]) -> Statement:
    try:
        statement: Statement = _Reader(source).read(parse(SQL, source, lexemes))
        return statement
    except UnreadableError as error:
        diagnostics: tuple[Diagnostic, ...] = (_explain(error.impasse),)
    except ProgramError as error:
        diagnostics = error.diagnostics
    span = Span(source, lexemes[0].start, lexemes[-1].end)
    return Unreadable(span, diagnostics, *_defined_names(lexemes))


def _defined_names(lexemes: Sequence[Lexeme]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Guess the streams and functions that an unreadable statement was meant to define."""
    streams: list[str] = []
    functions: list[str] = []
    for start, lexeme in enumerate(lexemes):
        if lexeme.key == "CREATE" or (start == 0 and lexeme.key not in ("SELECT", "WITH")):
            head = lexemes[start + 1 : start + 10]
            for word, following in pairwise(head):
                if following.key in ("(", "{", "AS", "WITH", "SELECT") or following is head[-1]:
                    name = unquote(word.text) if word.kind == "QUOTED" else word.text
                    is_function = any(each.key == "FUNCTION" for each in head)
                    (functions if is_function else streams).append(name)
                    break
    return tuple(streams), tuple(functions)


def _explain(impasse: Impasse) -> Diagnostic:
    found, lexemes, index = impasse.found, impasse.lexemes, impasse.index
    if index == 0 and found.key in _OTHER_STATEMENTS:
        message = f"a statement cannot start with {found.key}"
        return impasse.at(found, message, _OTHER_STATEMENTS[found.key], "not-supported")
    words = [lexeme.key for lexeme in lexemes]
    for place, word in enumerate(words[: index + 3]):
        nearby = place >= index - (3 if word in ("LATERAL", "MAP") else 2)
        for phrase in (word, " ".join(words[place : place + 2])):
            if nearby and phrase in _INSTEAD:
                message = f"{phrase.rstrip(' (<[')} is not supported"
                return impasse.at(lexemes[place], message, _INSTEAD[phrase], "not-supported")
    if "<end>" in impasse.expected and found.key in _OPENINGS:
        message = f"the statement before this {found.key} has not ended"
        return impasse.at(found, message, "end each statement with `;`")
    clause = next((each for each in _CLAUSES if each.split()[0] == found.key), None)
    if clause and ("<end>" in impasse.expected or "UNION" in impasse.expected):
        hint = f"each clause comes once, in the order {', '.join(_CLAUSES)}"
        return impasse.at(found, f"{clause} cannot come here", hint)
    return impasse.diagnostic()
