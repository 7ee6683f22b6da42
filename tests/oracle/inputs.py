"""Small inputs with many NULLs and ties. Every relation in these tests has the same columns."""

from datetime import timedelta

from tests.cases.case_files import ORIGIN

DELAY_SECONDS = 3
COLUMNS = "id, ts, k, n, x"

_TYPED = "id BIGINT, ts TIMESTAMP, k STRING, n BIGINT, x DOUBLE"
_WATERMARK = f"WATERMARK FOR ts AS ts - INTERVAL '{DELAY_SECONDS}' SECOND"
DECLARATIONS = f"""
CREATE STREAM a ({_TYPED}, {_WATERMARK});
CREATE STREAM b ({_TYPED}, {_WATERMARK});
CREATE STREAM versions ({_TYPED}, {_WATERMARK}, PRIMARY KEY (k));
CREATE TABLE reference ({_TYPED});
"""
NAMES = ("a", "b", "versions", "reference")


def generate_rows(random, disorder_seconds):
    """`id` counts arrivals. Fractions are quarters, so that their sums are exact in any order."""
    second, timed = random.randint(-3, 3), []
    for _ in range(random.choice([12, 6, 20, 2, 0])):
        second += random.choice([1, 0, 0, 1, 2, 3, 9])
        timed.append((second + random.randint(0, disorder_seconds), second))
    timed.sort(key=lambda pair: pair[0])
    return [
        (
            number,
            ORIGIN + timedelta(seconds=second),
            random.choice(["a", "b", "a", "Cc", "", None]),
            random.choice([1, 2, 0, 3, -2, 7, None]),
            random.choice([0.5, 1.0, 0.0, -1.25, 8.0, None]),
        )
        for number, (_, second) in enumerate(timed)
    ]
