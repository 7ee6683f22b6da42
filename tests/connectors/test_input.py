import gzip
import os
from contextlib import closing
from threading import Thread

import pytest
from pydantic import ValidationError

from tests.formats.reading import gather, read, read_url
from tidegate.connectors import InputSettings, SchemaWidened, open_input
from tidegate.diagnostics import ProgramError, RunError
from tidegate.plan.types import BIGINT, Schema

NUMBERS = Schema.of([("n", BIGINT)])


def test_a_glob_reads_in_name_order_whatever_the_columns(tmp_path):
    (tmp_path / "2.csv.gz").write_bytes(gzip.compress(b"V;ID;extra\n2,5;b;x\n"))
    (tmp_path / "1.csv").write_text("id,v\na,1\n")
    (tmp_path / "3.csv").write_text("")
    result = read_url(tmp_path, "*.csv*")
    assert result.types == "id STRING, v DOUBLE, extra STRING"
    assert result.rows == [("a", 1, None), ("b", 2.5, "x")]


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("reading.csv", "did you mean `readings.csv`"),
        ("*.json", "no file matches"),
        ("no/where.csv", "there is no file"),
        (".", "is a folder"),
        ("gopher://x", "no connector"),
    ],
)
def test_an_input_that_is_not_there(tmp_path, url, message):
    (tmp_path / "readings.csv").touch()
    with pytest.raises(ProgramError, match=message):
        read_url(tmp_path, url)


@pytest.mark.parametrize(
    "settings",
    [{"dely": "1 s"}, {"delay": "soon"}, {"csv": {"delimiter": "::"}}, {"time_format": "dd/MM"}],
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        InputSettings(url="-", **settings)


def test_a_gzip_file_that_is_cut_off(tmp_path):
    with pytest.raises(RunError, match="cut off"):
        read(tmp_path, "a.jsonl.gz", gzip.compress(b'{"n":1}\n' * 1000)[:-12])


@pytest.mark.parametrize(
    ("name", "start"), [("a.jsonl", b'{"n":"'), ("a.csv", b"n\n"), ("a.json", b'["')]
)
def test_a_line_of_a_gigabyte_is_refused(tmp_path, name, start):
    content = gzip.compress(start) + gzip.compress(b"x" * (1 << 20)) * 1024
    with pytest.raises(RunError, match="limit of 32 MiB"):
        read(tmp_path, f"{name}.gz", content)


@pytest.fixture
def piped(tmp_path, monkeypatch):
    """A reader of standard input, and the other end of its pipe."""
    read_end, write_end = os.pipe()
    with os.fdopen(read_end) as stdin, os.fdopen(write_end, "wb", buffering=0) as sender:
        monkeypatch.setattr("sys.stdin", stdin)
        with closing(open_input(InputSettings(url="-"), tmp_path, "UTC")) as reader:
            yield reader, sender


@pytest.mark.parametrize(
    ("first", "rest"), [(b'{"n":1}\n{"n"', b":2}\n"), (b"n,m\n1,1\n2", b",2\n")]
)
def test_a_pipe_delivers_what_has_arrived(piped, first, rest):
    reader, sender = piped
    sender.write(first)
    chunks = reader.chunks(NUMBERS, ["n"], None, declared=True)
    assert next(chunks).rows.rows() == [(1,)]
    sender.write(rest)
    assert next(chunks).rows.rows() == [(2,)]


@pytest.mark.parametrize(("spooled", "expected"), [(False, [2.5]), (True, [1, 2.5])])
def test_a_pipe_goes_on_or_starts_over_after_widening(piped, spooled, expected):
    reader, sender = piped
    sender.write(b'{"n":1}\n')
    assert reader.infer() == NUMBERS
    if spooled:
        reader.spool()
    chunks = reader.chunks(NUMBERS, ["n"], None, declared=False)
    next(chunks)
    sender.write(b'{"n":2.5}\n')
    with pytest.raises(SchemaWidened) as widened:
        next(chunks)
    sender.close()
    schema = widened.value.schema
    assert gather(reader.chunks(schema, ["n"], None, declared=False), schema).values == expected


def test_a_pipe_past_its_limit_keeps_its_types_and_no_more_bytes(piped):
    reader, sender = piped
    reader.spool(4)
    sender.write(b'{"n":1}\n')
    chunks = reader.chunks(NUMBERS, ["n"], None, declared=False)
    next(chunks)
    sender.write(b'{"n":2.5}\n{"n":3}\n')
    sender.close()
    result = gather(chunks, NUMBERS)
    assert (result.values, result.positions) == ([3], ["stdin:2"])
    with pytest.raises(RunError, match="too long to read again"):
        next(reader.chunks(NUMBERS, ["n"], None, declared=False))


def test_a_pipe_keeps_its_order_of_day_and_month_when_it_widens(piped):
    reader, sender = piped
    sender.write(b'{"day":"03/25/2024","n":1}\n')
    chunks = reader.chunks(reader.infer(), ["day"], None, declared=False)
    next(chunks)
    sender.write(b'{"day":"04/01/2024","n":2.5}\n')
    with pytest.raises(SchemaWidened) as widened:
        next(chunks)
    chunks = reader.chunks(widened.value.schema, ["day"], None, declared=False)
    assert str(next(chunks).rows.item()) == "2024-04-01"


def test_gzip_on_a_pipe(piped):
    reader, sender = piped
    sender.write(gzip.compress(b'{"n":1}\n'))
    sender.close()
    assert gather(reader.chunks(NUMBERS, ["n"], None, declared=True), NUMBERS).values == [1]


def test_an_endless_line_on_a_pipe_is_refused(piped):
    reader, sender = piped
    sending = Thread(target=sender.write, args=[b"x" * (33 << 20)])
    sending.start()
    with pytest.raises(RunError, match="stdin:1: the line is longer"):
        list(reader.chunks(NUMBERS, ["n"], None, declared=True))
    sending.join()
