from functools import partial

import pytest

from tests.formats import reading


@pytest.fixture
def read(tmp_path):
    return partial(reading.read, tmp_path)


@pytest.fixture
def block_bytes(monkeypatch):
    """Sets how much of a file is read at a time."""
    return partial(monkeypatch.setattr, "tidegate.connectors.files.streams.BLOCK_BYTES")
