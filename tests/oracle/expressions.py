"""Random expressions, which both dialects spell alike."""

_FORMS = {
    "integer": [
        "({integer} + {integer})",
        "({integer} - {integer})",
        "({integer} * 2)",
        "({integer} % 3)",
        "ABS({integer})",
        "LENGTH({text})",
        "COALESCE({integer}, {integer})",
        "NULLIF({integer}, {integer})",
        "CAST(FLOOR({number}) AS BIGINT)",
        "EXTRACT(MINUTE FROM {row}ts)",
        "CASE WHEN {condition} THEN {integer} ELSE {integer} END",
        "CASE {text} WHEN 'a' THEN {integer} WHEN 'b' THEN 5 END",
    ],
    "number": [
        "({number} + {integer})",
        "({number} - {number})",
        "({integer} / 4)",
        "ABS({number})",
        "CEIL({number})",
        "COALESCE({number}, {integer})",
        "CASE WHEN {condition} THEN {number} END",
    ],
    "text": [
        "UPPER({text})",
        "({text} || {text})",
        "SUBSTRING({text}, 2)",
        "REPLACE({text}, 'a', 'b')",
        "COALESCE({text}, {text})",
        "CAST({integer} AS VARCHAR)",
    ],
    "condition": [
        "{integer} < {integer}",
        "{number} >= {integer}",
        "{text} = {text}",
        "{text} > 'a'",
        "({condition} AND {condition})",
        "({condition} OR {condition})",
        "NOT ({condition})",
        "({condition}) IS NOT TRUE",
        "{integer} IS DISTINCT FROM {integer}",
        "{integer} BETWEEN 0 AND {integer}",
        "{integer} IN (1, 2, {integer})",
        "{integer} NOT IN (0, {integer})",
        "{text} LIKE '_c%'",
    ],
}
_FAILING = {
    "integer": ["(7 % {integer})", "CAST({text} AS BIGINT)"],
    "number": ["CEIL({number} / {integer})"],
    "condition": ["6 / {integer} > 2"],
}
_LEAVES = {
    "integer": ["{row}n", "{row}n", "{row}id", "1"],
    "number": ["{row}x"],
    "text": ["{row}k", "{row}k", "'a'"],
    "condition": ["{row}n > 0", "{row}k <> 'b'", "{row}x IS NOT NULL", "{row}x < 1"],
}
_AGGREGATES = {
    "exact integer": [
        "COUNT(*)",
        "SUM({integer})",
        "COUNT({text})",
        "MIN({integer})",
        "MAX({integer})",
        "COUNT(DISTINCT {text})",
        "SUM(DISTINCT {integer})",
        "COUNT(*) FILTER (WHERE {condition})",
        "SUM({integer}) FILTER (WHERE {condition})",
    ],
    "exact number": ["SUM({number})", "MIN({number})", "MAX({number})"],
    "other": [
        "AVG({integer})",
        "AVG(DISTINCT {number})",
        "VAR_POP({number})",
        "VAR_SAMP({integer})",
        "STDDEV_SAMP({number})",
        "MEDIAN({number})",
        "MIN({text})",
        "MAX({row}ts)",
        "BOOL_OR({condition})",
        "BOOL_AND({condition})",
    ],
}


class Expressions:
    """Fills in a form's `{integer}`, `{number}`, `{text}` and `{condition}`, each one afresh."""

    def __init__(self, random, rows=("",), *, may_fail=False, depth=2):
        self._random, self._rows, self._may_fail, self._depth = random, rows, may_fail, depth

    def fill(self, form):
        return form.format_map(self)

    def aggregate(self, kind):
        return self.fill(self._random.choice(_AGGREGATES[kind]))

    def __getitem__(self, kind):
        if kind == "row":
            return self._random.choice(self._rows)
        if self._depth <= 0 or self._random.randint(0, 1) == 0:
            forms = _LEAVES[kind]
        else:
            forms = _FORMS[kind] + _FAILING.get(kind, []) * 4 * self._may_fail
        inner = Expressions(
            self._random, self._rows, may_fail=self._may_fail, depth=self._depth - 1
        )
        return inner.fill(self._random.choice(forms))
