import os

import pytest


@pytest.fixture(params=range(int(os.environ.get("TIDEGATE_PARTITION_SEEDS", "1"))))
def turn(request):
    """Set the variable to go through each generated test that many times, with new seeds."""
    return request.param * 1000
