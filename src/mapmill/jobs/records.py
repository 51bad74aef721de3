"""What the built-in jobs read, and the tables that they write in formats that have columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from mapmill import UsageError, formats
from mapmill.columns import Column, Dicts, Nulls, Text, Tuples

Batches = Iterator[tuple[Column, Column]]


def as_lines(values: Column) -> Text:
    if not isinstance(values, Text):
        raise UsageError("the built-in jobs read lines of text, which this input format does not give")
    return values


def has_columns(output_format: Any) -> bool:
    """Whether the format, as a name, class or object, writes a table."""
    return formats.output_format(output_format).suffix in (".csv", ".jsonl", ".parquet")


def for_rows_like(output_format: Any, **example: Any) -> Any:
    return (
        formats.output_format(output_format).for_rows_like(example)
        if has_columns(output_format)
        else output_format
    )


def table(**fields: Column) -> tuple[Column, Column]:
    rows = Tuples(*fields.values())
    return Nulls(len(rows)), Dicts(list(fields), rows)
