import pytest

from tests.live import fake


@pytest.fixture
def topics(monkeypatch):
    return fake.install(monkeypatch)
