"""Modbus against libmodbus. The words that a value must have come from `struct`."""

import json
import random
import struct
import threading

import pytest
from pydantic import ValidationError

from tests.connectors.harness import Journal, open_sink, parcel
from tests.servers.modbus import SIZE, ModbusServer
from tests.servers.process import until
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.connectors.modbus.settings import ModbusInput

CODES = {"int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q"}
QUICK = {"poll": "20 ms", "timeout": "20 s"}


@pytest.fixture(params=["tcp", "serial", "gateway"])
def any_line(request, tmp_path):
    with ModbusServer(tmp_path, request.param) as server:
        yield server


def poll(cleanup, server, registers, **settings):
    return Journal(cleanup).open(server.settings | QUICK | {"registers": registers} | settings)


def first_row(*arguments, **settings):
    journal = poll(*arguments, **settings)
    journal.wait_for(1)
    journal.stop()
    return {name: value for name, value in journal.rows[0].items() if name not in ("ts", "id")}


def write(sink, instance="a", **values):
    sink.send(parcel(0, 1, payloads=[json.dumps(values).encode()], id=[instance]))


def on_the_wire(code, value, word_order, byte_order):
    packed = struct.pack(f">{code}", value)
    words = [int.from_bytes(packed[at : at + 2], byte_order) for at in range(0, len(packed), 2)]
    return words if word_order == "big" else words[::-1]


@pytest.mark.parametrize("seed", range(3))
def test_a_random_map_is_read_and_written_in_every_order(any_line, cleanup, seed):
    chance, registers, values, words = random.Random(seed), {}, {}, []
    for name in map("r{}".format, range(70)):
        kind = chance.choice([*CODES, "float32", "float64"])
        code = CODES.get(kind) or {"float32": "f", "float64": "d"}[kind]
        (whole,) = struct.unpack(code, chance.randbytes(struct.calcsize(code)))
        values[name] = whole if kind in CODES else chance.randrange(-99_999, 99_999) / 100
        orders = {side: chance.choice(["big", "little"]) for side in ("word_order", "byte_order")}
        words += [0] * chance.choice([0, 0, 0, 3])
        registers[name] = {"address": len(words), "type": kind, **orders}
        words += on_the_wire(code, values[name], **orders)
    any_line.unit(1).holding[: len(words)] = words
    assert first_row(cleanup, any_line, registers, max_gap=3 * seed) == values
    binding = any_line.settings | {"registers": registers, "units": 2, "timeout": "20 s"}
    write(open_sink(cleanup, binding), **values)
    assert any_line.unit(2).holding[: len(words)] == words


def test_scales_bits_texts_and_missing_values(modbus, cleanup):
    unit = modbus.unit(1)
    unit.holding[:7] = [3, 0x8000, 0b100, 0x4142, 0x4300, 0x7FC0, 0]
    unit.input[:2], unit.coil[9], unit.discrete[1] = on_the_wire("f", 230.1, "little", "big"), 1, 1
    registers = {
        "tenths": {"address": 0, "scale": 0.1},
        "shifted": {"address": 0, "scale": 10, "offset": -40},
        "none": {"address": 1, "type": "int16", "scale": 0.1, "missing": -32768},
        "low": {"address": 2, "bit": 0},
        "third": {"address": 2, "bit": 2},
        "model": {"address": 3, "type": "string", "length": 2},
        "nan": {"address": 5, "type": "float32", "word_order": "big"},
        "kv": {"table": "input", "address": 0, "type": "float32", "scale": 0.001},
        "off": {"table": "coil", "address": 1},
        "on": {"table": "coil", "address": 9},
        "door": {"table": "discrete", "address": 1},
    }
    assert first_row(cleanup, modbus, registers, word_order="little", max_gap=8) == {
        "withdrawn": "none,nan",
        "tenths": 0.3,
        "shifted": -10,
        "none": None,
        "low": False,
        "third": True,
        "model": "ABC",
        "nan": None,
        "kv": 0.2301,
        "off": False,
        "on": True,
        "door": True,
    }


@pytest.mark.parametrize(
    ("settings", "reads"),
    [
        ({}, [(0, 124), (124, 6), (135, 1)]),
        ({"max_gap": 5}, [(0, 124), (124, 12)]),
        ({"max_read": 101}, [(0, 100), (100, 30), (135, 1)]),
    ],
)
def test_neighbours_are_read_together_and_no_value_is_split(modbus, cleanup, settings, reads):
    registers = {f"r{n}": {"address": n, "type": "uint32"} for n in range(0, 130, 2)} | {"x": 135}
    first_row(cleanup, modbus, registers, **settings)
    assert sorted({request[2:] for request in modbus.requests}) == reads


def test_a_silent_unit_is_named_and_the_others_go_on(any_line, cleanup):
    any_line.silent.add(2)
    any_line.unit(1).holding[10], any_line.unit(2).holding[0] = 5, 6
    units = {"roof": 2, "hall": {"unit": 1, "base": 10}}
    journal = poll(cleanup, any_line, {"n": 0}, units=units, timeout="300 ms")
    journal.wait(lambda: journal.problem == "unit `roof`: no answer in 0.3 s")
    journal.wait_for(10)
    assert {(row["id"], row["n"]) for row in journal.rows} == {("hall", 5)}
    asked = [unit for unit, *_ in any_line.requests]
    assert asked.count(2) < asked.count(1)
    any_line.silent.clear()
    journal.wait(lambda: journal.problem is None)
    assert ("roof", 6) in {(row["id"], row["n"]) for row in journal.rows}


def test_a_late_answer_is_not_taken_for_that_of_the_next_request(tmp_path, cleanup):
    server = cleanup.enter_context(ModbusServer(tmp_path, "serial"))
    server.unit(1).holding[0], server.unit(1).holding[50] = 1, 2
    journal = Journal(cleanup)

    def dawdle(unit, function):
        if len(server.requests) == 2:
            until(lambda: journal.errors)

    server.on_request = dawdle
    journal.open(server.settings | QUICK | {"registers": {"a": 0, "b": 50}, "timeout": "1 s"})
    journal.wait_for(3)
    assert {(row["a"], row["b"]) for row in journal.rows} == {(1, 2)}


def test_an_adapters_echo_is_not_taken_for_the_answer(tmp_path, cleanup):
    """The answer to a write is the very bytes of the request."""
    server = cleanup.enter_context(ModbusServer(tmp_path, "serial"))
    server.echoes, server.unit(1).holding[0] = True, 5
    assert first_row(cleanup, server, {"n": 0}, echo=True) == {"n": 5}
    server.silent.add(1)
    binding = server.settings | {"registers": {"n": 0}, "echo": True, "timeout": "200 ms"}
    with pytest.raises(UnavailableError, match="no answer"):
        write(open_sink(cleanup, binding), n=1)


def test_a_register_that_the_unit_lacks_takes_no_neighbour_with_it(modbus, cleanup):
    modbus.unit(1).holding[SIZE - 2 :] = [7, 8]
    journal = poll(cleanup, modbus, {"a": SIZE - 2, "b": SIZE - 1, "c": SIZE})
    journal.wait(lambda: journal.problem == "unit `1` refuses `c`: illegal data address")
    assert journal.rows[0].items() > {("a", 7), ("b", 8)}
    assert "c" not in journal.rows[0]


def test_a_map_that_fits_nothing_ends_the_run(modbus, cleanup):
    journal = Journal(cleanup).open(modbus.settings | {"registers": {"a": 40_001}}, wait=False)
    assert "refuses `a`: illegal data address" in journal.wait_for_failure()


def test_polls_and_writes_share_one_line(any_line, cleanup):
    journal = poll(cleanup, any_line, {"n": 0})
    sinks = [
        open_sink(cleanup, any_line.settings | {"registers": {"n": at}, "timeout": "20 s"})
        for at in range(4)
    ]
    writers = [threading.Thread(target=sink.send, args=[parcel(1, 20)]) for sink in sinks]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    journal.wait(lambda: journal.rows and journal.rows[-1]["n"] == 19)
    assert any_line.unit(1).holding[:4] == [19] * 4
    assert any_line.connections <= 1
    assert not journal.errors


def test_a_connection_that_was_closed_while_idle_is_no_failure(modbus, cleanup):
    sink = open_sink(cleanup, modbus.settings | {"registers": {"n": 0}})
    write(sink, n=1)
    modbus.stop()
    modbus.start()
    write(sink, n=2)
    assert modbus.unit(1).holding[0] == 2


@pytest.mark.parametrize(("multiple", "functions"), [(False, [5, 6, 22]), (True, [15, 16, 22])])
def test_an_id_picks_the_unit_and_its_base(modbus, cleanup, multiple, functions):
    registers = {
        "relay": {"table": "coil", "address": 1},
        "limit": {"address": 0, "type": "int16", "scale": 0.1},
        "flag": {"address": 1, "bit": 1},
    }
    units = {"heater": 3, "pump": {"unit": 4, "base": 10}}
    binding = {"registers": registers, "units": units, "write_multiple": multiple}
    modbus.unit(4).holding[11] = 0xF001
    write(open_sink(cleanup, modbus.settings | binding), "PUMP", Relay=True, limit=-0.26, flag=1)
    assert (modbus.unit(4).coil[11], modbus.unit(4).holding[10:12]) == (1, [0xFFFD, 0xF003])
    assert [request[:2] for request in modbus.requests] == [(4, each) for each in functions]


@pytest.mark.parametrize(
    ("instance", "values", "reason"),
    [
        ("a", {"on": True, "n": 65_536}, "`n`: 65536 does not fit a uint16"),
        ("a", {"n": -1}, "does not fit"),
        ("a", {"n": "7"}, '"7" is not a number'),
        ("a", {"n": float("nan")}, "is not a number"),
        ("a", {"n": None}, "`n` is NULL"),
        ("a", {"on": "off"}, "is not true or false"),
        ("a", {"name": "abc"}, "at most 2 bytes"),
        ("a", {"other": 1}, "nothing that `registers` names"),
        ("b", {"n": 1}, "`units` has no `b`"),
    ],
)
def test_what_does_not_fit_is_refused_and_nothing_is_sent(
    modbus, cleanup, instance, values, reason
):
    registers = {"n": 0, "on": {"table": "coil", "address": 0}}
    registers["name"] = {"address": 1, "type": "string", "length": 1}
    sink = open_sink(cleanup, modbus.settings | {"registers": registers, "units": {"a": 1}})
    with pytest.raises(RefusedError, match=reason):
        write(sink, instance, **values)
    assert not modbus.requests


def test_a_units_refusal_is_final_and_its_silence_is_not(modbus, cleanup):
    binding = modbus.settings | {"registers": {"n": 0, "far": SIZE}}
    with pytest.raises(RefusedError, match="refused `far`, after taking n: illegal data address"):
        write(open_sink(cleanup, binding | {"timeout": "20 s"}), n=1, far=1)
    modbus.silent.add(1)
    with pytest.raises(UnavailableError, match="unit 1: no answer"):
        write(open_sink(cleanup, binding | {"timeout": "50 ms"}), n=1)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"url": "modbus://plc/1"}, "give the unit in `units`"),
        ({"url": "modbus:///dev/ttyS0", "units": 0}, "from 1 to 247"),
        ({"url": "modbus:///dev/ttyS0", "framing": "tcp"}, "always `rtu`"),
        ({"registers": {}}, "name each"),
        ({"registers": {"ID": 0}}, "has a column `ID` already"),
        ({"registers": {"a": 0, "A": 1}}, "there twice"),
        ({"registers": {"a": {"address": 65_535, "type": "int32"}}}, "past the last address"),
        ({"registers": {"a": {"address": 0, "table": "coil", "type": "int16"}}}, "is one bit"),
        ({"registers": {"a": {"address": 0, "type": "string"}}}, "go together"),
        ({"registers": {"a": {"address": 0, "missing": -1}}}, "a uint16 is never -1"),
        ({"registers": {"a": {"address": 0, "scale": 0}}}, "cannot be 0"),
        ({"poll": "1 ms"}, "at least 10 ms"),
    ],
)
def test_mistakes_in_settings(settings, reason):
    with pytest.raises(ValidationError, match=reason):
        ModbusInput.model_validate({"url": "modbus://plc", "registers": {"a": 0}} | settings)
