"""Real Flink. One of its ports listens on every address, so it gets a network of its own."""

import pytest

from tests.flink.running import Flink


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "flink" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("flink"))


@pytest.fixture(scope="session")
def flink(tmp_path_factory):
    with Flink(tmp_path_factory.mktemp("flink")) as running:
        yield running
