"""Pairs as an Arrow table, with the columns and types that Parquet output would give them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import pyarrow as pa

from mapmill.columns import Column
from mapmill.formats.base import Encoded, OutputFormat
from mapmill.formats.encoding import encode_pairs
from mapmill.formats.parquet.arrow_types import unwritable
from mapmill.formats.parquet.output import ParquetOutput
from mapmill.model.records import record


@record
class PairsTable:
    #: Reads the pairs from the start, each time that it is called.
    batches: Callable[[], Iterable[tuple[Column, Column]]]
    #: The job's own format. If that is Parquet, its schema counts.
    written_as: OutputFormat

    @functools.cached_property
    def _format(self) -> ParquetOutput:
        is_parquet = isinstance(self.written_as, ParquetOutput)
        return self.written_as if is_parquet else ParquetOutput()  # type: ignore[return-value]

    def reader(self) -> Any:
        """Even the last row may change a column's type, so one pass finds the schema and another streams."""
        schema = self._schema(self._encoded())
        return pa.RecordBatchReader.from_batches(schema, _as_batches(self._encoded(), schema))

    def whole(self) -> Any:
        schema = self._schema(encoded := list(self._encoded()))
        return pa.Table.from_batches(_as_batches(encoded, schema), schema)

    def _encoded(self) -> Iterator[Encoded]:
        return (encode_pairs(self._format, *batch, "strict") for batch in self.batches())

    def _schema(self, encoded: Iterable[Encoded]) -> Any:
        layout = None
        for each in encoded:
            layout = self._format.merge_layouts(layout, each.layout) if layout else each.layout
        return self._format.with_layout(layout).arrow_schema()  # type: ignore[attr-defined]


def _as_batches(encoded: Iterable[Encoded], schema: Any) -> Iterator[Any]:
    try:
        for each in encoded:
            yield pa.RecordBatch.from_struct_array(each.chunk.cast(pa.struct(schema)))
    except pa.ArrowException as error:
        raise unwritable("", error) from None


def as_data_frame(table: Any) -> Any:
    """By default, integers with a null among them would become floats, which rounds the large ones."""
    frame = table.to_pandas(integer_object_nulls=True)
    for name, column in zip(table.column_names, table.columns):
        if pa.types.is_signed_integer(column.type) and column.null_count:
            frame[name] = frame[name].astype("Int64")
    return frame
