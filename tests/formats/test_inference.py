import pytest

from tests.formats.reading import utc


@pytest.mark.parametrize(
    ("values", "expected", "rejected"),
    [
        ("1 2 -3", "BIGINT", 0),
        ("1 2.5 1e3", "DOUBLE", 0),
        ("12 007 13", "STRING", 0),
        ("1 2 oops 4", "BIGINT", 1),
        ("1 2 3 4 5 A1 B2 C3", "STRING", 0),
        ("1 89014103211118510720", "DECIMAL(38, 0)", 0),
        ("True false", "BOOLEAN", 0),
        ("2024-01-02 2024-01-03", "DATE", 0),
        ("2024-01-02T10:00 2024-01-03 never", "TIMESTAMP", 1),
        ("1700000000 1700000000123 2024-01-02T10:00Z", "TIMESTAMP", 0),
        ("1.2.3 10.0.0.1", "STRING", 0),
        ("192.168.100.200 192.168.100.201", "STRING", 0),
    ],
)
def test_the_type_of_text(read, values, expected, rejected):
    result = read("a.csv", "\n".join(["v", *values.split()]))
    assert (result.types, len(result.rejected)) == (f"v {expected}", rejected)


@pytest.mark.parametrize(
    ("early", "late", "expected", "rejected"),
    [
        ('{"v":1}', ['{"v":1.5}', '{"v":"oops"}'], "v DOUBLE", 1),
        ('{"v":1}', ['{"v":"007"}'], "v STRING", 0),
        ('{"v":1}', [f'{{"v":"id{n}"}}' for n in range(900)], "v STRING", 0),
        ('{"v":1}', ['{"v":1,"w":true}'], "v BIGINT, w BOOLEAN", 0),
        ('{"v":1}', ['{"V":2}'], "v BIGINT", 0),
        ('{"v":null}', ['{"v":2.5}'], "v DOUBLE", 0),
        ('{"v":null}', ['{"v":{"a":1}}'], "v STRUCT<a BIGINT>", 0),
        ('{"v":[]}', ['{"v":[1]}', '{"v":[1.5]}'], "v ARRAY<DOUBLE>", 0),
        ('{"v":{"a":1}}', ['{"v":{"a":0.5,"b":"x"}}'], "v STRUCT<a DOUBLE, b STRING>", 0),
        ('{"device_id":"17","v":"21"}', [], "device_id STRING, v BIGINT", 0),
        ('{"sensor":"17","v":21}', [], "sensor STRING, v BIGINT", 0),
        ('{"n":3,"v":"21"}', ['{"n":3,"v":21.5}'], "n BIGINT, v DOUBLE", 0),
    ],
)
def test_later_lines_widen_the_sample(read, block_bytes, early, late, expected, rejected):
    block_bytes(6000)
    result = read("a.jsonl", "\n".join([early] * 3000 + late + [early] * 500))
    assert (result.types, len(result.rejected)) == (expected, rejected)


@pytest.mark.parametrize(("odd", "expected"), [("A1", "room STRING"), ("n/a", "room BIGINT")])
def test_a_name_among_numbered_ones_is_no_stray(read, odd, expected):
    assert read("a.csv", f"room\n101\n102\n{odd}\n").types == expected


def test_a_hinted_column_of_numbers_is_a_time(read):
    assert (
        read("a.csv", "ts,n\n1700000000,1700000000\n", time="ts").types == "ts TIMESTAMP, n BIGINT"
    )


def test_a_mapped_time_replaces_its_source(read):
    result = read(
        "a.jsonl", '{"at":"2024-01-02 10:00","a":{"b":1}}', fields={"ts": "at", "b": "a.b"}
    )
    assert result.types == "a STRUCT<b BIGINT>, ts TIMESTAMP, b BIGINT"
    assert result.rows == [({"b": 1}, utc("2024-01-02 10:00"), 1)]
