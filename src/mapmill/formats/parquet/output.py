"""Write Parquet files.

All parts have one schema. Even the last row may change it, so no part is written until all rows are
encoded.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mapmill.columns import Column, Dicts, Nulls, Numbers
from mapmill.formats.base import Encoded, InputFormat, OutputFormat, Piece, ReadSettings, Records
from mapmill.formats.parquet.arrow_arrays import to_array
from mapmill.formats.parquet.arrow_types import check_fits, common_type, unwritable
from mapmill.formats.parquet.input import ParquetInput, open_parquet
from mapmill.formats.parquet.joining import join_files
from mapmill.formats.rows.pairs import PAIR_NAMES, as_pairs, as_rows, regroup
from mapmill.formats.rows.partitioning import TableOutput
from mapmill.kernels.kernel import I64
from mapmill.storage.compression import in_threads

ROW_GROUP_BYTES = 16 << 20
_JOINED_BYTES = 1 << 20
_CODECS = {None: "snappy", "gz": "gzip", "zst": "zstd"}
#: Marks a file whose rows are dicts that merely happen to have the keys "key" and "value".
_NOT_PAIRS = {b"mapmill.rows": b"dicts"}


class _Layout(NamedTuple):
    #: A struct with a field for each column.
    row_type: Any
    #: Whether the pairs are (None, dict).
    are_named: bool


def _deserialized(schema: bytes, batch: bytes) -> Any:
    return pa.ipc.read_record_batch(pa.py_buffer(batch), _schema_in(schema)).to_struct_array()


@functools.lru_cache(maxsize=8)
def _schema_in(serialized: bytes) -> Any:
    return pa.ipc.read_schema(pa.py_buffer(serialized))


@dataclass(frozen=True)
class ParquetOutput(TableOutput):
    """Writes each part as a Parquet file. All parts have the same schema, even those with no rows."""

    #: A pyarrow.Schema to convert the columns to. Without one, their types follow from the values.
    schema: Any = None
    _example: Any = None
    _threads: int = field(default=1, kw_only=True, repr=False, compare=False)

    suffix = ".parquet"
    compresses_itself = True
    needs_whole_layout = True
    uses_arrow = True
    codecs = ("gz", "zst")

    def for_rows_like(self, example: dict[str, Any]) -> OutputFormat:
        return replace(self, _example=example)

    def without_columns(self, names: Sequence[str]) -> OutputFormat:
        if not self._layout:  # An output with no rows has no folders, so its one file has every column.
            return self
        example = self._example and {
            name: value for name, value in self._example.items() if name not in names
        }
        schema = self.schema and pa.schema(
            [c for c in self.schema if c.name not in names], self.schema.metadata
        )
        return replace(self, schema=schema, _example=example)

    def encode(self, keys: Column, values: Column) -> Encoded:
        rows, named = as_rows(keys, values)
        _check_alike(named)
        array = to_array(rows)
        if self.schema is not None:
            check_fits(array.type, pa.struct(self.schema))
        return Encoded(array, array.nbytes, _Layout(array.type, True in named))

    def kind_of(self, chunk: Any) -> Any:
        return chunk.type

    def rearranged(self, chunks: list[Any], order: I64, bounds: list[int]) -> Iterator[tuple[Any, int]]:
        """These chunks are in Arrow's IPC format, which for few rows is far quicker than pickle."""
        rows = pa.RecordBatch.from_struct_array(pa.concat_arrays(chunks))
        chunks.clear()
        rows, schema = rows.take(Numbers(order).to_arrow()), rows.schema.serialize().to_pybytes()
        for start, stop in pairwise(bounds):
            batch = rows.slice(start, stop - start).serialize().to_pybytes()
            yield (schema, batch), len(batch)

    def with_threads(self, threads: int) -> OutputFormat:
        return replace(self, _threads=threads)

    def merge_layouts(self, earlier: _Layout, later: _Layout) -> _Layout:
        _check_alike({earlier.are_named, later.are_named})
        return _Layout(common_type(earlier.row_type, later.row_type), earlier.are_named)

    def write(self, chunks: Iterable[Any], file: BinaryIO, codec: str | None) -> None:
        self.check_codec(codec)
        schema = self.arrow_schema()
        if self._layout and self._layout.are_named and tuple(schema.names) == PAIR_NAMES:
            schema = schema.with_metadata(_NOT_PAIRS)
        try:
            _write_groups(_sized(chunks, pa.struct(schema)), schema, file, _CODECS[codec], self._threads)
        except pa.ArrowException as error:
            raise unwritable("", error) from None

    def arrow_schema(self) -> Any:
        if self.schema is not None:
            return self.schema
        found = to_array([self._example]).type if self._example else pa.null()
        found = common_type(found, self._layout.row_type) if self._layout else found
        if found == pa.null():
            return pa.schema(dict.fromkeys(PAIR_NAMES, pa.null()))
        if not found.num_fields:
            raise unwritable("", "they are empty dicts")
        return pa.schema(found)

    def reader(self) -> InputFormat:
        return _WrittenPairs()


def _check_alike(named: set[bool]) -> None:
    if len(named) > 1:
        raise unwritable("", "some pairs are (None, dict), which name their columns, and some are not")


def _write_groups(
    batches: Iterable[tuple[Any, I64]], schema: Any, file: BinaryIO, codec: str, threads: int
) -> None:
    """Each row group is encoded as a file of its own, while this thread gathers the next."""

    def as_file(slices: list[Any]) -> Any:
        sink = pa.BufferOutputStream()
        # With a small dictionary page, Arrow abandons dictionary encoding sooner when values do not repeat.
        with pq.ParquetWriter(
            sink, schema, compression=codec, dictionary_pagesize_limit=1 << 18, write_page_index=False
        ) as writer:
            if slices:  # They are concatenated first, or else the pages would end where the chunks did.
                rows = pa.concat_arrays(slices)
                slices.clear()
                writer.write_batch(pa.RecordBatch.from_struct_array(rows), len(rows))
        return sink.getvalue()

    groups = regroup(batches, ROW_GROUP_BYTES)
    firsts = list(islice(groups, 2)) or [[]]
    files = in_threads(as_file, chain(firsts, groups), threads) if len(firsts) > 1 else map(as_file, firsts)
    join_files(files, file)


def _sized(chunks: Iterable[Any], kind: Any) -> Iterator[tuple[Any, I64]]:
    """Small chunks are joined first, because measuring has a fixed cost."""
    held: list[Any] = []
    count = 0
    for chunk in chunks:
        rows = _deserialized(*chunk) if isinstance(chunk, tuple) else chunk
        held.append(rows if rows.type == kind else rows.cast(kind))
        count += len(chunk[1]) if isinstance(chunk, tuple) else _JOINED_BYTES
        if count >= _JOINED_BYTES:
            yield _with_sizes(held)
            held, count = [], 0
    if held:
        yield _with_sizes(held)


def _with_sizes(arrays: list[Any]) -> tuple[Any, I64]:
    rows = pa.concat_arrays(arrays) if len(arrays) > 1 else arrays[0]
    return rows, _sizes(rows)


def _sizes(array: Any) -> I64:
    """About the bytes that each row takes."""
    sizes = np.full(len(array), 8)
    if not len(array):
        return sizes
    if pa.types.is_struct(array.type):
        sizes += sum(map(_sizes, array.flatten()))
    elif pa.types.is_large_list(array.type) or pa.types.is_list(array.type):
        sizes += np.diff(np.cumsum(np.append(0, _sizes(array.values)))[_offsets(array)])
    elif array.type in (pa.large_string(), pa.large_binary(), pa.string(), pa.binary()):
        sizes += np.diff(_offsets(array))
    return sizes


def _offsets(array: Any) -> Any:
    """Read the offsets from their buffer, because `to_numpy` would import pandas if it is installed."""
    is_narrow = pa.types.is_list(array.type) or array.type in (pa.string(), pa.binary())
    count = array.offset + len(array) + 1
    return np.frombuffer(array.buffers()[1], np.int32 if is_narrow else np.int64, count)[array.offset :]


class _WrittenPairs(ParquetInput):
    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for piece in pieces:
            with open_parquet(piece.file) as parquet:
                are_dicts = parquet.schema_arrow.metadata == _NOT_PAIRS
            for records in super().read([piece], settings):
                rows = records.values
                assert isinstance(rows, Dicts)
                yield Records(Nulls(len(rows)), rows, records.place) if are_dicts else as_pairs(rows, records)
