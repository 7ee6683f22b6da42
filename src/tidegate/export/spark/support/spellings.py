"""The texts that Spark's readers take. Java and Polars read these patterns alike."""

NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
NOT_FINITE = r"(?i)^([-+]?inf(inity)?|nan)$"
ISO_TIME = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
    r"([T ][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?( ?(Z|UTC|[-+][0-9]{2}(:?[0-9]{2})?))?)?)?$"
)
HAS_OFFSET = r":[0-9.]+ ?(Z|UTC|[-+][0-9:]{2,5})$|^-?[0-9]+(\.[0-9]+)?$"
EPOCH = r"^-?[0-9]{1,19}(\.[0-9]+)?$"
COMPACT_DATE = r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])[0-3][0-9]([0-2][0-9]([0-5][0-9]){1,2})?$"
BEFORE_A_FORMULA = r"^(?![-+][0-9]*\.?[0-9]+\z)(?=[-=+@\t\r])"
"""For Java only. An apostrophe there keeps a spreadsheet from running the text."""
TRUE_WORDS = ("true", "t", "yes", "y", "on", "1", "1.0")
FALSE_WORDS = ("false", "f", "no", "n", "off", "0", "0.0")
MICROSECONDS_IN = {"epoch_s": "1000000", "epoch_ms": "1000", "epoch_us": "1", "epoch_ns": "0.001"}


def grouped_number(thousands: str, decimal: str) -> str:
    return rf"^[-+]?[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+([{decimal}][0-9]*)?$"
