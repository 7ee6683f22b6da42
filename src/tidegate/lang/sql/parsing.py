"""From the text of a file to its statements."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from pathlib import Path

from tidegate.diagnostics import Diagnostic, ProgramError, Source, Span
from tidegate.lang.common.parser import EXPRESSION_GRAMMAR, Parser, UnreadableError
from tidegate.lang.common.syntax_errors import Impasse
from tidegate.lang.common.tokens import Lexeme, tokenize, unquote
from tidegate.lang.sql.statement_reader import StatementReader
from tidegate.lang.sql.syntax import Statement, Unreadable

_PARSER = Parser("statement", EXPRESSION_GRAMMAR, Path(__file__).with_name("sql.lark"))

_UNSUPPORTED = {
    "MATCH_RECOGNIZE (": "compare neighbouring rows with LAG(x) OVER (...)",
    "SERVICE INTERFACE": "wrap the call in a Python function",
    "DYNAMIC RELATION": "declare the input with CREATE STREAM",
    "STREAMING ON": "remove it: a query gives its rows as a stream",
    "WITH RECURSIVE": "write each step as a query of its own",
    "INSERT INTO": "write CREATE SINK name WITH (url = '...') AS SELECT ...",
    "DISTINCT ON": "use QUALIFY ROW_NUMBER() OVER (PARTITION BY ... ORDER BY ...) = 1",
    "LATERAL (": "put the subquery in SELECT or WHERE, or use UNNEST",
    "MAP <": "use STRUCT<name type, ...>, or a STRING with json_value",
}


def parse_sql(source: Source) -> list[Statement]:
    """Return the statements of a file.

    One with a syntax mistake is `Unreadable`, so that `compile_program` can report it together
    with the mistakes of the others.
    """
    runs = groupby(tokenize(source), key=lambda lexeme: lexeme.key == ";")
    return [_statement(source, list(lexemes)) for is_separator, lexemes in runs if not is_separator]


def _statement(source: Source, lexemes: Sequence[Lexeme]) -> Statement:
    try:
        statement: Statement = StatementReader(source).read(_PARSER.parse(source, lexemes))
        return statement
    except UnreadableError as error:
        diagnostics: tuple[Diagnostic, ...] = (_explain(error.impasse),)
    except ProgramError as error:
        diagnostics = error.diagnostics
    span = Span(source, lexemes[0].start, lexemes[-1].end)
    return Unreadable(span, diagnostics, *_defined_names(lexemes))


def _defined_names(lexemes: Sequence[Lexeme]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Guess the streams and functions that an unreadable statement was meant to define."""
    streams, functions = [], []
    for start, lexeme in enumerate(lexemes):
        if lexeme.key == "CREATE" or (start == 0 and lexeme.key not in ("SELECT", "WITH")):
            head = lexemes[start + 1 : start + 10]
            for word, following in pairwise(head):
                if following.key in ("(", "AS", "WITH", "SELECT") or following is head[-1]:
                    name = unquote(word.text) if word.kind == "QUOTED" else word.text
                    is_function = any(each.key == "FUNCTION" for each in head)
                    (functions if is_function else streams).append(name)
                    break
    return tuple(streams), tuple(functions)


def _explain(impasse: Impasse) -> Diagnostic:
    found, previous = impasse.found, impasse.previous
    nearby = impasse.lexemes[max(0, impasse.index - 3) : impasse.index + 5]
    for first, second in pairwise(nearby):
        if hint := _UNSUPPORTED.get(phrase := f"{first.key} {second.key}"):
            return impasse.at(
                first, f"{phrase.rstrip(' (<')} is not supported", hint, "not-supported"
            )
    if any(each.key == "MATCH_RECOGNIZE" for each in impasse.lexemes[: impasse.index]):
        first = next(each for each in impasse.lexemes if each.key == "MATCH_RECOGNIZE")
        hint = _UNSUPPORTED["MATCH_RECOGNIZE ("]
        return impasse.at(first, "MATCH_RECOGNIZE is not supported", hint, "not-supported")
    if found.key == "[" and ("JOIN" in impasse.expected or previous.key == "AS"):
        hint = "use TUMBLE, HOP or an OVER frame"
        return impasse.at(found, "bracket windows are not supported", hint, "not-supported")
    for word in (found, previous):
        if word.key == "COLLAPSE":
            return impasse.at(word, "COLLAPSE is not supported", "use GROUP BY", "not-supported")
    if found.key in ("CREATE", "SELECT") and "<end>" in impasse.expected:
        message = f"the statement before this {found.key} has not ended"
        return impasse.at(found, message, "end each statement with `;`")
    return impasse.diagnostic()
