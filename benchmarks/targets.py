"""The table of all targets, from the figures that each suite last gave."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from benchmarks import tables


class Scores:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved = json.loads(path.read_text()) if path.exists() else {}
        self._fresh: defaultdict[tuple[str, str], list[tuple[float, bool]]] = defaultdict(list)

    def at_most(self, most: float, what: str, figure: float | None) -> None:
        if figure is not None:
            self._fresh[what, f"at most {most:g}"].append((figure, figure <= most))

    def at_least(self, least: float, what: str, figure: float | None) -> None:
        if figure is not None:
            self._fresh[what, f"at least {least:g}"].append((figure, figure >= least))

    def settle(self, suite: str) -> None:
        """Have the figures given since the last call replace those of a suite."""
        self._saved[suite] = [_row(*target, cases) for target, cases in self._fresh.items()]
        self._fresh.clear()
        self._path.write_text(json.dumps(self._saved, indent=1))

    def table(self, suites: Sequence[str]) -> str:
        rows = ([f"`{name}`", *row] for name in suites for row in self._saved.get(name, ()))
        return tables.table(["benchmark", "figure", "target", "measured", ""], rows)


def _row(what: str, target: str, cases: Sequence[tuple[float, bool]]) -> list[str]:
    figures, missed = [figure for figure, _ in cases], sum(not met for _, met in cases)
    ends = dict.fromkeys(map(tables.number, (min(figures), max(figures))))
    share = f" in {missed} of {len(cases)} cases" if 0 < missed < len(cases) else ""
    return [what, target, " to ".join(ends), tables.verdict(not missed) + share]
