"""Read Parquet files.

Pieces are byte ranges, but Parquet is read by rows. To map one to the other, imagine the row groups laid
end to end, each as long as its stored bytes and with its rows evenly spaced. A piece has the rows that lie
between its two offsets, so every row is in exactly one piece.
"""

from __future__ import annotations

import contextlib
import functools
import struct
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mapmill.columns import Column, Nulls, Numbers
from mapmill.columns.arrow import from_arrow
from mapmill.columns.arrow_times import NANOSECOND_CHOICES, counts_of, from_times
from mapmill.formats.base import InputFormat, Piece, ReadSettings, Records
from mapmill.formats.rows.folder_columns import folder_columns, repeated
from mapmill.formats.rows.lazy_dicts import LazyDicts
from mapmill.formats.text.blocks import BLOCK_BYTES, opened
from mapmill.model.errors import InputError, UsageError, brief
from mapmill.storage import hive
from mapmill.storage.listing import InputFile

_SAMPLE_ROWS, _MOST_ROWS = 16, 1 << 15
# A piece must decode and discard the earlier rows of its group, so many cuts would waste time.
_MOST_CUTS_IN_A_GROUP = 8
#: Arrow's reader of a column holds a page and some 15 KiB. With more columns in use, none keeps its reader.
_MOST_READERS, _BATCHES_READ_AHEAD = 1000, 16
# If a job leaves columns alone, batches grow by up to this factor. It may yet ask for them.
_MOST_GROWTH = 3
_LARGE_FOOTER = 256 << 10


class _RowGroup(NamedTuple):
    number: int
    start: int
    size: int
    first_row: int
    rows: int
    raw_size: int

    def rows_of(self, piece: Piece) -> range:
        start, stop = (
            self.rows * min(max(at - self.start, 0), self.size) // self.size
            for at in (piece.start, piece.stop)
        )
        return range(start, self.rows if piece.stop == piece.file.size else stop)


@dataclass(frozen=True)
class ParquetInput(InputFormat):
    """Reads (row number, {name: value}) pairs."""

    uses_arrow = True

    #: The columns to read. The others are not decoded, which saves time.
    columns: Sequence[str] | None = None
    #: Python's times end at microseconds. "drop" cuts finer ones short, and "int" gives them as numbers.
    nanoseconds: str = "keep"
    #: Whether folders such as `day=2026-03-01` add their columns.
    folder_columns: bool = True

    def __post_init__(self) -> None:
        if self.columns is not None and (isinstance(self.columns, str) or not self.columns):
            raise UsageError(f"columns must be a list of names, not {brief(self.columns)}")
        if self.nanoseconds not in NANOSECOND_CHOICES:
            raise UsageError(f"nanoseconds takes keep, drop or int, not {brief(self.nanoseconds)}")

    def reader_bytes(self, file: InputFile) -> int:
        if file.size < _LARGE_FOOTER:
            return 0
        with opened(file, decompress=False) as stream:
            stream.seek(file.size - 8)
            footer, magic = struct.unpack("<I4s", stream.read(8))
            if magic != b"PAR1" or footer < _LARGE_FOOTER:
                return 0
            stored = _Parquet(stream).metadata.num_columns
        used = len(self.columns) if self.columns else stored
        # As measured. Arrow's footer takes eight times its stored size, and the driver has read one too.
        return int(16 * footer + 2_000 * stored + 6_000 * used + 50_000 * min(used, _MOST_READERS))

    def ranges_to_scan(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        return [0] if file.size > split_size else ()  # The footer grows with the file.

    def cuts(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        cuts = [0]
        if file.size > split_size:
            with open_parquet(file) as parquet:
                for group in _row_groups(parquet.metadata):
                    if group.start + group.size // 2 - cuts[-1] > split_size:
                        cuts.append(group.start)
                    shares = min(group.size // (2 * split_size), _MOST_CUTS_IN_A_GROUP)
                    cuts += [group.start + group.size * share // shares for share in range(1, shares)]
        return sorted({cut for cut in cuts if 0 < cut < file.size})

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for piece in _joined(piece for piece in pieces if piece.file.size):
            with open_parquet(piece.file) as parquet:
                stored = parquet.schema_arrow.names
                folders = folder_columns(piece.file, hive.PARSERS).items() if self.folder_columns else ()
                added = {name: value for name, value in folders if name not in stored}
                names = self._names([*stored, *added], piece.file)
                yield from _Table(parquet, piece, names, added, self.nanoseconds).batches(
                    settings.batch_scale
                )

    def _names(self, present: list[str], file: InputFile) -> list[str]:
        names = list(dict.fromkeys(self.columns or present))
        uses = Counter(present)
        for name in names:
            if uses[name] != 1:
                raise InputError(
                    f"{file.label} needs one column called {name!r}, but it has {brief(present)}"
                )
        return names


def _joined(pieces: Iterable[Piece]) -> list[Piece]:
    """Make one piece of neighbours, because each piece costs a footer and a sample of every column."""
    joined: list[Piece] = []
    for piece in pieces:
        if joined and (joined[-1].file, joined[-1].stop) == (piece.file, piece.start):
            joined[-1] = replace(joined[-1], stop=piece.stop)
        else:
            joined.append(piece)
    return joined


class _Parquet(pq.ParquetFile):  # type: ignore[misc]
    """Spark's and Hive's INT96 times are read in microseconds, since nanoseconds wrap after the year 2262."""

    def __init__(self, stream: BinaryIO, int96_unit: str = "us", metadata: Any = None) -> None:
        buffering = {"buffer_size": BLOCK_BYTES // 4, "pre_buffer": False}
        super().__init__(stream, metadata=metadata, coerce_int96_timestamp_unit=int96_unit, **buffering)
        self._stream = stream

    @functools.cached_property
    def in_nanoseconds(self) -> _Parquet:
        return _Parquet(self._stream, "ns", self.metadata)

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        return {field.name: field for field in self.schema_arrow}

    @functools.cached_property
    def int96_columns(self) -> set[str]:
        fields = zip(self.schema_arrow, self.in_nanoseconds.schema_arrow)
        return {field.name for field, finer in fields if field.type != finer.type}


@contextlib.contextmanager
def open_parquet(file: InputFile) -> Iterator[Any]:
    # In a name such as data.parquet.gz, the suffix names the codec that is used inside the file.
    with opened(file, decompress=False) as stream:
        yield _Parquet(stream)


def _row_groups(metadata: Any) -> Iterator[_RowGroup]:
    start = first_row = 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        size = max(sum(group.column(i).total_compressed_size for i in range(group.num_columns)), 1)
        yield _RowGroup(number, start, size, first_row, group.num_rows, group.total_byte_size)
        start, first_row = start + size, first_row + group.num_rows


class _Table:
    """A piece's rows. A column is decoded only when a batch is first asked for that field."""

    def __init__(
        self, parquet: Any, piece: Piece, names: list[str], added: dict[str, str | None], nanoseconds: str
    ) -> None:
        """`added` has the value of each column that comes from a folder's name."""
        self._parquet, self._piece, self._names = parquet, piece, names
        self._added, self._nanoseconds = added, nanoseconds
        self._groups = [group for group in _row_groups(parquet.metadata) if group.rows_of(piece)]
        stored = [name for name in names if name not in added]
        self._batch_rows, self._shares = _measure(parquet, self._groups, stored) if self._groups else (1, {})
        #: For each reader and column in use: the current row group, the next row, and the remaining
        #: batches.
        self._cursors: dict[Any, tuple[_RowGroup, int, Iterator[Any]]] = {}

    def batches(self, scale: int) -> Iterator[Records]:
        self._batch_rows = whole_rows = scale * self._batch_rows
        try:
            for group in self._groups:
                if used := sum(
                    self._shares[name] for name in dict.fromkeys(name for _, name in self._cursors)
                ):
                    growth = min(max(1 / used, 1), _MOST_GROWTH)
                    self._batch_rows = min(int(whole_rows * growth), scale * _MOST_ROWS)
                wanted, step = group.rows_of(self._piece), self._batch_rows
                for at in range(wanted.start - wanted.start % step, wanted.stop, step):
                    yield self._records(group, range(max(at, wanted.start), min(at + step, wanted.stop)))
        finally:
            self._parquet, self._cursors = None, {}

    def _records(self, group: _RowGroup, rows: range) -> Records:
        first, label = group.first_row + rows.start, self._piece.file.label
        values = LazyDicts(self._names, len(rows), functools.partial(self._column, group, rows))
        return Records(
            Numbers(np.arange(first, first + len(rows))),
            values,
            lambda row: f"{label}, row {first + row + 1}",
        )

    def _column(self, group: _RowGroup, rows: range, name: str) -> Column:
        if name in self._added:
            return repeated(self._added[name], len(rows))
        file = self._piece.file
        if self._parquet is None:  # The piece was closed before this batch was used, so open the file again.
            reopened = contextlib.ExitStack()
            self._parquet = reopened.enter_context(open_parquet(file))
            weakref.finalize(self, reopened.close)
        try:
            return self._decoded(self._parquet, self._cursors, group, rows, name)
        except (ValueError, OverflowError, OSError, StopIteration, pa.ArrowException) as error:
            raise InputError(f"{file.label}: cannot read the column {name}: {error}") from None

    def _decoded(
        self, parquet: Any, cursors: dict[Any, Any], group: _RowGroup, rows: range, name: str
    ) -> Column:
        array = self._array(parquet, cursors, group, rows, name)
        array.validate(full=True)  # Text columns hold valid UTF-8 only.
        if "timestamp" in str(array.type) and name in parquet.int96_columns:
            finer = self._array(parquet.in_nanoseconds, cursors, group, rows, name)
            return _from_int96(array, finer, self._nanoseconds)
        times = functools.partial(from_times, nanoseconds=self._nanoseconds)
        return from_arrow(array, times, parquet.fields[name])

    def _array(self, parquet: Any, cursors: dict[Any, Any], group: _RowGroup, rows: range, name: str) -> Any:
        current, at, batches = cursors.pop((parquet, name), (None, 0, None))
        if current != group or at > rows.start:
            if len(cursors) < _MOST_READERS:
                at, batches = 0, _batches(parquet, group, name, self._batch_rows)
            else:
                at = rows.start - rows.start % self._batch_rows
                batches = _batches_without_reader(parquet, group, name, self._batch_rows, at)
        parts = []
        while at < rows.stop:
            array = next(batches)
            if at + len(array) > rows.start:
                parts.append(array[max(rows.start - at, 0) : rows.stop - at])
            at += len(array)
        cursors[parquet, name] = group, at, batches
        return parts[0] if len(parts) == 1 else pa.chunked_array(parts)


def _batches(parquet: Any, group: _RowGroup, name: str, rows: int) -> Iterator[Any]:
    return (batch[name] for batch in parquet.iter_batches(rows, [group.number], [name], use_threads=False))


def _batches_without_reader(parquet: Any, group: _RowGroup, name: str, rows: int, at: int) -> Iterator[Any]:
    """The batches from row `at` on. It opens the column again for every few, and skips the earlier rows."""

    def next_few() -> Any:
        skipped = 0
        for array in _batches(parquet, group, name, rows * _BATCHES_READ_AHEAD):
            if skipped + len(array) > at:
                return array[at - skipped :]
            skipped += len(array)
        raise ValueError("it has too few rows")

    while True:
        few = next_few()
        at += len(few)
        yield from (few[start : start + rows] for start in range(0, len(few), rows))


def _from_int96(array: Any, finer: Any, nanoseconds: str) -> Column:
    """Combine one column read in microseconds (`array`) and in nanoseconds (`finer`).

    The nanoseconds may have overflowed, but their difference from the microseconds is still exact.
    """
    finer_times = []

    def note(times: Any) -> Column:
        finer_times.append(times)
        return Nulls(len(times))

    def convert(times: Any) -> Column:
        same = finer_times.pop(0)
        rest = None if same.type == times.type else counts_of(same) - counts_of(times) * 1000
        return from_times(times, nanoseconds, rest)

    from_arrow(finer, note)  # The times may lie anywhere in lists and structs.
    return from_arrow(array, convert)


def _measure(parquet: Any, groups: list[_RowGroup], names: list[str]) -> tuple[int, dict[str, float]]:
    """The rows per batch and each column's share of their size.

    It decodes a sample. Stored sizes mislead, as repeats are stored once.
    """
    sizes: dict[str, float] = {}
    for start in range(0, len(names), _MOST_READERS):
        some = names[start : start + _MOST_READERS]
        sample = next(parquet.iter_batches(_SAMPLE_ROWS, [groups[0].number], some, use_threads=False))
        sizes |= {
            name: values.nbytes / len(sample) for name, values in zip(sample.schema.names, sample.columns)
        }
    row_bytes: int = max(1, int(sum(sizes.values())), *(group.raw_size // group.rows for group in groups))
    shares = {name: sizes.get(name, 0) / row_bytes for name in names}
    return min(BLOCK_BYTES // row_bytes + 1, _MOST_ROWS), shares
