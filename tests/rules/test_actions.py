"""Where requests go, and what they carry."""

import json
from random import Random

from tests.lang.designs import compile_design
from tests.rules.playing import Player, of, play

FANS = """
enumeration Speed { LOW, HIGH }
action Blow { Start(speed as Speed, note as String); Stop(); }
device Fan { attribute room as String; attribute floor as Integer; source rpm as Float;
    action Blow; }
stream T { ts : Timestamp  room : String  value : Float }
"""
SCALING = """
stream Load { value : Float }
action Scale { amount : Long }
component Web { endpoint { at "/web" stream Load action Scale } }
component Worker { endpoint { at "/worker" stream Load action Scale } }
"""


def targets(played):
    return [(time, instance) for time, _, instance, _, _ in played.commands]


def test_arguments_are_spelt_as_declared_and_text_stays_text():
    rule = "policy P { from T when true execute fan[ID = room].start(NOTE => room, speed => high) }"
    room = 'a"\\\n,"b":null}'
    played = play(compile_design(FANS + rule), of("T", "ts room", (1, room)))
    assert played.commands == [(1, "Fan", room, "Start", {"speed": "HIGH", "note": room})]


def test_text_that_is_no_value_of_an_enumeration_rejects_the_row_for_that_rule_alone():
    rules = """policy P { from T when value > 0 execute Fan[id = 'f'].Start(room, 'x') }
        policy Q { from T when value > 0 execute Fan[id = 'f'].Stop() }"""
    rows = of("T", "ts room value", (1, "low", 1), (2, "fast", 1), (3, "fast", 0))
    played = play(compile_design(FANS + rules), rows)
    assert [(time, action, args) for time, _, _, action, args in played.commands] == [
        (1, "Start", {"speed": "LOW", "note": "x"}),
        (1, "Stop", {}),
        (2, "Stop", {}),
    ]
    assert played.rejected == {1: "'fast' is not a value of Speed, in the rule P"}


def test_attributes_select_the_instances_known_at_the_time():
    rule = "policy P { from T when true execute Fan[room = room].Stop() }"
    fan = "ts id room"
    events = [
        *of("T", "ts room", (1, "a")),
        *of("Fan", fan, (2, "f2", "a"), (2, "f1", "a"), (2, "f3", "b")),
        *of("T", "ts room", (3, "a"), (4, "c")),
        *of("Fan", fan, (5, "f1", "b"), (5, "f2", None)),
        *of("T", "ts room", (6, "a"), (7, "b")),
    ]
    played = play(compile_design(FANS + rule), events)
    assert targets(played) == [
        *[(1, None), (3, "f1"), (3, "f2"), (4, None)],
        *[(6, "f2"), (7, "f1"), (7, "f3")],
    ]
    first, second, _, unmatched = played.requests[:4]
    assert (first["unmatched"], json.loads(first["attributes"])) == (None, {"room": "a"})
    assert json.loads(second["attributes"]) == {"room": "a", "floor": None}
    assert unmatched["unmatched"] == 'no known instance of Fan matches {"room":"c"}'


def test_an_instance_that_moves_within_a_batch_is_where_it_was_at_each_row():
    rule = "policy P { from Fan when rpm > 9 execute Fan[room = 'a', floor = 1].Stop() }"
    rows = [(1, "x", "a", 1, 10), (2, "y", "a", 1, 0), (3, "z", "a", 2, 10), (4, "x", "b", 1, 10)]
    played = play(compile_design(FANS + rule), of("Fan", "ts id room floor rpm", *rows))
    assert targets(played) == [(1, "x"), (3, "x"), (3, "y"), (4, "y")]


def test_with_no_selector_it_goes_to_the_sender_or_else_to_all():
    rules = """policy Own { from Fan when rpm > 9 execute Fan.Stop() }
        policy Each { from T when true execute Fan.Stop() }"""
    events = [
        *of("Fan.instances", "id room", ("f9", "attic")),
        *of("Fan", "ts id rpm", (1, "f1", 0), (2, "f2", 10)),
        *of("T", "ts", (3,)),
    ]
    played = play(compile_design(FANS + rules, bound=["Fan.instances"]), events)
    assert targets(played) == [(2, "f2"), (3, "f1"), (3, "f2"), (3, "f9")]


def test_a_null_never_widens_a_selector():
    rules = """policy A { from T when true execute Fan[id = room].Stop() }
        policy B { from T when true execute Fan[room = room].Stop() }
        policy C { from Fan when rpm > 9 execute Fan.Stop() }"""
    events = [*of("Fan", "ts id rpm", (1, "f1", 0), (2, None, 10)), *of("T", "ts", (3,))]
    played = play(compile_design(FANS + rules), events)
    assert targets(played) == [(2, None), (3, None), (3, None)]
    assert [row["suppressed"] or row["unmatched"] for row in played.requests] == [
        "it does not say which instance of Fan it is for",
        *["a value in its selector is NULL"] * 2,
    ]


def test_a_policy_for_every_component_commands_the_one_that_sent_the_row():
    rule = "policy P { from Load when value > 1 execute Scale(5) }"
    rows = [(1, "Web", "w1", 2), (2, "Worker", "k1", 2), (3, "Web", None, 2), (4, None, "x", 2)]
    played = play(compile_design(SCALING + rule), of("Load", "ts component id value", *rows))
    sent = [(r["time"], r["device"], r["instance"]) for r in played.requests if not r["suppressed"]]
    assert sent == [(1, "Web", "w1"), (2, "Worker", "k1"), (3, "Web", "w1")]
    assert {row["suppressed"] for row in played.requests[3:]} == {
        "the row does not say which component sent it"
    }


def test_another_components_row_names_no_instance_of_this_one():
    rule = "policy P { from Load when value > 1 execute Web.Scale(5) }"
    rows = [(1, "Web", "w1", 0), (2, "Web", "w2", 2), (3, "Worker", "k1", 2)]
    played = play(compile_design(SCALING + rule), of("Load", "ts component id value", *rows))
    assert targets(played) == [(2, "w2"), (3, "w1"), (3, "w2")]


def test_a_processing_stream_keeps_the_sender():
    design = """stream Mean { value : Float }
        stream Means { from Web stream Load as l create Mean(avg(l.value)) window 10 seconds }
        policy P { from Mean as m when m.value > 5 execute Web.Scale(5) }"""
    rows = [(1, "Web", "w1", 9), (2, "Web", "w2", 1), (3, "Worker", "k", 9), (12, "Web", "w2", 9)]
    played = play(compile_design(SCALING + design), of("Load", "ts component id value", *rows))
    assert [instance for _, instance in targets(played)] == ["w1", "w2"]


def test_equal_requests_have_different_causes():
    rule = "policy P { from T when true execute Fan[id = 1].Stop() execute Fan[id = 1].Stop() }"
    played = play(compile_design(FANS + rule), of("T", "ts", (5,), (5,), (4,), (5,)), delay=9)
    assert len({row["cause"] for row in played.requests}) == 8


def test_a_cause_does_not_depend_on_where_a_replay_starts():
    catalog = compile_design(FANS + "policy P { from T when true execute Fan[id = 1].Stop() }")
    rows = of("T", "ts", (1,), (2,), (3,), (3,))
    assert play(catalog, rows).requests[2:] == play(catalog, rows[2:]).requests


def test_remembered_answers_follow_the_instances():
    """Small rounds are answered from memory, and large ones never are."""
    rules = """policy Near { from Fan when rpm > 2 execute Fan[room = room].Stop() }
        policy Own { from Fan when rpm > 1 execute Fan.Start(LOW, id || '"') }"""
    pick, rooms, rows = Random(1), {"x": "a", "y": "a", "z": "b"}, []
    for second in range(600):
        name = pick.choice("xyz")
        if pick.random() < 0.02:
            rooms[name] = pick.choice(["a", "b", None])
        rows.append((second, name, rooms[name], pick.randrange(4)))
    catalog, events = compile_design(FANS + rules), of("Fan", "ts id room rpm", *rows)
    assert Player(catalog).play(events, [3]) == Player(catalog).play(events)


def test_values_are_spelt_alike_in_small_and_large_rounds():
    design = "action Note { text : String  x : Float } device Log { action Note; }"
    rule = "policy P { from T when true execute Log.Note(room, value) }"
    texts, numbers = ['"\\/', "\x00\x1f\x7f\n", "é\u2028😀"], [1e21, -0.0, 1e-7, float("inf")]
    rows = of("T", "ts room value", *((n, texts[n % 3], numbers[n // 150]) for n in range(600)))
    catalog = compile_design(FANS + design + rule)
    assert Player(catalog).play(rows, [50]) == Player(catalog).play(rows)
