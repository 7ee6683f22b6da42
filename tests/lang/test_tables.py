"""The committed parsing tables, and the parser that runs them."""

import json

import lark
import pytest

from tidegate.diagnostics import Source
from tidegate.lang.common.parser import Tree, UnreadableError, parse
from tidegate.lang.common.tokens import tokenize
from tidegate.lang.tables import EXPRESSION, GRAMMARS, Grammar
from tidegate.lang.tables.making import make_table


@pytest.mark.parametrize("grammar", GRAMMARS, ids=lambda grammar: grammar.start)
def test_a_table_is_that_of_its_grammar(grammar):
    is_fresh = json.loads(grammar.table_file.read_text()) == json.loads(
        json.dumps(make_table(grammar))
    )
    assert is_fresh, "run `make tables`"


def test_an_edit_to_a_grammar_counts_before_its_table_is_written():
    source, edited = Source("", "a XOR b"), Grammar("expression")
    edited.text = EXPRESSION.text.replace('"OR"', '"XOR"')
    assert parse(edited, source, tokenize(source)).name == "any_of"
    with pytest.raises(UnreadableError):
        parse(EXPRESSION, source, tokenize(source))


def ours(tree):
    if isinstance(tree, Tree):
        return tree.name, (tree.start, tree.end), list(map(ours, tree.children))
    return tree and tree.text


def larks(tree):
    if isinstance(tree, lark.Tree):
        span = (0, 0) if tree.meta.empty else (tree.meta.start_pos, tree.meta.end_pos)
        return tree.data, span, list(map(larks, tree.children))
    return tree


def test_trees_are_those_that_lark_builds():
    oracle = lark.Lark(EXPRESSION.text, start="expression", parser="lalr", propagate_positions=True)
    keywords = {terminal.pattern.value: terminal.name for terminal in oracle.terminals}
    for text in (
        "a + b * -c OR NOT d AND e AND f IS NOT NULL",
        "f() || g(DISTINCT a, b, c) || h(a FROM 1)",
        "CASE WHEN a THEN [] WHEN b THEN ARRAY[1, 2] END",
        "(a).b[1]::t(1, 2) WITH TIME ZONE NOT LIKE 'x' ESCAPE 'y'",
        "INTERVAL (1 + 2) DAY TO SECOND(3) BETWEEN {a: 1} AND CAST(b AS ROW<c t NOT NULL>)",
    ):
        source, parser = Source("", text), oracle.parse_interactive()
        for each in tokenize(source):
            kind = keywords.get(each.key, "NAME" if each.kind == "WORD" else each.kind)
            parser.feed_token(lark.Token(kind, each.text, each.start, end_pos=each.end))
        assert ours(parse(EXPRESSION, source, tokenize(source))) == larks(parser.feed_eof())
