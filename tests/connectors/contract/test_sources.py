"""What every live input promises."""

import threading

import pytest

from tests.connectors.contract.peers import peers
from tests.connectors.harness import Journal, numbered

every_peer = pytest.mark.parametrize("peer", peers("input"), indirect=True)
holding = pytest.mark.parametrize("peer", peers("input", "holds_messages"), indirect=True)
far_away = pytest.mark.parametrize(
    "peer", peers("input", "holds_messages", "can_be_away"), indirect=True
)


@pytest.fixture
def peer(request):
    return request.param(request.getfixturevalue)


@pytest.fixture
def journal(peer, cleanup):
    class AsPublished(Journal):
        @property
        def payloads(self):
            return peer.as_published(super().payloads)

    return AsPublished(cleanup)


def assert_as_promised(journal, expected):
    journal.wait(lambda: expected[-1] in journal.payloads)
    if journal.connector.input_promise == "exactly once":
        assert journal.payloads == expected
    else:
        assert list(dict.fromkeys(journal.payloads)) == expected


@every_peer
def test_messages_arrive_once_in_order_and_as_they_were_sent(peer, journal):
    journal.open(peer.input)
    sent = [*numbered(0, peer.many_messages), *peer.odd_messages, *numbered(500, 510)]
    peer.publish(sent)
    assert journal.wait_for(len(sent)) == sent
    journal.wait(lambda: not any(journal.behind.values()))
    assert not journal.errors


@holding
def test_what_is_sent_while_tidegate_is_down_comes_when_it_returns(peer, journal):
    journal.open(peer.input)
    peer.publish(numbered(0, 50))
    journal.wait_for(50)
    journal.stop()
    peer.publish(numbered(50, 100))
    assert journal.open(peer.input).wait_for(100) == numbered(0, 100)
    assert journal.duplicates == 0


@holding
def test_what_was_not_stored_before_a_crash_comes_again(peer, journal):
    journal.open(peer.input).syncs = False
    peer.publish(numbered(0, 50))
    journal.wait(lambda: sum(len(messages) for messages, _ in journal.unsynced) == 50)
    assert journal.open(peer.input).wait_for(50) == numbered(0, 50)


@holding
def test_a_crash_between_the_sync_and_the_acknowledgement(peer, journal):
    journal.open(peer.input).acknowledges = False
    peer.publish(numbered(0, 50))
    journal.wait_for(50)
    journal.open(peer.input)
    peer.publish(numbered(50, 60))
    assert_as_promised(journal, numbered(0, 60))


@holding
def test_equal_messages_are_not_taken_for_duplicates(peer, journal):
    journal.open(peer.input).acknowledges = False
    peer.publish([b"ON"] * 5)
    journal.wait_for(5)
    journal.syncs = False
    peer.publish([b"ON"] * 5)
    journal.wait(lambda: sum(len(messages) for messages, _ in journal.unsynced) == 5)
    journal.open(peer.input)
    peer.publish([b"end"])
    journal.wait(lambda: b"end" in journal.payloads)
    repeats = 0 if journal.connector.input_promise == "exactly once" else 5
    assert 10 <= journal.payloads.count(b"ON") <= 10 + repeats


@pytest.mark.parametrize("peer", peers("input", "is_dialled", "can_be_away"), indirect=True)
def test_it_says_that_the_other_side_is_away_at_the_start_and_then_connects(peer, journal):
    with peer.outage():
        journal.open(peer.input, wait=False).wait(lambda: journal.errors)
        assert not journal.is_connected
    journal.wait(lambda: journal.is_connected)
    peer.publish(numbered(0, 5))
    assert journal.wait_for(5) == numbered(0, 5)


@far_away
def test_an_outage_with_messages_unacknowledged_loses_nothing(peer, journal):
    journal.open(peer.input).syncs = False
    peer.publish(numbered(0, 20))
    journal.wait(lambda: sum(len(messages) for messages, _ in journal.unsynced) == 20)
    with peer.outage():
        journal.wait(lambda: not journal.is_connected)
        peer.publish(numbered(20, 40))
        journal.sync()
    assert_as_promised(journal, numbered(0, 40))


@pytest.mark.parametrize("peer", peers("input", "is_dialled"), indirect=True)
def test_without_room_it_stops_reading_and_stays_connected(peer, journal):
    journal.open(peer.input).room.clear()
    peer.publish(numbered(0, 1))  # A read that had begun may still end.
    threading.Event().wait(0.3)
    peer.publish(numbered(1, 100))
    several_keep_alives = 3.5 if "keep_alive" in peer.input else 0.5
    threading.Event().wait(several_keep_alives)
    assert len(journal.payloads) <= 1
    journal.room.set()
    assert journal.wait_for(100) == numbered(0, 100)
    assert not journal.errors


@every_peer
def test_closing_is_prompt_and_leaves_no_thread(peer, journal):
    journal.open(peer.input).stop()
    assert f"input {journal.site.name}" not in [thread.name for thread in threading.enumerate()]
