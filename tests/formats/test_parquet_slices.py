import polars as pl

from tidegate.formats.parquet import parquet_batches


def test_long_texts_are_read_in_shorter_slices(tmp_path):
    heights = {}
    for length in (10, 20_000):
        path = tmp_path / f"{length}.parquet"
        pl.select(text=pl.repeat("x" * length, 4000)).write_parquet(path)
        heights[length] = [batch.height for batch in parquet_batches(path, path.name, 0)]
    assert heights[10] == [4000]
    assert sum(heights[20_000]) == 4000
    assert max(heights[20_000]) < 2000
