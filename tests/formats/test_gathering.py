import polars as pl

from tidegate.formats.chunks import Chunk
from tidegate.formats.gathering import gathered


def chunk(name, causes=None, shown_twice=()):
    rows = pl.DataFrame({"raw": [f"{name}0", f"{name}1"]})
    causes = causes and pl.Series(causes)
    unreadable = None if causes is None else causes.is_not_null()
    return Chunk(rows, causes, unreadable, rows.__getitem__, ord(name), shown_twice)


def test_joined_chunks_keep_each_rows_cause_and_origin():
    parts = [chunk("a"), chunk("b", [None, "broken"]), chunk("c", shown_twice=[1])]
    (joined,) = gathered(iter(parts))
    assert joined.rows["raw"].to_list() == ["a0", "a1", "b0", "b1", "c0", "c1"]
    assert joined.causes.to_list() == [None, None, None, "broken", None, None]
    assert joined.unreadable.arg_true().to_list() == [3]
    assert joined.origins([5, 0, 3, 2])["raw"].to_list() == ["c1", "a0", "b1", "b0"]
    assert (joined.shown_twice, joined.bytes_read) == ([5], ord("c"))
