"""Where the benchmarks keep what they make. Git ignores all of it."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
WORKSPACE = REPOSITORY / ".tools" / "benchmarks"
