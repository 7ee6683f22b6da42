"""Queries as chains of method calls."""

from tidegate.api.chain.stream import Groups, Stream, stream, streams

__all__ = ["Groups", "Stream", "stream", "streams"]
