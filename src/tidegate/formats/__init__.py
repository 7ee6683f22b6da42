"""Bytes to typed batches and back. Importing this package imports no Polars."""
