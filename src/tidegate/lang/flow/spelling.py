"""Settings as pieces of SQL that remember where they were written.

A piece is a string with marks round it, so that a node is spelt with plain f-strings. The marks are
control characters, which no setting may hold.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tidegate.diagnostics import Diagnostic, Mistakes, ProgramError, Span, did_you_mean, mistake
from tidegate.functions.times.intervals import read_interval
from tidegate.lang.common.tokens import tokenize
from tidegate.lang.flow.places import FlowFile, JsonPath, Piece, Spelt, pointer
from tidegate.lang.flow.settings import Setting
from tidegate.lang.sql.parsing import parse_sql
from tidegate.lang.sql.quoting import quoted, string
from tidegate.lang.sql.syntax import Query

Values = dict[str, Any]
"""By setting: marked SQL, a list of that or of rows, a choice or a number; or None."""

_MARKED = re.compile("\x01([0-9]+)\x02([^\x03]*)\x03")
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
_PARAM = re.compile(r"[^\W\d]\w*")
_LENGTH = re.compile(r"(?:[0-9.]+ *[a-zA-Z]+ *)+")
_COUNT = re.compile(r"([0-9]+)\s*(?:rows?|tuples?)", re.IGNORECASE)
_EVERYDAY_TYPE = re.compile(r"\w+")
_COULD_REACH_OUT = re.compile(r"""[][(){};'"`]|--|/[/*]""")
_LONGEST_NAME = 1_000
_MOST_DIGITS = 18
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")


class Speller:
    def __init__(self, file: FlowFile) -> None:
        self.file = file
        self._origins: list[tuple[JsonPath, bool]] = []
        self._written: dict[JsonPath, tuple[Setting, str]] = {}

    def marked(self, text: str, path: JsonPath, *, verbatim: bool = False) -> str:
        self._origins.append((path, verbatim))
        return f"\x01{len(self._origins) - 1}\x02{text}\x03"

    def source(self, text: str, path: JsonPath) -> Spelt:
        """Return a node's text without its marks."""
        parts = _MARKED.split(text)
        plain, pieces = parts[0], []
        for number, piece, after in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
            pieces.append(Piece(len(plain), len(plain) + len(piece), *self._origins[int(number)]))
            plain += piece + after
        return Spelt(self.file.name, plain, self.file, path, pieces)

    def values(
        self, settings: Sequence[Setting], given: Mapping[str, Any], path: JsonPath, own: Mistakes
    ) -> Values:
        values: Values = {}
        for setting in settings:
            at, value = (*path, setting.name), given.get(setting.name)
            values[setting.name] = [] if setting.widget in ("columns", "rows") else None
            if any(values[name] not in allowed for name, allowed in setting.only_if.items()):
                continue
            if value is None or (isinstance(value, str) and not value.strip()):
                value = setting.default
            with own.gathered(pointer(self.file, at)):
                if value is not None:
                    values[setting.name] = self._value(setting, value, at, own)
                elif setting.required:
                    raise _missing(setting)
        return values

    def unknown(
        self, settings: Sequence[Setting], given: Mapping[str, Any], path: JsonPath, own: Mistakes
    ) -> None:
        known = [each.name for each in settings]
        for key in given.keys() - known:
            hint = did_you_mean(key, known) or f"the settings here are {', '.join(known) or 'none'}"
            place = self.file.place((*path, key), key=True)
            own.add(Diagnostic("unknown-setting", f"there is no setting `{key}`", place, hint))

    def syntax_mistakes(self, source: Spelt) -> list[Diagnostic]:
        """Read each piece alone, so that no message speaks of text that the user never wrote."""
        found: list[Diagnostic] = []
        for path in dict.fromkeys(piece.path for piece in source.pieces if piece.is_verbatim):
            found += self._alone(*self._written[path], path)
        return found

    def _alone(self, setting: Setting, text: str, path: JsonPath) -> Sequence[Diagnostic]:
        piece = self.marked(text, path, verbatim=True)
        around = {"sql": "{}", "type": "SELECT NULL::{}"}.get(setting.widget, "SELECT 1 WHERE {}")
        match parse_sql(self.source(around.format(piece), path)):
            case [Query()]:
                return ()
            case [statement] if hasattr(statement, "diagnostics"):
                return list(statement.diagnostics)
        hint = "write one SELECT, and declare anything else in a .sql file"
        return [Diagnostic("syntax", "this is not a query", pointer(self.file, path), hint)]

    def _value(self, setting: Setting, value: Any, path: JsonPath, own: Mistakes) -> Any:
        match setting.widget:
            case "rows":
                if not (isinstance(value, list) and all(isinstance(x, dict) for x in value)):
                    keys = ", ".join(f'"{part.name}": ...' for part in setting.parts)
                    raise _bad(setting, f"write a list of rows, as in [{{{keys}}}]")
                for place, row in enumerate(value):
                    self.unknown(setting.parts, row, (*path, place), own)
                return [self.values(setting.parts, x, (*path, i), own) for i, x in enumerate(value)]
            case "columns":
                names = value if isinstance(value, list) else [value]
                return [self._text(setting, x, (*path, i)) for i, x in enumerate(names)]
            case "integer":
                if type(value) is not int or not 0 < value < 10**_MOST_DIGITS:
                    raise _bad(setting, "write a whole number, 1 or more")
            case "boolean":
                if not isinstance(value, bool):
                    raise _bad(setting, "write true or false")
            case "choice":
                if (value := str(value).lower()) not in setting.choices:
                    choices = f"use one of {', '.join(setting.choices)}"
                    raise _bad(setting, did_you_mean(value, setting.choices) or choices)
            case _:
                return self._text(setting, value, path)
        return value

    def _text(self, setting: Setting, value: Any, path: JsonPath) -> str:
        if not isinstance(value, str | int | float) or not str(value).strip():
            raise _bad(setting, "write it as a string")
        if _CONTROL.search(text := str(value)):
            raise _bad(setting, "it holds a control character; type it again")
        if setting.objection and (objection := setting.objection(text)):
            raise _bad(setting, objection)
        match setting.widget:
            case "text":
                return self.marked(string(text), path)
            case "column" | "columns" | "name":
                if "\n" in text or len(text) > _LONGEST_NAME:
                    raise _bad(setting, f"a name is one line of at most {_LONGEST_NAME:,} letters")
                return self.marked(quoted(text), path)
            case "duration":
                return self.marked(_length(text.strip()), path)
            case "bracket":
                return self._policy(setting, text, path)
            case "argument" if _LENGTH.fullmatch(text.strip()) and _is_length(text):
                return self.marked(_length(text.strip()), path)
            case "type":
                return self._verbatim(setting, text, path)
        return f"({self._verbatim(setting, text, path)})"

    def _policy(self, setting: Setting, text: str, path: JsonPath) -> str:
        if condition := re.match(r"\s*when\b", text, re.IGNORECASE):
            blanked = " " * condition.end() + text[condition.end() :]
            return f"WHEN ({self._verbatim(setting, blanked, path)})"
        count = _COUNT.fullmatch(text := text.strip())
        return self.marked(f"{count[1]} TUPLES" if count else _length(text), path)

    def _verbatim(self, setting: Setting, text: str, path: JsonPath) -> str:
        """Return SQL that cannot reach outside the brackets that are put round it."""
        if setting.widget == "sql":
            text = re.sub(r";\s*\Z", "", text)
        self._written[path] = setting, text
        piece, depth = self.marked(text, path, verbatim=True), 0
        if setting.widget != "type" and not _COULD_REACH_OUT.search(text):
            return piece
        source = self.source(piece, path)
        for lexeme in tokenize(source):
            depth += (lexeme.key in _OPENERS) - (lexeme.key in _CLOSERS)
            if lexeme.key == ";":
                span, hint = Span(source, lexeme.start, lexeme.end), "remove it, and what follows"
                raise mistake("syntax", "a `;` is not expected here", span, hint)
            if depth < 0 or lexeme.kind == "UNCLOSED":
                depth = -1
                break
        is_unusual_type = setting.widget == "type" and not _EVERYDAY_TYPE.fullmatch(text)
        if (depth or is_unusual_type) and (found := self._alone(setting, text, path)):
            raise ProgramError(found)
        return piece + "\n" * ("--" in text or "//" in text)


def plain(piece: str) -> str:
    """Return the SQL of a piece, without its marks."""
    return _MARKED.sub(r"\2", piece)


def _is_length(text: str) -> bool:
    try:
        read_interval(text, None, None, None)
    except ProgramError:
        return False
    return True


def _length(text: str) -> str:
    """A word is a `param`, or one such as `now`."""
    if _PARAM.fullmatch(text):
        return quoted(text)
    if not _is_length(text):
        hint = 'write a number and a unit, such as "10 s", "5 min" or "2 hr"'
        raise mistake("bad-duration", f"`{text}` is not a length of time", hint=hint)
    return f"INTERVAL {string(text)}"


def _missing(setting: Setting) -> ProgramError:
    example = f"for example, {setting.example}" if setting.example else setting.help or None
    return mistake("missing-setting", f"`{setting.name}` is not filled in", hint=example)


def _bad(setting: Setting, hint: str) -> ProgramError:
    return mistake("bad-setting", f"the setting `{setting.name}` is not valid", hint=hint)
