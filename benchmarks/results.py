"""Every measurement so far, in one JSON file that is saved after each."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median


@dataclass
class Result:
    """`baseline` is the same measurement where there is next to nothing to do."""

    samples: list[float] = field(default_factory=list)
    baseline: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    compared: bool = False
    fault: str | None = None

    @property
    def seconds(self) -> float:
        return median(self.samples)

    @property
    def net_seconds(self) -> float | None:
        """The time without start-up; None where the job is too small to tell the two apart."""
        net = self.seconds - median(self.baseline)
        return net if net > 0 else None


class Results:
    def __init__(self, path: Path) -> None:
        self._path = path
        saved = json.loads(path.read_text()) if path.exists() else {}
        self._results = {key: Result(**fields) for key, fields in saved.items()}

    def get(self, case: str, program: str) -> Result | None:
        """The result, unless there is none or the program failed."""
        result = self._results.get(f"{case}/{program}")
        return result if result and result.samples else None

    def put(self, case: str, program: str, result: Result) -> None:
        self._results[f"{case}/{program}"] = result
        self._path.parent.mkdir(parents=True, exist_ok=True)
        partial = self._path.with_suffix(".partial")
        saved = {key: asdict(result) for key, result in self._results.items()}
        partial.write_text(json.dumps(saved, indent=1))
        partial.replace(self._path)
