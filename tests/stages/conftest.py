import pytest

from tests.stages.in_process import InProcess
from tidegate.runtime import engines
from tidegate.runtime.stages import file_splits


@pytest.fixture
def in_process(monkeypatch):
    """Has `--engine spark` use so many key groups here, and cut even the smallest files."""

    def use(groups, split_bytes=64):
        monkeypatch.setattr(engines, "spark_cluster", lambda master, zone: InProcess(groups))
        monkeypatch.setattr(file_splits, "LEAST_SPLIT_BYTES", split_bytes)

    return use
