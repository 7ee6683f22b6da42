"""A trained model as ordinary SQL, which every engine and every export can run as it is."""

from collections.abc import Sequence

from tidegate.lang.sql.models.saved import Parameters
from tidegate.lang.sql.quoting import quoted

_ROWS = quoted("its rows")
_NEAREST = quoted("model nearest")
_FINITE = "< 1e308"
"""False for NaN too, which every engine takes for the greatest number."""


def template_of(name: str, model: Parameters) -> str:
    """Return a template with a parameter for each feature, by default the column of its name."""
    features = [_column(each) for each in model["features"]]
    return _template(name, features, applied(model, _ROWS, features))


def untrained_template(name: str, method: str, feature_names: Sequence[str]) -> str:
    """Return one whose answers are NULL.

    They still read the features, so that a run makes and journals the calls that training needs.
    """
    features = [_column(each) for each in feature_names]
    total = " + ".join(f"CAST({each} AS DOUBLE)" for each in features)
    null = f"NULLIF({total}, {total})"
    answers = f"CAST({null} AS INT) AS cluster, {null} AS anomaly_score"
    answers = answers if method == "kmeans" else f"{null} AS prediction"
    return _template(name, features, f"SELECT *, {answers} FROM {_ROWS}")


def _column(name: str) -> str:
    """In double quotes, one that is missing would be taken for a string that was misquoted."""
    return "`" + name.replace("`", "``") + "`"


def _template(name: str, features: Sequence[str], query: str) -> str:
    parameters = ", ".join(f"{each} = {each}" for each in features)
    return f"CREATE TEMPLATE {quoted(name)}({_ROWS} TABLE, {parameters}) AS {query}"


def applied(model: Parameters, rows: str, features: Sequence[str]) -> str:
    """Return the query that adds a model's answers to `rows`. They are NULL if a feature is."""
    values = [f"CAST({each} AS DOUBLE)" for each in features]
    if model["type"] == "kmeans":
        return _nearest_centre(model, rows, values)
    terms = (f"{_number(by)} * {x}" for by, x in zip(model["weights"], values, strict=True))
    return (
        f"SELECT *, {_number(model['intercept'])} + {' + '.join(terms)} AS prediction FROM {rows}"
    )


def _nearest_centre(model: Parameters, rows: str, values: Sequence[str]) -> str:
    scalings = list(zip(model["offsets"], model["scales"], strict=True))
    scaled = {
        quoted(f"model feature {place}"): f"({value} - {_number(by)}) * {_number(1 / to)}"
        for place, (value, (by, to)) in enumerate(zip(values, scalings, strict=True))
    }
    squares = {}
    for number, centre in enumerate(model["centres"]):
        at = ((x - by) * (1 / to) for x, (by, to) in zip(centre, scalings, strict=True))
        steps = (f"({name} - {_number(x)})" for name, x in zip(scaled, at, strict=True))
        squares[quoted(f"model square {number}")] = " + ".join(f"{x} * {x}" for x in steps)
    least = f"LEAST({', '.join(squares)})" if len(squares) > 1 else next(iter(squares))
    for added in (scaled, squares, {_NEAREST: least}):
        items = ", ".join(f"{value} AS {name}" for name, value in added.items())
        rows = f"(SELECT *, {items} FROM {rows})"
    numbers = " ".join(f"WHEN {name} = {_NEAREST} THEN {n}" for n, name in enumerate(squares))
    return (
        f"SELECT * EXCLUDE ({', '.join([*scaled, *squares, _NEAREST])}), "
        f"CASE WHEN {_NEAREST} {_FINITE} THEN CASE {numbers} END END AS cluster, "
        f"CASE WHEN {_NEAREST} {_FINITE} THEN SQRT({_NEAREST}) END AS anomaly_score FROM {rows}"
    )


def _number(value: float) -> str:
    text = repr(float(value))
    return f"({text}{'' if 'e' in text else 'e0'})"
