import pytest

from tests.live import fake
from tests.storage.journals import small_disk  # noqa: F401
from tidegate.runtime.history import archivist


@pytest.fixture
def topics(monkeypatch):
    monkeypatch.setattr(archivist, "_LOOK_EVERY", 0.01)
    return fake.install(monkeypatch)
