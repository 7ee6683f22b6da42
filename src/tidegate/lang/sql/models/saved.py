"""A model's file: plain parameters, checked when they are read."""

import json
import math
from collections.abc import Mapping
from typing import Any

from tidegate.diagnostics import ProgramError, Source, mistake
from tidegate.plan.nodes.training import MAX_CLUSTERS, MAX_FEATURES

FORMAT = 1
Parameters = Mapping[str, Any]


def read_model(source: Source) -> Parameters:
    try:
        parameters = json.loads(source.text, parse_int=_integer)
    except (ValueError, RecursionError):
        raise _no_model(source.name, "it is not valid JSON") from None
    # A `.json` output holds its rows in an array.
    is_one_row = isinstance(parameters, list) and len(parameters) == 1
    return checked(parameters[0] if is_one_row else parameters, source.name)


def checked(parameters: Any, name: str) -> Parameters:
    if not isinstance(parameters, dict) or "format" not in parameters:
        raise _no_model(name, "it has no `format`")
    if parameters["format"] != FORMAT:
        message = f"{name} has format {parameters['format']!r}, and only {FORMAT} can be read"
        raise mistake("bad-model", message, hint="upgrade Tidegate, or train it again")
    features = parameters.get("features")
    if not _are_names(features):
        raise _no_model(name, f"`features` must be from 1 to {MAX_FEATURES} different names")
    if flaw := _flaw(parameters, len(features)):  # type: ignore[arg-type]
        raise _no_model(name, flaw)
    return parameters


def _flaw(parameters: Parameters, width: int) -> str | None:
    get = parameters.get
    if get("type") == "linear_regression":
        is_sound = _are_numbers(get("weights"), width) and _are_numbers([get("intercept")], 1)
        return None if is_sound else "it needs an `intercept`, and `weights` for all features"
    if get("type") != "kmeans":
        return "its `type` must be kmeans or linear_regression"
    centres = get("centres")
    if not (isinstance(centres, list) and 0 < len(centres) <= MAX_CLUSTERS):
        return f"it needs from 1 to {MAX_CLUSTERS} `centres`"
    if not all(_are_numbers(each, width) for each in (get("offsets"), get("scales"), *centres)):
        return "`offsets`, `scales` and each centre need a number for each feature"
    offsets, scales = parameters["offsets"], parameters["scales"]
    is_usable = min(scales) > 0 and all(
        math.isfinite((x - by) / to) and math.isfinite(1 / to)
        for centre in centres
        for x, by, to in zip(centre, offsets, scales, strict=True)
    )
    return None if is_usable else "its `scales` must be above 0"


def _integer(digits: str) -> float:
    return int(digits) if len(digits) < 19 else float(digits)


def _are_names(names: Any) -> bool:
    if not (isinstance(names, list) and 0 < len(names) <= MAX_FEATURES):
        return False
    printable = (each for each in names if isinstance(each, str) and each.isprintable() and each)
    return len({each.casefold() for each in printable}) == len(names)


def _are_numbers(values: Any, count: int) -> bool:
    is_list = isinstance(values, list) and len(values) == count
    return is_list and all(type(each) in (int, float) and math.isfinite(each) for each in values)


def _no_model(name: str, why: str) -> ProgramError:
    return mistake("bad-model", f"{name} is not a model: {why}", hint="train it again")
