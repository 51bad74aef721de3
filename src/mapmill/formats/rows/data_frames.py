"""Take a pandas or Polars DataFrame apart by columns, since its own Arrow stream can lose or change values.

That stream leaves out a named index that happens to count evenly. It forces Python objects into one type,
so a datetime among dates loses its time, and for Polars' objects it gives their addresses.
"""

from __future__ import annotations

import datetime
import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

import pyarrow as pa

#: Each column's name, and its values as an Arrow array or, if Arrow would change them, as a list.
FrameColumns: TypeAlias = list[tuple[str, Any]]
_EXACT_IN_ARROW = {str, bytes, bool, int, float, datetime.date}
_POLARS_ONLY = "Object", "Int128", "UInt128"


def frame_columns(given: Any) -> FrameColumns | None:
    """None for a table whose own stream will do."""
    if (pandas := sys.modules.get("pandas")) and isinstance(given, pandas.DataFrame):
        return [(str(name), _pandas_values(each)) for name, each in (*given.items(), *_levels(given))]
    polars = sys.modules.get("polars")
    if polars and isinstance(given, polars.DataFrame) and any(map(_is_polars_only, given)):
        return [(each.name, each.to_list() if _is_polars_only(each) else each.to_arrow()) for each in given]
    return None


def _is_polars_only(series: Any) -> bool:
    return any(name in str(series.dtype) for name in _POLARS_ONLY)


def _levels(frame: Any) -> Iterator[tuple[Any, Any]]:
    """The index as columns, under the names that Arrow gives them. Unnamed integers only number the rows."""
    index = frame.index
    if index.names == [None] and (index.dtype.kind in "iu" or not len(index)):
        return
    for level, name in enumerate(index.names):
        is_usable = name is not None and name not in frame.columns
        yield name if is_usable else f"__index_level_{level}__", index.get_level_values(level).to_series()


def _pandas_values(series: Any) -> Any:
    distinct = series.cat.categories if series.dtype.name == "category" else series
    types = set(map(type, distinct.dropna())) if distinct.dtype.name == "object" else set()
    if len(types) <= 1 and types <= _EXACT_IN_ARROW:
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, ValueError, TypeError, OverflowError):
            pass  # Huge integers, complex numbers and sparse columns have no Arrow type.
    return [None if is_null else value for value, is_null in zip(series.tolist(), series.isna().tolist())]
