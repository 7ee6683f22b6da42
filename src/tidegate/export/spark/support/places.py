"""Settings and paths, as they are when the application runs."""

import glob
import os
import re
from pathlib import Path

from pyspark.sql import Column
from pyspark.sql import functions as fn


def filled(setting: str) -> str:
    """Take each `${NAME}` from the environment."""
    for name in re.findall(r"\$\{(\w+)\}", setting):
        if name not in os.environ:
            raise SystemExit(f"The environment variable {name} is not set.")
    return re.sub(r"\$\{(\w+)\}", lambda found: os.environ[found[1]], setting)


def is_local(path: str) -> bool:
    return "://" not in path


def for_spark(path: str) -> str:
    """A path with no scheme would be one of the cluster's default file system."""
    return f"file:{Path(path).absolute()}" if is_local(path) else path


def files_at(pattern: str) -> list[str]:
    if not is_local(pattern := filled(pattern)):
        return [pattern]
    found = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))  # noqa: PTH207
    if not found:
        raise SystemExit(f"No file matches {pattern}.")
    for path in found:
        if Path(path).name.startswith(("_", ".")):
            raise SystemExit(f"Spark would skip {path}, because of how its name starts.")
    return [re.sub(r"[][{}*?\\]", r"\\\g<0>", for_spark(path)) for path in found]


def column(name: str) -> Column:
    return fn.col("`" + name.replace("`", "``") + "`")
