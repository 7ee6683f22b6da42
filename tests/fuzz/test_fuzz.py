"""One round of each target. `make fuzz` runs many more."""

from contextlib import closing

import pytest

from tests.capped import SECONDS, Capped
from tests.fuzz.campaign import TARGETS, fuzz
from tests.fuzz.outcomes import RAN

pytestmark = pytest.mark.xdist_group("fuzz")


@pytest.fixture(scope="module")
def child(tmp_path_factory):
    with closing(Capped(tmp_path_factory.mktemp("child"))) as child:
        yield child


@pytest.mark.parametrize("target", TARGETS)
def test_no_mutant_gives_a_traceback_or_a_hang(child, target):
    tally = fuzz(child, target, range(TARGETS[target][1]), SECONDS)
    assert tally.faults == {}, f"python -m tests.fuzz {target} --seed {min(tally.faults)}"
    if tally.outcomes.total() >= 100:
        assert 0 < tally.outcomes[RAN] < tally.outcomes.total(), "some must run, and some must not"
