"""Arrow streams, by which pandas, Polars and DuckDB hand tables to a job and take them from its result."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from mapmill.columns import Column, Numbers
from mapmill.columns.arrow import from_arrow
from mapmill.formats.rows.data_frames import frame_columns
from mapmill.formats.rows.lazy_dicts import LazyDicts
from mapmill.model.errors import InputError, brief

_BATCH_BYTES, _MOST_ROWS, _ROWS_AS_PYTHON = 1 << 20, 1 << 16, 1 << 10


def open_table(given: Any, label: str) -> Any:
    """A reader of record batches. For what has no such form, it is a generator of Python values."""
    if isinstance(given, pa.Array | pa.ChunkedArray):
        return _python_values(given, label)
    try:
        columns = frame_columns(given)
        if columns is None:
            return pa.RecordBatchReader.from_stream(given)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        if "non-struct" in str(error):  # The stream is one column.
            return _python_values(pa.chunked_array(given), label)
        raise InputError(f"cannot read {label}: {'. '.join(map(str, error.args))}") from None
    names = [name for name, _ in columns]
    _check_names(names, len(given), label)
    if not any(isinstance(values, list) for _, values in columns):
        return pa.table(dict(columns)).to_reader()
    cells = [each if isinstance(each, list) else _python_values(each, label) for _, each in columns]
    return (dict(zip(names, row)) for row in zip(*cells))


def _python_values(array: Any, label: str) -> Iterator[Any]:
    for start in range(0, len(array), _ROWS_AS_PYTHON):
        with _reading(f"cannot read {label}"):
            values = from_arrow(array[start : start + _ROWS_AS_PYTHON]).to_list()
        yield from values


@contextlib.contextmanager
def _reading(failure: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, OverflowError, OSError, pa.ArrowException) as error:
        raise InputError(f"{failure}: {error}") from None


def _check_names(names: list[str], rows: int, label: str) -> None:
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise InputError(f"{label} has more than one column called {brief(repeated[0])}")
    if rows and not names:
        raise InputError(f"{label} has no columns")


def packed_batches(reader: Any, label: str) -> Iterator[tuple[bytes, int]]:
    """Batches of about a megabyte, each in Arrow's IPC format and with its number of rows."""
    schema = pa.schema(map(_without_views, reader.schema))
    with _reading(f"cannot read {label}"):
        for batch in reader:
            _check_names(schema.names, len(batch), label)
            rows = min(_BATCH_BYTES * len(batch) // (batch.nbytes + 1) + 1, _MOST_ROWS)
            for start in range(0, len(batch), rows):
                yield from _packed(_decoded(batch.slice(start, rows).cast(schema)))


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
    fields = [field.with_type(each.type) for field, each in zip(batch.schema, columns)]
    return pa.record_batch(columns, schema=pa.schema(fields))


def as_pairs(packed: bytes, first_row: int, label: str) -> tuple[Column, Column]:
    """(row number, {name: value}) for one of `packed_batches`. A column is decoded when it is first used."""
    batch = pa.ipc.open_stream(packed).read_next_batch()

    def decode(name: str) -> Column:
        with _reading(f"{label}: cannot read the column {name}"):
            batch[name].validate(full=True)  # Text columns hold valid UTF-8 only.
            return from_arrow(batch[name], field=batch.schema.field(name))

    rows = len(batch)
    return Numbers(np.arange(first_row, first_row + rows)), LazyDicts(batch.schema.names, rows, decode)
