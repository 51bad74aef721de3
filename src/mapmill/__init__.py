"""MapReduce for Python: Hadoop's programming model and output, with no JVM."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from mapmill.model.version import __version__

if TYPE_CHECKING:
    from mapmill.api import Job, Result
    from mapmill.model.context import Context
    from mapmill.model.errors import (
        BadRecordError,
        InputError,
        JobError,
        MapmillError,
        OutputError,
        UsageError,
    )
    from mapmill.model.stages import Mapper, Reducer
    from mapmill.shuffle.aggregates import Count, Join, Max, Mean, Min, Sum, Top

__all__ = [
    "BadRecordError",
    "Context",
    "Count",
    "InputError",
    "Job",
    "JobError",
    "Join",
    "MapmillError",
    "Mapper",
    "Max",
    "Mean",
    "Min",
    "OutputError",
    "Reducer",
    "Result",
    "Sum",
    "Top",
    "UsageError",
    "__version__",
]


def __getattr__(name: str) -> Any:
    """Names are imported when first used, so that `--help` and `search` do not wait for NumPy."""
    if name in __all__:
        from mapmill.usercode.files import standard_library_first

        with standard_library_first():
            for module in ("model.errors", "model.stages", "shuffle.aggregates", "api"):
                if found := getattr(importlib.import_module(f"mapmill.{module}"), name, None):
                    globals()[name] = found
                    return found
    raise AttributeError(f"module 'mapmill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
