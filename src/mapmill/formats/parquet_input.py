"""Parquet input.

Invariant: row groups lie end to end on a line as long as their stored bytes, with their rows spread
evenly, and a piece has the rows between its two offsets on that line.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mapmill.columns import Column, Dicts, Numbers, Tuples, column
from mapmill.formats.base import InputFormat, Piece, ReadSettings, Records
from mapmill.formats.blocks import BLOCK_BYTES, opened
from mapmill.formats.listing import InputFile
from mapmill.model.errors import InputError, UsageError, brief

_SAMPLE_ROWS, _MOST_ROWS = 16, 1 << 15
_MOST_CUTS_IN_A_GROUP = 8  # A piece decodes the rows of its group that come before it, in vain.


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
    """(row number, {name: value})."""

    uses_arrow = True

    #: The columns to read. Leaving out the others saves their time.
    columns: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.columns is not None and (isinstance(self.columns, str) or not self.columns):
            raise UsageError(f"columns must be a list of names, not {brief(self.columns)}")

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
        for piece in (piece for piece in pieces if piece.file.size):
            with open_parquet(piece.file) as parquet:
                names = self._names(parquet.schema_arrow.names, piece.file)
                for first, batch in _batches(parquet, piece, names):
                    yield _records(batch, names, first, piece.file)

    def _names(self, present: list[str], file: InputFile) -> list[str]:
        names = list(dict.fromkeys(self.columns or present))
        for name in names:
            if present.count(name) != 1:
                raise InputError(
                    f"{file.label} needs one column called {name!r}, but it has {brief(present)}"
                )
        return names


@contextlib.contextmanager
def open_parquet(file: InputFile) -> Iterator[Any]:
    # A name such as data.parquet.gz tells the codec inside the file.
    with opened(file, decompress=False) as stream:
        yield pq.ParquetFile(stream, buffer_size=BLOCK_BYTES // 4, pre_buffer=False)


def _row_groups(metadata: Any) -> Iterator[_RowGroup]:
    start = first_row = 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        size = max(sum(group.column(i).total_compressed_size for i in range(group.num_columns)), 1)
        yield _RowGroup(number, start, size, first_row, group.num_rows, group.total_byte_size)
        start, first_row = start + size, first_row + group.num_rows


def _batches(parquet: Any, piece: Piece, names: list[str]) -> Iterator[tuple[int, Any]]:
    """Each batch of the piece's rows, with its first row's number in the file."""
    groups = [group for group in _row_groups(parquet.metadata) if group.rows_of(piece)]
    batch_rows = _batch_rows(parquet, groups, names) if groups else 0
    for group in groups:
        rows, at = group.rows_of(piece), 0
        for batch in parquet.iter_batches(batch_rows, [group.number], names, use_threads=False):
            if len(wanted := batch[max(rows.start - at, 0) : rows.stop - at]):
                yield group.first_row + max(rows.start, at), wanted
            if (at := at + len(batch)) >= rows.stop:
                break


def _batch_rows(parquet: Any, groups: list[_RowGroup], names: list[str]) -> int:
    """A value that repeats is stored once, so only decoding some rows shows how large they are."""
    sample = next(parquet.iter_batches(_SAMPLE_ROWS, [groups[0].number], names, use_threads=False))
    row_bytes: int = max(1, sample.nbytes // len(sample), *(group.raw_size // group.rows for group in groups))
    return min(BLOCK_BYTES // row_bytes + 1, _MOST_ROWS)


def _records(batch: Any, names: list[str], first: int, file: InputFile) -> Records:
    def values(name: str) -> Column:
        try:
            batch[name].validate(full=True)  # Text columns hold valid UTF-8 only.
            return column(batch[name])
        except (ValueError, OverflowError, pa.ArrowException) as error:
            raise InputError(f"{file.label}: cannot read the column {name}: {error}") from None

    rows = Dicts(names, Tuples(*map(values, names)))
    return Records(
        Numbers(np.arange(first, first + len(batch))),
        rows,
        lambda row: f"{file.label}, row {first + row + 1}",
    )
