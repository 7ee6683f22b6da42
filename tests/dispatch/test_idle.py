from tests.servers.process import until


def test_the_log_of_the_outbox_is_emptied_between_commands(plant):
    """Each command writes some 80 kB to it, and the sync of a long log would delay the next."""
    reached = []
    made = plant(threads=True, actions={"Light": lambda id: reached.append(id)})
    for count in range(1, 101):
        made.command(("a", "Off"))
        until(lambda count=count: len(reached) == count and made.dispatch.is_empty)
    assert (made.state / "outbox.sqlite-wal").stat().st_size < 3 << 20
