"""All tests of this folder run on one worker, and share one JVM."""

import os
from pathlib import Path

import pytest

from tests.servers.process import program
from tests.servers.spark import QUICK_START

HERE = Path(__file__).parent


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if HERE in item.path.parents:
            item.add_marker(pytest.mark.xdist_group("spark"))
            # PySpark leaves the sockets to its JVM for the garbage collector.
            item.add_marker(pytest.mark.filterwarnings("ignore::ResourceWarning"))


@pytest.fixture(scope="session")
def spark():
    """A session with the engine's settings, in UTC. `--engine spark` joins its context."""
    from tidegate.engines.spark.session import session

    program("java")
    os.environ.setdefault("SPARK_SUBMIT_OPTS", QUICK_START)
    started = session("local[2]", "UTC")
    started.conf.set("spark.sql.shuffle.partitions", "2")
    return started
