"""The built-in scalar functions and operators, by the heading under which they are documented."""

from tidegate.functions.scalars import (
    arithmetic,
    bits,
    comparisons,
    conditional,
    encodings,
    formatting,
    json_text,
    mathematics,
    nested,
    patterns,
    rounding,
    string_building,
    strings,
    structures,
    time_arithmetic,
    time_conversions,
    time_fields,
    time_zones,
    wildcards,
)

SECTIONS = {
    "Arithmetic": arithmetic.FUNCTIONS,
    "Comparisons": comparisons.FUNCTIONS,
    "Conditions": conditional.FUNCTIONS,
    "Rounding": rounding.FUNCTIONS,
    "Mathematics": mathematics.FUNCTIONS,
    "Bits": bits.FUNCTIONS,
    "Strings": (*strings.FUNCTIONS, *string_building.FUNCTIONS, *formatting.FUNCTIONS),
    "Patterns": (*wildcards.FUNCTIONS, *patterns.FUNCTIONS),
    "Encodings and hashes": encodings.FUNCTIONS,
    "Parts of a time": time_fields.FUNCTIONS,
    "Time arithmetic": time_arithmetic.FUNCTIONS,
    "Time conversions": (*time_conversions.FUNCTIONS, *time_zones.FUNCTIONS),
    "JSON": json_text.FUNCTIONS,
    "Arrays and structures": (*nested.FUNCTIONS, *structures.FUNCTIONS),
}

BY_NAME = {
    name: function
    for section in SECTIONS.values()
    for function in section
    for name in (function.name, *function.aliases)
}
