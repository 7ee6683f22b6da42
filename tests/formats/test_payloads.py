"""What real payloads and files do, and what they must give."""

import json
import math

import pytest

from tests.formats.reading import utc
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, STRING, TIMESTAMP, ArrayType


def test_one_broken_line_among_many_is_one_rejected_row(read):
    lines = [f'{{"n":{n}}}' for n in range(100_000)]
    lines[61_234] = '{"n":61'
    result = read("a.jsonl", "\n".join(lines), {"n": BIGINT})
    assert result.values == [n for n in range(100_000) if n != 61_234]
    assert [row[:2] for row in result.rejected] == [("a.jsonl:61235", '{"n":61')]


@pytest.mark.parametrize("copies", [1, 300])
def test_a_value_is_read_without_loss_or_rejected_but_never_null(read, copies):
    lines = '{"n":"3"}\n{"n":2.5}\n{"n":21.0}\n{"n":true}\n{"n":[1]}\n{"n":null}\n{}\n'
    result = read("a.jsonl", lines * copies, {"n": BIGINT})
    assert result.values == [3, 21, None, None] * copies
    assert result.causes[0] == '`n`: "2.5" is not a valid BIGINT'
    assert len(result.rejected) == 3 * copies


def test_an_inferred_number_widens(read, block_bytes):
    block_bytes(1000)
    result = read("a.jsonl", '{"v":21}\n' * 5000 + '{"v":21.5}\n{"v":"21.7"}\n')
    assert (result.types, result.values[-3:]) == ("v DOUBLE", [21, 21.5, 21.7])


def test_bare_nan_nulls_in_arrays_and_the_largest_id_survive(read):
    result = read(
        "a.jsonl",
        '{"id":9223372036854775807,"v":NaN,"a":[1,null]}\n{"id":1,"v":-Infinity,"a":[]}\n',
    )
    assert result.types == "id BIGINT, v DOUBLE, a ARRAY<BIGINT>"
    (id_, nan, array), second = result.rows
    assert (id_, math.isnan(nan), array) == (2**63 - 1, True, [1, None])
    assert second == (1, -math.inf, [])


def test_every_form_of_an_instant_is_the_same_instant(read):
    forms = [1700000000, 1700000000.0, 1700000000000, 1700000000 * 10**9, "1700000000"]
    forms += ["2023-11-14T23:13:20+01:00", "2023-11-14T22:13:20Z"]
    result = read("a.jsonl", "\n".join(json.dumps({"ts": f}) for f in forms), {"ts": TIMESTAMP})
    assert result.values == [utc("2023-11-14 22:13:20")] * len(forms)


def test_bare_payloads(read):
    assert read("a.txt", "21.5\n22\n").rows == [(21.5,), (22,)]
    assert read("a.jsonl", "ON\nOFF\n").values == ["ON", "OFF"]
    assert read("a.jsonl", "ON\nOFF\n", {"state": BOOLEAN}).values == [True, False]


def test_an_array_of_readings_in_one_line_keeps_its_good_ones(read):
    result = read("a.jsonl", '[{"v":1},{"v":"x"},{"v":3}]\n{"v":4}\n[5,{"v":6}]', {"v": BIGINT})
    assert result.values == [1, 3, 4, 6]
    assert result.positions == ["a.jsonl:1", "a.jsonl:3"]


@pytest.mark.parametrize("indent", [None, 2])
def test_senml_is_resolved(read, indent):
    pack = [
        {"bn": "boiler/", "bt": 1700000000, "bu": "Cel", "bv": 20, "n": "in", "v": 1.5},
        {"n": "out", "t": 0.5, "v": 40, "u": "K"},
    ]
    result = read("a.json", json.dumps(pack, indent=indent))
    assert result.types == "name STRING, time TIMESTAMP, value DOUBLE, unit STRING"
    assert result.rows == [
        ("boiler/in", utc("2023-11-14 22:13:20"), 21.5, "Cel"),
        ("boiler/out", utc("2023-11-14 22:13:20.5"), 60, "K"),
    ]


def test_a_senml_base_holds_from_its_entry_on(read):
    pack = [
        {"bn": "a/", "bt": 1700000000, "n": "x", "v": 0.1, "s": 2},
        {"bv": 0.2, "bs": 5, "bt": 1700000060},
        {"n": "y", "v": 0.1, "s": 2},
        {"n": "z", "vb": True},
    ]
    result = read("a.senml", json.dumps(pack))
    first, later = utc("2023-11-14 22:13:20"), utc("2023-11-14 22:14:20")
    assert result.rows == [
        ("a/x", first, 0.1, None, 2, None),
        ("a/y", later, 0.3, None, 7, None),
        ("a/z", later, None, None, None, True),
    ]


@pytest.mark.parametrize("copies", [1, 300])
def test_mapped_nested_fields_and_other_kinds_of_message(read, copies):
    uplink = '{"at":1700000000,"up":{"Port":2,"data":{"t":[21.5,3]}}}\n'
    result = read(
        "a.jsonl",
        (uplink + '{"join":{"key":"x"}}\n') * copies,
        {"ts": TIMESTAMP, "port": BIGINT, "first": DOUBLE, "absent": STRING},
        time="ts",
        fields={"ts": "at", "port": "up.port", "first": "up.data.t[0]", "absent": "up.no.where"},
    )
    assert result.rows == [(utc("2023-11-14 22:13:20"), 2, 21.5, None)] * copies
    assert result.causes == ["the time `ts` is missing"] * copies


def test_a_european_logger_export(read):
    result = read(
        "a.csv",
        "Date;Time;CO;Count;;\n10/03/2004;18.00.00;2,6;1360;;\n13/03/2004;19.00.00;-200,0;?;;\n"
        ";;;;;\n;;;;;\n",
        fields={"ts": ["Date", "Time"]},
        csv={"missing": [-200, "?"]},
    )
    assert result.types == "Date DATE, Time STRING, CO DOUBLE, Count BIGINT, ts TIMESTAMP"
    assert [row[2:] for row in result.rows] == [
        (2.6, 1360, utc("2004-03-10 18:00")),
        (None, None, utc("2004-03-13 19:00")),
    ]
    assert not result.rejected


def test_a_csv_whose_last_line_was_cut_off(read):
    result = read("a.csv", "id,v,w\na,1,2\nb,3,4\nc,5")
    assert result.rows == [("a", 1, 2), ("b", 3, 4)]
    assert result.rejected == [("a.csv:4", "c,5", "expected 3 fields, found 2")]


def test_a_header_that_is_one_name_short(read):
    result = read(
        "a.csv", '"date","t"\n"1","2015-02-04 17:51:00",23.1\n"2","2015-02-04 17:52:00",23\n'
    )
    assert result.types == "column1 BIGINT, date TIMESTAMP, t DOUBLE"
    assert result.rows[1] == (2, utc("2015-02-04 17:52"), 23)


def test_a_csv_sorted_by_device_keeps_every_row_in_file_order(read):
    result = read("a.csv", "id,ts\na,1700000060\na,1700000120\nb,1700000000\n", time="ts")
    assert [(id_, ts.minute) for id_, ts in result.rows] == [("a", 14), ("a", 15), ("b", 13)]


def test_an_array_in_a_csv_field(read):
    result = read("a.csv", 'a\n"[1,2]"\n7\n"[""x""]"\n', {"a": ArrayType(BIGINT)})
    assert result.values == [[1, 2]]
    assert result.positions == ["a.csv:3", "a.csv:4"]


def test_a_bare_null_is_text_in_quotes(read):
    assert read("a.txt", '"null"\nnull\n', {"v": STRING}).values == ["null", None]


@pytest.mark.parametrize("copies", [1, 300])
def test_a_null_under_a_dotted_key_gives_way_to_the_nested_field(read, copies):
    lines = '{"a.b":null,"a":{"b":1}}\n' * copies
    assert read("a.jsonl", lines, {"v": BIGINT}, fields={"v": "a.b"}).values == [1] * copies
