"""Has Lark compile a grammar, and numbers the result so that it is the same each time."""

from collections import defaultdict
from typing import Any

import lark

from tidegate.lang.tables import END, Grammar, Rule, Saved


def make_table(grammar: Grammar) -> Saved:
    compiled = lark.Lark(grammar.text, start=grammar.start, parser="lalr", lexer="basic")
    table: Any = compiled.parse_interactive().parser_state.parse_conf
    keywords = {terminal.name: terminal.pattern.value for terminal in compiled.terminals}
    spellings = keywords | {"$END": END}
    rules = {rule: number for number, rule in enumerate(compiled.rules)}
    met, numbers = [table.start_state], {table.start_state: 0}
    moves: dict[tuple[int, str], int] = {}
    states = []
    for state in met:
        symbols = defaultdict(list)
        for name, (_, target) in sorted(table.states[state].items()):
            if target not in rules and target not in numbers:
                numbers[target] = len(met)
                met.append(target)
            symbol = spellings.get(name, f"<{name.lower()}>" if name.isupper() else name)
            symbols[~rules[target] if target in rules else numbers[target]].append(symbol)
        own = [(target, " ".join(names)) for target, names in symbols.items()]
        states.append([moves.setdefault(move, len(moves)) for move in own])
    return Saved(
        grammar=grammar.digest,
        keywords=sorted(keywords.values()),
        rules=list(map(_rule, rules)),
        moves=list(moves),
        states=states,
        accepting=numbers[table.end_state],
    )


def _rule(rule: Any) -> Rule:
    options, parts = rule.options, enumerate(rule.expansion)
    kept: list[int | None] = []
    for is_absent in options.empty_indices or [False] * len(rule.expansion):
        if is_absent:
            kept.append(None)
            continue
        index, part = next(parts)
        if options.keep_all_tokens or not (part.is_term and part.filter_out):
            kept.append(index)
    symbol = str(rule.origin.name)
    inlined = options.expand1 and not rule.alias
    passes_on = inlined and kept == [0] and len(rule.expansion) == 1
    passes_on = passes_on and not rule.expansion[0].name.startswith("_")
    return Rule(symbol, len(rule.expansion), str(rule.alias or symbol), kept, inlined, passes_on)
