"""Text to tokens. Whether a word is a keyword is left to the parser."""

import re
from functools import cache

from tidegate.diagnostics import Source, Span, mistake
from tidegate.frozen import record
from tidegate.lang.common.limits import MAX_TOKENS, SPLIT_IT, require_short

_TOKENS = r"""
      (?P<SKIP>     \Z | --[^\n]* | /\*.*?\*/ )
    | (?P<BLOB>     [xX]'(?:[0-9a-fA-F]{2})*+' )
    | (?P<WORD>     [^\W\d][\w$]* )
    | (?P<NUMBER>   0[xX][0-9a-fA-F]{1,32}
                    | (?:[0-9]+(?:_[0-9]+)*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)? )
    | (?P<STRING>   '(?:[^']++|'')*+' )
    | (?P<QUOTED>   "(?:[^"\n]++|"")*+" | `(?:[^`\n]++|``)*+` )
    | (?P<UNCLOSED> /\*.* | ['"`][^\n;]* )
    | (?P<SYMBOL>   <=> | ->> | -> | <= | >= | <> | != | == | => | :: | \|\| | . )
"""


@record
class Lexeme:
    kind: str
    text: str
    start: int
    end: int
    key: str = ""
    """How a grammar would spell a word or a symbol."""


def tokenize(source: Source, own_tokens: str = "") -> list[Lexeme]:
    """`own_tokens` are a language's alternatives, tried first. One with no name is skipped."""
    require_short(source)
    lexemes: list[Lexeme] = []
    for match in _pattern(own_tokens).finditer(source.text):
        if (kind := match.lastgroup) and kind != "SKIP":
            text, (start, end) = match[kind], match.span(kind)
            key = text.upper() if kind in ("WORD", "SYMBOL") else ""
            lexemes.append(Lexeme(kind, text, start, end, key))
            if len(lexemes) > MAX_TOKENS:
                message = f"this program is too long; the limit is {MAX_TOKENS:,} words and symbols"
                raise mistake("limit", message, Span(source, start, end), SPLIT_IT)
    return lexemes


@cache
def _pattern(own_tokens: str) -> re.Pattern[str]:
    return re.compile(rf"[\s\ufeff]*+ (?: {own_tokens} {_TOKENS} )", re.VERBOSE | re.DOTALL)


def unquote(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0])
