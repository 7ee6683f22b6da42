"""From the text of a design to its definitions."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from tidegate.diagnostics import Diagnostic, ProgramError, Source, Span
from tidegate.lang.common.limits import MAX_MISTAKES
from tidegate.lang.common.parser import UnreadableError, parse
from tidegate.lang.common.syntax import Syntax, Unreadable, only
from tidegate.lang.common.syntax_errors import Impasse
from tidegate.lang.common.tokens import Lexeme, tokenize, unquote
from tidegate.lang.design.reader import DesignReader
from tidegate.lang.design.syntax import ActionDefinition, DeviceDefinition
from tidegate.lang.tables import DESIGN

# As in DiaSwarm, `^` before a word makes it a name. So are the ends of `Lot-2b` and `Fan-2.stop`,
# which must not be read as numbers.
_OWN_TOKENS = r"""
    //[^\n]* | \^(?=[^\W\d])
    | (?P<NAME> (?<=\^) [^\W\d]\w*
        | (?<=\w-) (?!0[xX] | \d+(?:_|\.?[eE][+-]?)\d) \d+ (?:[^\W\d]\w* | (?=\.[^\W\d])) ) |
"""
_AFTER_THE_NAME = {
    **dict.fromkeys(["STRUCTURE", "ENUMERATION", "ACTION", "STREAM"], ("{",)),
    **dict.fromkeys(["DEVICE", "COMPONENT"], ("{", "EXTENDS")),
    "CONTEXT": ("AS",),
    **dict.fromkeys(["CONTROLLER", "POLICY", "ALARM"], ("{",)),
    "PARAM": ("=",),
}
_RULE_LINES = (
    "a rule's lines are from, with latest, per, when, until, during, at, cooldown, min on, "
    "min off, execute, on clear, repeat every, after and acknowledged by"
)
_LENGTH_HINT = "a length of time is a number and a unit, as in 10 min, 30 s or <24 hr>"


def parse_design(source: Source) -> list[Syntax]:
    """Return the definitions of a file. One with a syntax mistake is `Unreadable`."""
    definitions: list[Syntax] = []
    mistakes: list[Diagnostic] = []
    for lexemes in _pieces(source, tokenize(source, _OWN_TOKENS)):
        try:
            for definition in DesignReader(source).read(parse(DESIGN, source, _marked(lexemes))):
                definitions += (definition, *_inline_actions(definition))
        except ProgramError as error:
            found = (
                (_explain(_without_hyphen(error.impasse)),)
                if isinstance(error, UnreadableError)
                else error.diagnostics
            )
            span = Span(source, lexemes[0].start, lexemes[-1].end)
            definitions.append(Unreadable(span, found, _defined_names(lexemes), ()))
            mistakes += found
            if len(mistakes) >= MAX_MISTAKES:
                raise ProgramError(mistakes) from None
    return definitions


def _marked(lexemes: Sequence[Lexeme]) -> Sequence[Lexeme]:
    """Keep a rule's `at "..."` from being read as AT TIME ZONE, and `on clear` as a join's `on`."""
    marked = list(lexemes)
    for index in range(1, len(lexemes) if lexemes[0].key in ("POLICY", "ALARM") else 0):
        match lexemes[index : index + 3]:
            case [Lexeme(key="AT") as word, Lexeme(kind="STRING" | "QUOTED"), *_]:
                marked[index] = replace(word, kind="_AT_TEXT", key="")
            case [Lexeme(key="ON") as word, Lexeme(key="CLEAR"), Lexeme(key="EXECUTE")]:
                marked[index] = replace(word, kind="_ON_CLEAR", key="")
    return marked


def _inline_actions(definition: Syntax) -> Sequence[Syntax]:
    is_device = isinstance(definition, DeviceDefinition)
    return only(ActionDefinition, definition.walk()) if is_device else ()


def _pieces(source: Source, lexemes: Sequence[Lexeme]) -> Iterator[Sequence[Lexeme]]:
    """Cut a file between definitions, so that a mistake in one does not hide those in others."""
    cuts, depth, closed = [0], 0, False
    inline: list[int] = []  # Actions in a device: its own, unless its closing brace never comes.
    for index, lexeme in enumerate(lexemes):
        may_start = not depth or "\n" in source.text[lexemes[index - 1].end : lexeme.start]
        heading = may_start and _is_heading(lexemes, index)
        in_device = depth > 0 and lexemes[cuts[-1]].key in ("DEVICE", "COMPONENT")
        if heading and in_device and lexeme.key == "ACTION":
            inline.append(index)
        elif index and (heading or (closed and lexeme.key != ";")):
            cuts += (*inline, index)
            inline, depth, closed = [], 0, False
        depth += (lexeme.key == "{") - (lexeme.key == "}")
        if lexeme.key == "}" and depth <= 0:
            inline, closed = [], True
    bounds = pairwise((*cuts, *inline, len(lexemes)))
    return (lexemes[start:end] for start, end in bounds if start < end)


def _is_heading(lexemes: Sequence[Lexeme], index: int) -> bool:
    match lexemes[index : index + 2]:
        case [Lexeme(key="INCLUDE"), Lexeme(kind="STRING" | "QUOTED")]:
            return True
        case [keyword, name] if keyword.key in _AFTER_THE_NAME and name.kind != "SYMBOL":
            end = _end_of_name(lexemes, index + 1)
            return end < len(lexemes) and lexemes[end].key in _AFTER_THE_NAME[keyword.key]
    return False


def _end_of_name(lexemes: Sequence[Lexeme], start: int) -> int:
    end = start + 1
    while end + 1 < len(lexemes) and lexemes[end].key == "-" and lexemes[end + 1].kind != "SYMBOL":
        end += 2
    return end


def _defined_names(lexemes: Sequence[Lexeme]) -> tuple[str, ...]:
    """Guess what an unreadable definition was meant to define."""
    parts = lexemes[1 : _end_of_name(lexemes, 1)]
    name = "".join(unquote(x.text) if x.kind == "QUOTED" else x.text for x in parts)
    return (name,) if parts else ()


def _without_hyphen(impasse: Impasse) -> Impasse:
    """Do not offer a hyphen that would only lengthen a name, or make one of a reserved word."""
    if impasse.expected == {"-"}:
        return replace(impasse, index=impasse.index - 1, expected=frozenset({"<name>"}))
    return (
        impasse if "*" in impasse.expected else replace(impasse, expected=impasse.expected - {"-"})
    )


def _explain(impasse: Impasse) -> Diagnostic:
    found, lexemes, index = impasse.found, impasse.lexemes, impasse.index
    if found.key == "#":
        return impasse.at(found, "`#` is not expected here", "a comment starts with //")
    if index == 0 and found.key in ("CREATE", "SELECT"):
        return impasse.at(found, "a design cannot hold SQL", "move it to a .sql file beside this")
    if lexemes[0].key == "CONTEXT" and index == _end_of_name(lexemes, 1) and found.key == "{":
        hint = f"write context {_defined_names(lexemes)[0]} as Float, or as a structure"
        return impasse.at(found, "a context needs the type of what it publishes", hint)
    if found.key == "EXECUTE" and lexemes[0].key in ("CONTEXT", "STREAM"):
        message = f"a {lexemes[0].key.lower()} cannot act"
        return impasse.at(found, message, "only controllers and rules do; add one that reads it")
    if "HR" in impasse.expected:
        what = f"`{found.text}` is not" if found.kind == "WORD" else "this needs"
        return impasse.at(found, f"{what} a unit of time", _LENGTH_HINT)
    if {"<number>", "INTERVAL"} <= impasse.expected and "CASE" not in impasse.expected:
        return impasse.at(found, "a length of time is needed here", _LENGTH_HINT)
    return _in_lower_case(_with_choices(impasse), impasse)


def _with_choices(impasse: Impasse) -> Diagnostic:
    """Where a line or a definition should start, say which can."""
    diagnostic = impasse.diagnostic()
    if impasse.found.kind != "WORD" or "did you mean" in (diagnostic.hint or ""):
        return diagnostic
    for sign, choices in (
        ("DEVICE", f"a definition starts with {', '.join(_AFTER_THE_NAME).lower()} or include"),
        ("COOLDOWN", _RULE_LINES),
        ("GROUPED", "a contract takes max age, grouped by, every, with, get, publish and do"),
        ("WINDOW", "a processing stream's lines are from, where, create and window"),
    ):
        if sign in impasse.expected:
            return replace(diagnostic, hint=choices)
    return diagnostic


def _in_lower_case(diagnostic: Diagnostic, impasse: Impasse) -> Diagnostic:
    """Spell keywords as designs do."""
    keywords = (impasse.expected | impasse.instead) - {impasse.found.text}

    def lowered(text: str) -> str:
        return re.sub(r"`(\w+)`", lambda m: m[0].lower() if m[1] in keywords else m[0], text)

    return replace(
        diagnostic, message=lowered(diagnostic.message), hint=lowered(diagnostic.hint or "")
    )
