"""Tell arrays, which every output writes as lists, from tables, which no output field can hold.

Classes are recognised by what they offer, so pandas, Arrow and the like are never imported here.
"""

from __future__ import annotations

import array
import functools
from collections import deque
from typing import Any

import numpy as np

from mapmill.columns.base import Column

_TABLE_METHODS = "iloc", "__arrow_c_stream__", "__dataframe__", "tocsr"


class UnwritableError(ValueError):
    """An output cannot hold a value whole. The message says why, and what to yield instead."""


@functools.lru_cache(maxsize=256)
def is_array(kind: type) -> bool:
    library = kind.__module__.partition(".")[0]
    # A subclass that defines its own text may hold more than its items, such as a unit.
    if issubclass(kind, np.ndarray):
        return library == "numpy" or kind.__str__ is np.ndarray.__str__
    if issubclass(kind, np.generic):  # In newer NumPy, a single number or date has a tensor's methods too.
        return issubclass(kind, np.void)
    if library == "pyarrow":
        return hasattr(kind, "to_pylist") and not hasattr(kind, "schema")
    if library == "pandas":  # A Series is a table, because it has an index.
        return hasattr(kind, "tolist") and not hasattr(kind, "iloc")
    is_tensor = hasattr(kind, "__dlpack__") and hasattr(kind, "tolist")
    return is_tensor or issubclass(kind, array.array | deque | Column)


def array_items(values: Any) -> Any:
    """An array's list. A NumPy array with no dimensions gives its one value, and a record gives a tuple."""
    if _is_numpy(values) and values.dtype.kind in "mMV":
        # Here `tolist` would turn times that are counted in nanoseconds into bare integers.
        if values.ndim:
            return [array_items(item) if is_array(item.__class__) else python_time(item) for item in values]
        if names := values.dtype.names:
            return tuple(array_items(np.asanyarray(values[name])) for name in names)
        if values.dtype.kind != "V":
            return python_time(values[()])
    if hasattr(values, "to_pylist"):
        return values.to_pylist()
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _is_numpy(values: Any) -> bool:
    return isinstance(values, np.ndarray | np.void)


def python_time(value: Any) -> Any:
    """A NumPy date or duration as Python's own type. It stays as it is if that type cannot hold it."""
    item = value.item()
    if isinstance(item, int) and np.datetime_data(value.dtype)[0] in ("ns", "ps", "fs", "as"):
        rounded = value.astype(f"{value.dtype.kind}8[us]")
        item = rounded.item() if rounded == value else item
    return value if isinstance(item, int) else item


@functools.lru_cache(maxsize=256)
def is_table(kind: type) -> bool:
    """DataFrames, Series, Arrow tables and sparse matrices. Their text shows only some of their rows."""
    return any(hasattr(kind, name) for name in _TABLE_METHODS) and not is_array(kind)


def what_to_yield(value: Any) -> str:
    """Advice for a value that an output refuses."""
    kind: type = type(value)
    if is_table(kind):
        return "Yield its rows one by one, or convert it to lists or dicts"
    if hasattr(kind, "__next__"):
        return "Write list(...) around it"
    if isinstance(value, set | frozenset):
        return "Write sorted(...) around it"
    return "Yield its fields as a tuple or a dict"
