import pytest

from tests.dispatch.plant import Broker, Plant


@pytest.fixture
def plant(tmp_path):
    made = []

    def make(settings="", **options):
        made.append(Plant(tmp_path, settings, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def broker(monkeypatch):
    return Broker(monkeypatch)
