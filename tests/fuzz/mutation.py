"""Small changes to real texts. Most keep the syntax, so that a mutant gets past the parser."""

import json
import re
from collections import defaultdict
from copy import deepcopy

_TOKEN = re.compile(
    r"""\s*(?:'[^'\n]*'|"[^"\n]*"|\d+(?:\.\d+)?|\w+|[<>=!|:]{2}|[^\s\w])""", re.DOTALL
)
_COMMENT = re.compile(r"(?m)(?:^|\s)(?:--|//|#) .*")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

NUMBERS = """0 0 1 2 -1 0.5 0.000001 31 60 366 65536 2147483648 9223372036854775807
    99999999999999999999 1e308 1e-320""".split()  # noqa: SIM905
TEXTS = [
    *("", " ", "0", "-1", "%", "{", "{x}", "\\", "(", "*", "é", "²", "٣", "ß", "\0", "\x1f", "\n"),
    *("0 s", "1 us", "-5 min", "1 month", "9999 years", "24:00", "NaN", "${UNSET}", "x" * 300),
    *("0001-01-01", "9999-12-31 23:59:59", "2024-03-31 02:30", "2024-02-30"),
]
VALUES = [0, -1, 1, 2.5, 10**9, 10**30, 1e308, True, False, [], {}, [[]], [{}], [1, "a"], {"a": 1}]


def tokens_of(text):
    return _TOKEN.findall(text)


class Tokens:
    """Learns from a corpus which tokens are of a kind, and which stand in the same surroundings."""

    def __init__(self, corpus, wrappers=()):
        """Each of `wrappers` has `{}` in the place of a name or a value."""
        self._wrappers = wrappers
        self._texts = [tokens_of(_COMMENT.sub("", text)) for text in corpus]
        self._alike, self._places = defaultdict(list), defaultdict(list)
        for tokens in self._texts:
            for index, token in enumerate(tokens):
                self._alike[_setting(tokens, index)].append(token)
                self._places[token.strip()].append((tokens, index))

    def mutant(self, text, chance):
        tokens = tokens_of(_COMMENT.sub("", text)) or ["x"]
        changes = [self._sibling, self._neighbour, self._splice, self._wrap, _literal]
        changes += [_drop, _repeat, self._anything]
        for _ in range(chance.choice([1, 1, 1, 2, 3])):
            (change,) = chance.choices(changes, [5, 3, 3, 4, 5, 2, 1, 1])
            change(tokens, chance)
        return "".join(tokens)

    def _sibling(self, tokens, chance):
        index = chance.randrange(len(tokens))
        others = [x for x in self._alike[_setting(tokens, index)] if x != tokens[index]]
        _put(tokens, index, chance.choice(others or tokens))

    def _neighbour(self, tokens, chance):
        index = _index_of(tokens, "name", chance)
        _put(tokens, index, tokens[_index_of(tokens, "name", chance)])

    def _splice(self, tokens, chance):
        """Go on from a token as another text does, up to the end of a part in each."""
        index = chance.randrange(len(tokens))
        other, start = chance.choice(self._places[tokens[index].strip()] or [(tokens, index)])
        end = index if chance.random() < 0.3 else _end_of_part(tokens, index)
        tokens[index:end] = [" ", *other[start : _end_of_part(other, start)], " "]

    def _wrap(self, tokens, chance):
        index = _index_of(tokens, chance.choice(["name", "name", "number"]), chance)
        if self._wrappers:
            _put(tokens, index, chance.choice(self._wrappers).replace("{}", tokens[index].strip()))

    def _anything(self, tokens, chance):
        anything = chance.choice(chance.choice([TEXTS, *self._texts[:9], tokens]))
        tokens.insert(chance.randrange(len(tokens)), anything)


def _kind(token):
    token = token.strip()
    if token[:1].isdigit():
        return "number"
    if token[:1] in ("'", '"'):
        return "text"
    return "name" if token.isidentifier() and not token.isupper() else token


def _setting(tokens, index):
    before, own, after = (_kind(tokens[(index + step) % len(tokens)]) for step in (-1, 0, 1))
    return before, own.isidentifier() and own.isupper(), after


def _index_of(tokens, kind, chance):
    found = [index for index, token in enumerate(tokens) if _kind(token) == kind]
    return chance.choice(found or range(len(tokens)))


def _put(tokens, index, token):
    tokens[index] = re.match(r"\s*", tokens[index])[0] + token.strip()


def _end_of_part(tokens, start):
    """A part ends at a separator, at a new line, or with the brackets that are round it."""
    depth = 0
    for index in range(start + 1, len(tokens)):
        depth += tokens[index - 1].strip() in _CLOSERS
        text = tokens[index].strip()
        if text in _CLOSERS.values():
            depth -= 1
        if depth < 0 or (depth == 0 and (text in ",;" or "\n" in tokens[index])):
            return index
    return len(tokens)


def _literal(tokens, chance):
    index = _index_of(tokens, chance.choice(["number", "text"]), chance)
    token = tokens[index].strip()
    if _kind(token) == "text":
        _put(tokens, index, token[0] + varied_text(token[1:-1], chance) + token[0])
    else:
        _put(tokens, index, chance.choice(NUMBERS))


def _drop(tokens, chance):
    index = chance.randrange(len(tokens))
    tokens[index : chance.choice([index + 1, _end_of_part(tokens, index)])] = [" "]


def _repeat(tokens, chance):
    index = chance.randrange(len(tokens))
    tokens[index:index] = [*tokens[index : _end_of_part(tokens, index)], chance.choice(" ,;\n")]


def varied_text(text, chance):
    numbers = list(re.finditer(r"\d+", text))
    if numbers and chance.random() < 0.6:
        start, end = chance.choice(numbers).span()
        return text[:start] + chance.choice(NUMBERS) + text[end:]
    cut = chance.randint(0, len(text))
    return chance.choice([chance.choice(TEXTS), text[:cut] + chance.choice(TEXTS) + text[cut:]])


class Trees:
    """Changes parsed JSON or TOML. A value often becomes one that its key has elsewhere."""

    def __init__(self, corpus):
        self._by_key = defaultdict(list)
        for holder, key in (place for tree in corpus for place in _places(tree)):
            self._by_key[key].append(holder[key])
        self._keys = [key for key in self._by_key if isinstance(key, str)]

    def mutant(self, tree, chance):
        tree = deepcopy(tree)
        for _ in range(chance.choice([1, 1, 2])):
            if places := list(_places(tree)):
                self._change(*chance.choice(places), chance)
        return tree

    def _change(self, holder, key, chance):
        value, other = holder[key], chance.choice(self._keys)
        match chance.choice(["vary"] * 4 + ["known"] * 2 + ["add", "add", "odd", "drop", "rename"]):
            case "vary" if isinstance(value, str):
                holder[key] = varied_text(value, chance)
            case "vary" if isinstance(value, int | float):
                holder[key] = json.loads(chance.choice(NUMBERS))
            case "vary" | "odd":
                holder[key] = deepcopy(chance.choice([*VALUES, *TEXTS[:4], [value], {"x": value}]))
            case "known":
                holder[key] = deepcopy(chance.choice(self._by_key[key] or VALUES))
            case "add" if isinstance(holder, dict):
                holder[other] = deepcopy(chance.choice(self._by_key[other]))
            case "rename" if isinstance(holder, dict):
                holder[chance.choice([other, key.upper(), *TEXTS[:3]])] = holder.pop(key)
            case "drop":
                del holder[key]
            case _:
                holder.insert(key, deepcopy(value))


def _places(tree):
    if isinstance(tree, dict | list):
        for key in list(tree) if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from _places(tree[key])


def damaged(data, chance):
    """Return bytes as a bad disk, a bad cable or a write that was cut short would leave them."""
    start = chance.choice([chance.randrange(len(data) + 1)] * 3 + [0, max(len(data) - 9, 0)])
    end = min(len(data), start + chance.choice([1, 1, 1, 2, 4, 8, 64, 4096]))
    head, part, tail = data[:start], data[start:end], data[end:]
    bit = 1 << chance.randrange(8)
    return chance.choice(
        [
            *[head + bytes(byte ^ bit for byte in part[:1]) + data[start + 1 :]] * 4,
            head + chance.randbytes(len(part)) + tail,
            head + bytes(len(part)) + tail,
            head + b"\xff" * len(part) + tail,
            head + part + part + tail,
            head + tail,
            head,
        ]
    )
