"""In CSV, JSON Lines and Parquet, the built-in jobs write rows with named columns instead of pairs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mapmill import formats
from mapmill.columns import Column, Dicts, Nulls, Tuples

#: What `map_batch` and `reduce_batch` yield: a column of keys with a column of values.
Batches = Iterator[tuple[Column, Column]]


def has_columns(output_format: Any) -> bool:
    """Whether the format writes a table. It may be given as a name, a class or an object."""
    return formats.output_format(output_format).suffix in (".csv", ".jsonl", ".parquet")


def for_rows_like(output_format: Any, **example: Any) -> Any:
    """Tell a table format its columns in advance, so that an output with no rows has them too."""
    if not has_columns(output_format):
        return output_format
    return formats.output_format(output_format).for_rows_like(example)


def table(**fields: Column) -> tuple[Column, Column]:
    """A batch of pairs that have no key, and a row of these columns as their value."""
    rows = Tuples(*fields.values())
    return Nulls(len(rows)), Dicts(list(fields), rows)
