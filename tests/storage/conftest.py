import pytest

from tests.storage.journals import small_disk  # noqa: F401
from tidegate.storage.folder import StateFolder


@pytest.fixture
def folder(tmp_path):
    with StateFolder.claim(tmp_path / "state") as folder:
        yield folder
