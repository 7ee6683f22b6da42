"""Has pytest collect the cases of `*.test.toml` files. It loads nothing until it finds one."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from tidegate.tools.testing import SUFFIX

if TYPE_CHECKING:
    from tidegate.tools.testing.cases import Case


def pytest_collect_file(parent: pytest.Collector, file_path: Path) -> CaseFile | None:
    return CaseFile.from_parent(parent, path=file_path) if file_path.name.endswith(SUFFIX) else None


class CaseFile(pytest.File):
    def collect(self) -> Iterator[CaseItem]:
        from tidegate.diagnostics import TidegateError
        from tidegate.tools.testing.cases import read_cases

        try:
            cases = read_cases(self.path)
        except TidegateError as error:
            raise self.CollectError(str(error)) from None
        for case in cases:
            yield CaseItem.from_parent(self, name=case.script.name, case=case)


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, **options: Any) -> None:
        super().__init__(**options)
        self._case = case

    def runtest(self) -> None:
        self._case.run()

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        from tidegate.diagnostics import TidegateError

        if isinstance(excinfo.value, AssertionError | TidegateError):
            return str(excinfo.value)
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._case.span.line - 1, self.name
