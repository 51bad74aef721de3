"""Arrow streams, by which pandas, Polars and DuckDB hand tables to a job and take them from its result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill.columns import Column, Numbers
from mapmill.columns.arrow import from_arrow
from mapmill.formats.rows.lazy_dicts import LazyDicts
from mapmill.model.errors import InputError, brief

_BATCH_BYTES, _MOST_ROWS = 1 << 20, 1 << 16


def open_stream(given: Any, label: str) -> Any:
    """A reader of record batches, or None if the stream has a single column and no rows of fields."""
    try:
        return pa.RecordBatchReader.from_stream(given)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        if "non-struct" in str(error):
            return None
        raise InputError(f"cannot read {label}: {'. '.join(map(str, error.args))}") from None


def column_values(given: Any) -> Iterator[Any]:
    """The Python values of a stream with one column, such as a Polars Series."""
    values = pa.chunked_array(given)
    for start in range(0, len(values), _MOST_ROWS):
        yield from from_arrow(values[start : start + _MOST_ROWS]).to_list()


def packed_batches(reader: Any, label: str) -> Iterator[tuple[bytes, int]]:
    """Batches of about a megabyte, each in Arrow's IPC format and with its number of rows."""
    fields = [field for field in reader.schema if not _is_row_label(field)]
    names = [field.name for field in fields]
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise InputError(f"{label} has more than one column called {brief(repeated[0])}")
    schema = pa.schema(map(_without_views, fields))
    try:
        for batch in reader:
            if not names and len(batch):
                raise InputError(f"{label} has no columns")
            rows = min(_BATCH_BYTES * len(batch) // (batch.nbytes + 1) + 1, _MOST_ROWS)
            for start in range(0, len(batch), rows):
                yield from _packed(_decoded(batch.slice(start, rows).select(names).cast(schema)))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot read {label}: {error}") from None


def _is_row_label(field: Any) -> bool:
    """pandas adds its row numbers as such a column once a frame has been filtered or sorted."""
    return bool(field.name == "__index_level_0__" and pa.types.is_integer(field.type))


def _packed(batch: Any) -> Iterator[tuple[bytes, int]]:
    if len(batch) > 1 and batch.nbytes > 4 * _BATCH_BYTES:  # These rows are longer than the table's others.
        yield from _packed(batch.slice(0, len(batch) // 2))
        yield from _packed(batch.slice(len(batch) // 2))
        return
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
        writer.write_batch(batch)
    yield sink.getvalue().to_pybytes(), len(batch)


def _without_views(field: Any) -> Any:
    """A slice of views would be stored with the text of the whole table."""
    kind, types = field.type, pa.types
    if types.is_string_view(kind):
        kind = pa.large_string()
    elif types.is_binary_view(kind):
        kind = pa.large_binary()
    elif types.is_dictionary(kind):
        kind = pa.dictionary(
            kind.index_type, _without_views(field.with_type(kind.value_type)).type, kind.ordered
        )
    elif types.is_struct(kind):
        kind = pa.struct(map(_without_views, kind))
    elif types.is_list(kind) or types.is_large_list(kind):
        kind = pa.large_list(_without_views(kind.value_field))
    elif types.is_fixed_size_list(kind):
        kind = pa.list_(_without_views(kind.value_field), kind.list_size)
    return field.with_type(kind)


def _decoded(batch: Any) -> Any:
    """Each slice of a categorical column would be stored with all the categories."""
    columns = [
        each.dictionary_decode() if pa.types.is_dictionary(each.type) else each for each in batch.columns
    ]
    return pa.record_batch(columns, names=batch.schema.names)


def as_pairs(packed: bytes, first_row: int, label: str) -> tuple[Column, Column]:
    """(row number, {name: value}) for one of `packed_batches`. A column is decoded when it is first used."""
    batch = pa.ipc.open_stream(packed).read_next_batch()

    def decode(name: str) -> Column:
        try:
            batch[name].validate(full=True)  # Text columns hold valid UTF-8 only.
            return from_arrow(batch[name])
        except (ValueError, OverflowError, pa.ArrowException) as error:
            raise InputError(f"{label}: cannot read the column {name}: {error}") from None

    rows = len(batch)
    return Numbers(np.arange(first_row, first_row + rows)), LazyDicts(batch.schema.names, rows, decode)
