"""Make a column from whatever a user's batch step yields."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapmill.columns.base import Column, Numbers
from mapmill.columns.building import from_list


def column(values: Any) -> Column:
    """A column from a column, an Arrow array, a NumPy array or a list."""
    if isinstance(values, Column):
        return values
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "mM":  # tolist() gives bare integers for nanoseconds.
            return from_list(list(values))
        fits = values.dtype.kind in "bif" or (values.dtype.kind == "u" and values.itemsize < 8)
        return Numbers(values) if fits and values.ndim == 1 else from_list(values.tolist())
    if type(values).__module__.startswith("pyarrow"):
        from mapmill.columns.arrow import from_arrow

        return from_arrow(values)
    if isinstance(values, list | tuple | range):
        return from_list(values)
    raise TypeError(f"expected a column, an array or a list, not {type(values).__name__}")
