"""Parquet output. A file has one schema, which its last row may still change, so writing takes two passes."""

from __future__ import annotations

import contextlib
import pickle
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mapmill.columns import Column, Dicts, Nulls
from mapmill.columns.kernel import I64
from mapmill.formats.arrow_types import common_type, to_array, unwritable
from mapmill.formats.base import InputFormat, OutputFormat, Piece, ReadSettings, Records
from mapmill.formats.compression import in_threads
from mapmill.formats.parquet_input import ParquetInput, open_parquet
from mapmill.formats.tables import PAIR_NAMES, as_pairs, as_rows, regroup

ROW_GROUP_BYTES = 16 << 20
_CODECS = {None: "snappy", "gz": "gzip", "zst": "zstd"}
#: Marks a file of dicts that happen to have the keys "key" and "value".
_NOT_PAIRS = {b"mapmill.rows": b"dicts"}


@dataclass(frozen=True)
class _Rows:
    array: Any
    named: set[bool]
    nbytes: int


@dataclass(frozen=True)
class ParquetOutput(OutputFormat):
    #: A pyarrow.Schema to convert the columns to. Without one, their types follow from the values.
    schema: Any = None
    _example: Any = None

    suffix = ".parquet"
    compresses_itself = True
    uses_arrow = True
    codecs = ("gz", "zst")

    def for_rows_like(self, example: dict[str, Any]) -> OutputFormat:
        return replace(self, _example=example)

    def encode(self, keys: Column, values: Column) -> _Rows:
        rows, named = as_rows(keys, values)
        _check_alike(named)
        array = to_array(rows)
        return _Rows(array, named, array.nbytes)

    def write(self, chunks: Iterable[_Rows], file: BinaryIO, codec: str | None) -> None:
        self.check_codec(codec)
        with contextlib.closing(_Waiting()) as waiting:
            kind, named = to_array([self._example]).type if self._example else pa.null(), set[bool]()
            for chunk in chunks:
                _check_alike(named := named | chunk.named)
                kind = common_type(kind, chunk.array.type)
                waiting.add(chunk)
            schema = self._schema(None if kind == pa.null() else kind)
            if True in named and tuple(schema.names) == PAIR_NAMES:
                schema = schema.with_metadata(_NOT_PAIRS)
            try:
                _write_groups(_sized(waiting.drain(), pa.struct(schema)), schema, file, _CODECS[codec])
            except pa.ArrowException as error:
                raise unwritable("", error) from None

    def _schema(self, found: Any) -> Any:
        if self.schema is None:
            if found is not None and not found.num_fields:
                raise unwritable("", "they are empty dicts")
            return pa.schema(dict.fromkeys(PAIR_NAMES, pa.null()) if found is None else found)
        if extra := [field.name for field in found or () if field.name not in self.schema.names]:
            raise unwritable(extra[0], "the schema does not have it")
        return self.schema

    def reader(self) -> InputFormat:
        return _WrittenPairs()


class _Waiting:
    """A part's rows: as many in memory as writing will hold anyway, and the rest in a temporary file."""

    def __init__(self) -> None:
        self._held: deque[Any] = deque()
        self._spool = tempfile.SpooledTemporaryFile(1)  # noqa: SIM115
        self._bytes = self._spooled = 0

    def add(self, chunk: _Rows) -> None:
        self._bytes += chunk.nbytes
        if self._bytes <= 2 * ROW_GROUP_BYTES:
            self._held.append(chunk.array)
        else:
            pickle.dump(chunk.array, self._spool, pickle.HIGHEST_PROTOCOL)
            self._spooled += 1

    def drain(self) -> Iterator[Any]:
        while self._held:
            yield self._held.popleft()
        self._spool.seek(0)
        for _ in range(self._spooled):
            yield pickle.load(self._spool)

    def close(self) -> None:
        self._spool.close()


def _check_alike(named: set[bool]) -> None:
    if len(named) > 1:
        raise unwritable("", "some pairs are (None, dict), which name their columns, and some are not")


def _write_groups(batches: Iterable[tuple[Any, I64]], schema: Any, file: BinaryIO, codec: str) -> None:
    # A small dictionary is given up sooner where values are all different.
    with pq.ParquetWriter(file, schema, compression=codec, dictionary_pagesize_limit=1 << 18) as writer:

        def write(rows: Any) -> None:
            writer.write_batch(pa.RecordBatch.from_struct_array(rows), len(rows))

        # Each in one piece, or pages would end where the chunks did. The next is gathered meanwhile.
        list(in_threads(write, map(pa.concat_arrays, regroup(batches, ROW_GROUP_BYTES)), 1))


def _sized(arrays: Iterable[Any], kind: Any) -> Iterator[tuple[Any, I64]]:
    for rows in arrays:
        rows = rows if rows.type == kind else rows.cast(kind)
        yield rows, _sizes(rows)


def _sizes(array: Any) -> I64:
    """About the bytes that each row takes."""
    sizes = np.full(len(array), 8)
    if pa.types.is_struct(array.type):
        sizes += sum(map(_sizes, array.flatten()))
    elif pa.types.is_large_list(array.type) or pa.types.is_list(array.type):
        sizes += np.diff(np.cumsum(np.append(0, _sizes(array.values)))[array.offsets.to_numpy()])
    elif array.type in (pa.large_string(), pa.large_binary(), pa.string(), pa.binary()) and len(array):
        width = np.int32 if array.type in (pa.string(), pa.binary()) else np.int64
        sizes += np.diff(
            np.frombuffer(array.buffers()[1], width, array.offset + len(array) + 1)[array.offset :]
        )
    return sizes


class _WrittenPairs(ParquetInput):
    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for piece in pieces:
            with open_parquet(piece.file) as parquet:
                are_dicts = parquet.schema_arrow.metadata == _NOT_PAIRS
            for records in super().read([piece], settings):
                rows = records.values
                assert isinstance(rows, Dicts)
                yield Records(Nulls(len(rows)), rows, records.place) if are_dicts else as_pairs(rows, records)
