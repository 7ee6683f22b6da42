"""A design's names in Python's spelling. Whatever they hold, the result is a plain identifier."""

import builtins
import keyword
import re
import unicodedata
from collections.abc import Iterable

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")

_IN_ANNOTATIONS = ("bool", "bytes", "dict", "dt", "float", "int", "list", "str", "tuple")
_NOT_FOR_VALUES = (*keyword.kwlist, *_IN_ANNOTATIONS, "self", "framework", "l", "mro")
_IMPORTED = ("Decimal", "Iterable", "Self", "StrEnum")
_NOT_FOR_CLASSES = (*keyword.kwlist, *_IMPORTED, *vars(builtins), "I", "O")


def snake(name: str) -> str:
    return _lettered("_".join(_words(name)).lower(), "n")


def upper(name: str) -> str:
    return _lettered("_".join(_words(name)).upper(), "N")


def pascal(*names: str) -> str:
    words = (word for name in names for word in _words(name))
    return _lettered("".join(word[0].upper() + word[1:] for word in words), "N")


def prose(name: str) -> str:
    """Return a name as a comment or a docstring can hold it."""
    return re.sub(r"[^\w-]+", " ", name).strip()


class Names:
    """Hands out the names of one scope, each once."""

    def __init__(self, reserved: Iterable[str], suffix: str) -> None:
        self._reserved, self._suffix = set(reserved), suffix
        self._taken: set[str] = set()

    @classmethod
    def of_values(cls, *reserved: str) -> "Names":
        return cls((*_NOT_FOR_VALUES, *reserved), "_")

    @classmethod
    def of_classes(cls) -> "Names":
        return cls(_NOT_FOR_CLASSES, "Type")

    def take(self, wanted: str) -> str:
        name = base = wanted + self._suffix if wanted in self._reserved else wanted
        number = 1
        while name in self._taken:
            number += 1
            name = f"{base}{number}"
        self._taken.add(name)
        return name


def _words(name: str) -> list[str]:
    # Python reads identifiers in this form, so two spellings of one would otherwise collide.
    normal = unicodedata.normalize("NFKC", name)
    legal = "".join(letter if f"_{letter}".isidentifier() else " " for letter in normal)
    return list(filter(None, _WORD_BREAK.split(legal)))


def _lettered(name: str, letter: str) -> str:
    name = unicodedata.normalize("NFKC", name)
    return name if name.isidentifier() else letter + name
