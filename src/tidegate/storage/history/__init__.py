"""Sealed segments of the journal, as Parquet files by stream and day."""
