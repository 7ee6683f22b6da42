import pytest

from tests.server.serving import PLANT, Served, write


@pytest.fixture
def plant(tmp_path):
    with Served(write(tmp_path / "plant", PLANT)) as served:
        yield served
