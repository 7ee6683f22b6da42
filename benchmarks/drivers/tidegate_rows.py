"""Reads JSON lines with Polars, and queries them as a frame or as dicts."""

import sys

import polars as pl

import tidegate as tg

form, source, query, output = sys.argv[1:]
rows = pl.read_ndjson(source)
tg.sql(query, r=rows if form == "frame" else rows.to_dicts()).write_parquet(output)
