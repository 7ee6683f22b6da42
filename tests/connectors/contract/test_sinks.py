"""What every live output promises."""

import pytest

from tests.connectors.contract.peers import peers
from tests.connectors.harness import open_sink, parcel, send_until_taken
from tests.servers.process import until
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.connectors.registry import live_connector


@pytest.fixture(params=peers("output"))
def peer(request):
    return request.param(request.getfixturevalue)


def delivered(peer, last):
    until(lambda: last in dict(peer.received()))
    return peer.received()


def numbers(peer, last):
    return [n for n, _ in delivered(peer, last)]


def test_rows_arrive_in_order_with_their_ids(peer, cleanup):
    sink = open_sink(cleanup, peer.output)
    sink.send(parcel(0, 1))
    sink.send(parcel(1, peer.many_rows))
    assert numbers(peer, peer.many_rows - 1) == list(range(peer.many_rows))
    if peer.carries_ids:
        assert [identity for _, identity in peer.received()] == [
            f"row-{n}" for n in range(peer.many_rows)
        ]


def test_a_parcel_that_comes_again_after_a_crash(peer, cleanup):
    open_sink(cleanup, peer.output).send(parcel(0, 3))
    open_sink(cleanup, peer.output).send(parcel(0, 5))
    once = live_connector(peer.output["url"]).output_promise == "exactly once"
    assert numbers(peer, 4) == ([] if once else [0, 1, 2]) + [0, 1, 2, 3, 4]


@pytest.mark.parametrize("peer", peers("output", "can_be_away"), indirect=True)
def test_opening_needs_no_one_and_an_outage_only_delays(peer, cleanup):
    with peer.outage():
        sink = open_sink(cleanup, peer.output)
        with pytest.raises(UnavailableError):
            sink.send(parcel(0, 5))
    send_until_taken(sink, parcel(0, 5))
    assert numbers(peer, 4) == list(range(5))
    with peer.outage(), pytest.raises(UnavailableError):
        sink.send(parcel(5, 10))
    send_until_taken(sink, parcel(5, 10))
    assert numbers(peer, 9) == list(range(10))


def test_a_command_is_never_sent_after_its_expiry(peer, cleanup):
    sink = open_sink(cleanup, peer.output)
    with pytest.raises(RefusedError, match="expired"):
        sink.send(parcel(0, 1, expires_in=-1))
    sink.send(parcel(1, 2, expires_in=60))
    assert numbers(peer, 1) == [1]
