"""A project as a Flink SQL script."""

from tidegate.export.flink.script import flink_files

__all__ = ["flink_files"]
