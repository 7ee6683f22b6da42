"""A job as bytes, with the project's own Python in it. Workers have only Tidegate installed."""

import io
import linecache
import pickle
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from pyspark import cloudpickle

from tidegate.diagnostics import mistake
from tidegate.project.python_files import MODULE_PREFIX


class _Shipper(cloudpickle.Pickler):  # type: ignore[misc,name-defined]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.homes: set[str] = set()
        """The project's modules whose classes it has met."""

    def reducer_override(self, value: Any) -> Any:
        """A worker has another working directory."""
        if isinstance(value, type) and value.__module__.startswith(MODULE_PREFIX):
            self.homes.add(value.__module__)
        if isinstance(value, Path):
            return Path, (str(value.absolute()),)
        return super().reducer_override(value)


def shipped(value: object) -> bytes:
    modules = [module for name, module in sys.modules.items() if name.startswith(MODULE_PREFIX)]
    file = io.BytesIO()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)  # type: ignore[attr-defined]
    try:
        (shipper := _Shipper(file)).dump((_lines_of(modules), value))
        # The type hints of a class are read in its module.
        shipper.dump([module for module in modules if module.__name__ in shipper.homes])
    except (pickle.PicklingError, TypeError) as error:
        raise mistake(
            "not-on-spark",
            f"the project's Python cannot be sent to Spark's workers: {error}",
            hint="open connections, files and locks inside a function, not when the module loads",
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)  # type: ignore[attr-defined]
    return file.getvalue()


def unshipped(data: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    lines, value = unpickler.load()
    for module in unpickler.load():
        sys.modules.setdefault(module.__name__, module)
    linecache.cache.update(lines)
    return value


def _lines_of(modules: list[ModuleType]) -> dict[str, Any]:
    """A failure names the user's line, though the worker has no such file."""
    files = (vars(module).get("__file__") for module in modules)
    return {file: linecache.cache[file] for file in files if file in linecache.cache}
