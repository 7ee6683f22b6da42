import pytest

from tests.lang.designs import mistakes_in_design

BASE = """
enumeration Room { hall, attic }
structure Load { room as Room; watts as Float; }
action Switch { on(level as Integer); off(); }
device Meter { attribute room as Room; source watts as Float; }
device Probe { source celsius as Float; }
device Lamp { action Switch; }
context Loads as Load[] { when periodic watts from Meter <1 min> always publish; }
context Quiet as Float { when provided Loads no publish; when required; }
controller Dimmer { when provided Loads get Quiet do Switch on Lamp; }
stream Ping { ms : Integer }
component Server { endpoint { at "/" stream Ping } }
stream Mean { ms : Float }
stream Averager { from Server stream Ping as p create Mean(avg(p.ms)) window 4 s every 2 s }
policy Slow { from Mean as m when m.ms > 5 execute Lamp.on(1) }
"""
X = "context X as Float"
SAMPLED = f"{X} {{ when periodic watts from Meter <1 min>"

# The design, the text that the mistake points at, and part of its message or hint.
CASES = [
    ("devise D { }", "devise", "did you mean `device`?"),
    ("context X { }", "{", "needs the type"),
    ("CREATE STREAM s AS SELECT 1", "CREATE", ".sql file"),
    ("# note", "#", "starts with //"),
    ("structure S { a as Flaot }", "Flaot", "did you mean `Float`?"),
    ("structure S { a as S[] }", "S", "depends on itself"),
    ("structure S { }", "S", "has no field"),
    ("enumeration E { a, A }", "A", "defined twice"),
    ("action A { go(); n as Integer }", "n as Integer", "make it a parameter"),
    ("stream meter { a : Float }", "meter", "defined twice"),
    ("stream late { a : Float }", "late", "built-in"),
    ("stream S { ts : Long }", "ts : Long", "must be a Timestamp"),
    ("device D extends Metre { }", "Metre", "did you mean `Meter`?"),
    ("device D extends D { }", "D", "depends on itself"),
    ("device D extends Meter { source room as Float }", "room", "already has `room`"),
    ("device D { source id as Float }", "id", "every device has"),
    ("device D { action Swich }", "Swich", "did you mean `Switch`?"),
    ("action A { off(); } device D extends Lamp { action A }", "A", "both have"),
    ("component C { endpoint { stream Pong } }", "Pong", "did you mean `Ping`?"),
    ("param p = 1 + 1", "1 + 1", "plain value"),
    (f"{X} {{ when provided wats from Meter no publish }}", "wats", "did you mean `watts`?"),
    (f"{X} {{ when provided room from Meter no publish }}", "room", "an attribute"),
    (f"{X} {{ when provided watts no publish }}", "watts", "`watts from Meter`"),
    (f"{X} {{ when provided Meter no publish }}", "Meter", "`watts from Meter`"),
    (f"{X} {{ when provided Quiet no publish }}", "Quiet", "pull it with `get Quiet`"),
    (f"{X} {{ when provided Dimmer no publish }}", "Dimmer", "is a controller"),
    (f"{X} {{ when provided Slow no publish }}", "Slow", "is a policy"),
    (f"{X} {{ when provided X always publish }}", "X", "depends on itself"),
    (f"{X} {{ when provided Loads }}", "when provided Loads", "whether it publishes"),
    (f"{X} {{ when provided Loads do Switch on Lamp }}", "Switch on Lamp", "only controllers"),
    (f"{X} {{ when provided Loads execute Lamp.off() }}", "execute", "only controllers"),
    (f"{X} {{ when provided Loads <1 s> no publish }}", "1 s", "has no period"),
    (f"{X} {{ when provided Loads max age 1 s no publish }}", "1 s", "needs `when periodic`"),
    (f"{X} {{ when provided Loads grouped by rom no publish }}", "rom", "did you mean `room`?"),
    (f"{X} {{ when periodic Loads no publish }}", "Loads", "needs a period"),
    (f"{X} {{ when periodic Loads <0 s> no publish }}", "0 s", "longer than zero"),
    (f"{X} {{ when periodic Loads <5 moons> no publish }}", "moons", "a number and a unit"),
    (
        f"context Y as Float {{ when provided Loads maybe publish }} {X} {{ when required get Y }}",
        "Y",
        "add `when required;`",
    ),
    (f"{X} {{ when required get Ping }}", "Ping", "no present value"),
    (f"{X} {{ when required grouped by room }}", "room", "receives no values"),
    (f"{SAMPLED} grouped by watts no publish }}", "watts", "has no attribute"),
    (f"{SAMPLED} grouped by [room] no publish }}", "[room]", "cannot be a key"),
    (f"{SAMPLED} grouped every <1 s> no publish }}", "1 s", "shorter than"),
    (f"{SAMPLED} get Quiet grouped by room no publish }}", "Quiet", "after `grouped by`"),
    (
        f"{SAMPLED} get celsius from Probe grouped by room no publish }}",
        "celsius from Probe",
        "too",
    ),
    ("controller C { when provided Loads }", "when provided Loads", "commands nothing"),
    ("controller C { when provided Loads do Switch on Meter }", "Switch", "has no action"),
    ("controller C { when provided Loads do off on Lamp }", "off", "do Switch on Lamp"),
    (
        "controller C { when provided watts from Meter do Switch on Lamp }",
        "watts from Meter",
        "cannot read a device",
    ),
    ("stream P { from Ping create Mean(avg(ms)) }", "avg(ms)", "needs a window"),
    ("stream P { from Ping create Mean(ms) window 1 s }", "1 s", "nothing to summarise"),
    ("stream P { from Ping create Mean(ms, ms) }", "Mean", "takes 1 value"),
    ("stream P { from Ping create Mean(id) }", "id", "STRING"),
    ("stream P { from Ping create Meen(ms) }", "Meen", "did you mean `Mean`?"),
    ("stream P { from Mean create Mean(ms) }", "Mean", "depends on itself"),
    ("stream P { from Lamp stream Ping create Mean(ms) }", "Ping", "has no stream"),
    ("alarm A { when x > 1 }", "A", "has no `from`"),
    ("alarm A { from Ping when ms > 1 when ms > 2 }", "when ms > 2", "only one `when`"),
    ("alarm A { from Ping when ms > 1 for 5 }", "}", "unit of time"),
    ("alarm A { from Ping when ms > 1 for hold }", "hold", "param hold = 5 min"),
    ("alarm A { from Quiet when value > 1 }", "Quiet", "never publishes"),
]


@pytest.mark.parametrize(("text", "place", "said"), CASES, ids=range(len(CASES)))
def test_a_mistake_is_reported_once_at_its_place(text, place, said):
    (found,) = mistakes_in_design(f"{BASE}\n{text}")
    assert found.span.text == place
    assert found.hint
    assert said in f"{found.message} {found.hint}"


def test_all_mistakes_come_in_one_go_and_none_follows_from_another():
    found = mistakes_in_design(
        """
        device Broken { source a as
        device Meter { attribute room as Rom; source watts as Flot; }
        context A as Float { when provided a from Broken always publish; }
        context B as Float { when provided wats from Meter always publish; }
        context C as Float { when provided watts from Meter grouped by room always publish; }
        alarm D { from A when valu > 1 }
        alarm E { from Meter when watts > 1 execute Broken.Go() }
        """,
        "SELECT value, nothing FROM B; SELECT * FROM Broken",
    )
    assert [each.span.text for each in found] == ["", "Rom", "Flot", "wats", "valu", "nothing"]


def test_a_cycle_through_sql_is_found():
    (found,) = mistakes_in_design(
        f"{X} {{ when provided v always publish }}", "CREATE VIEW v AS SELECT * FROM X"
    )
    assert found.code == "cycle"


@pytest.mark.parametrize(
    ("columns", "said"),
    [
        ("room, COUNT(*) AS wats", "no column `watts`"),
        ("room, MAX(id) AS watts", "is STRING, not Float"),
        ("room, SUM(watts) AS watts, 1 AS more", "has no `more`"),
    ],
)
def test_sql_must_fit_the_context_that_it_implements(columns, said):
    (found,) = mistakes_in_design(
        BASE,
        f"CREATE STREAM loads AS SELECT {columns} FROM TUMBLE(Meter, ts, INTERVAL '1' MINUTE) "
        "GROUP BY room, window_start, window_end",
    )
    assert said in found.message
