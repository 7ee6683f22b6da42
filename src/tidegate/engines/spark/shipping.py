"""A job as bytes, with the project's own Python in it. Workers have only Tidegate installed."""

import io
import pickle
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from pyspark import SparkFiles
from pyspark.cloudpickle.cloudpickle import Pickler

from tidegate.diagnostics import mistake
from tidegate.project.python.files import PythonFiles


class _Shipper(Pickler):
    """A project's files travel as text, and a worker imports them as the driver did."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path):
            return Path, (str(value.absolute()),)  # A worker has another working directory.
        if isinstance(value, PythonFiles):
            return _unpacked, (value.texts(), [root.resolve() for root in value.roots])
        if isinstance(value, type | FunctionType | ModuleType):
            is_module = isinstance(value, ModuleType)
            module = value if is_module else sys.modules.get(value.__module__)
            names = [] if is_module else value.__qualname__.split(".")
            if (home := PythonFiles.home_of(module)) and _member(module, names) is value:
                return _imported, (*home, names)
        return super().reducer_override(value)  # type: ignore[no-untyped-call]


def shipped(value: object) -> bytes:
    try:
        _Shipper(file := io.BytesIO()).dump(value)  # type: ignore[no-untyped-call]
    except (pickle.PicklingError, TypeError) as error:
        raise mistake(
            "not-on-spark",
            f"a function cannot be sent to Spark's workers: {error}",
            hint="define it in a file of the project, or open what it needs in it",
        ) from None
    return file.getvalue()


def _member(module: object, names: Sequence[str]) -> Any:
    return reduce(lambda holder, name: getattr(holder, name, None), names, module)


def _unpacked(texts: Mapping[Path, str], roots: Sequence[Path]) -> PythonFiles:
    """Spark removes its folder when the application ends."""
    mirror = str(Path(tempfile.mkdtemp(dir=SparkFiles.getRootDirectory())).resolve())
    for path, text in texts.items():
        (copy := Path(f"{mirror}{path}")).parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text, encoding="utf-8")
    return PythonFiles(roots=[Path(f"{mirror}{root}") for root in roots], mirror=mirror)


def _imported(files: PythonFiles, path: Path, names: Sequence[str]) -> Any:
    return _member(files.module(Path(f"{files.mirror}{path}")), names)
