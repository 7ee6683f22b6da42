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
    def reducer_override(self, value: Any) -> Any:
        """A worker has another working directory."""
        if isinstance(value, Path):
            return Path, (str(value.absolute()),)
        return super().reducer_override(value)


def shipped(value: object) -> bytes:
    modules = [module for name, module in sys.modules.items() if name.startswith(MODULE_PREFIX)]
    file = io.BytesIO()
    for module in modules:
        cloudpickle.register_pickle_by_value(module)  # type: ignore[attr-defined]
    try:
        _Shipper(file).dump((_lines_of(modules), value))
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
    lines, value = pickle.loads(data)
    linecache.cache.update(lines)
    return value


def _lines_of(modules: list[ModuleType]) -> dict[str, Any]:
    """A failure names the user's line, though the worker has no such file."""
    files = (vars(module).get("__file__") for module in modules)
    return {file: linecache.cache[file] for file in files if file in linecache.cache}
