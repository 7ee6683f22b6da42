"""Small files are decoded together, and each row still knows its own."""

import pytest

from tests.formats.reading import read_url
from tidegate.formats.decoder import Decoder
from tidegate.plan.types import DOUBLE

TEXTS = {
    "jsonl": ['{"value":1}\n{"value":2}', '\n{"value":"x"}\n', '{"value":', '{"value":3}\n'],
    "json": ['{\n"value":1\n}', '[\n{"value":2},\n{"value":"x"}\n]', '{"value":3}', "{\n?\n}"],
    "csv": [
        *("a,value\nb,1\n", "title\n\na,value\nb,2\nb,x\n", "a,value\nb,3\nb\n"),
        *('a,value\nb,4\n"b,5\n', 'a,value\nb",6\n', "value;a\n7,5;b\n", "a,value\n"),
    ],
    "txt": ["1\n2", "3\nx\n", "4\n"],
}


@pytest.mark.parametrize("suffix", TEXTS)
def test_a_glob_gives_what_its_files_give_alone(tmp_path, suffix):
    names = [f"{number:02}.{suffix}" for number in range(2 * len(TEXTS[suffix]))]
    for name, text in zip(names, 2 * TEXTS[suffix], strict=True):
        (tmp_path / name).write_text(text)
    alone = [read_url(tmp_path, name, {"value": DOUBLE}) for name in names]
    together = read_url(tmp_path, f"*.{suffix}", {"value": DOUBLE})
    assert together.rows == [row for each in alone for row in each.rows]
    assert together.rejected == [row for each in alone for row in each.rejected]
    assert together.rejected


def test_like_files_are_decoded_at_once(tmp_path, monkeypatch):
    for number in range(20):
        (tmp_path / f"{number:02}.csv").write_text(f"a,value\nb,{number}\n")
    batches, decode = [], Decoder.decode
    monkeypatch.setattr(Decoder, "decode", lambda self, b: batches.append(b) or decode(self, b))
    assert read_url(tmp_path, "*.csv", {"value": DOUBLE}).values == list(range(20))
    assert len(batches) == 1
