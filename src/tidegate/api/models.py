"""A trained model, in Python."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from tidegate.lang.sql.models.saved import Parameters, checked, read_model
from tidegate.project.files import read_source


@dataclass(frozen=True)
class Model:
    """Made by `Stream.train`, and used by `Stream.apply`. `parameters` are all that it is."""

    parameters: Parameters

    def __post_init__(self) -> None:
        checked(self.parameters, "this")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        return cls(read_model(read_source(Path(path))))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the file that flows and `CREATE MODEL` read."""
        Path(path).write_text(json.dumps(self.parameters, allow_nan=False) + "\n", encoding="utf-8")

    @property
    def features(self) -> list[str]:
        return list(self.parameters["features"])
