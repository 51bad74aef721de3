"""Typed pairs in scratch, as a job's input: a part of an earlier result, or records from the caller."""

from __future__ import annotations

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import field, replace
from itertools import accumulate

from mapmill.formats.base import Records
from mapmill.model.records import record
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.scratch.paging import page_in_chunks
from mapmill.shuffle.spool import load
from mapmill.storage.listing import SAVED, InputFile


@record
class Origin:
    """Where some chunks are, and how an error names one of their pairs."""

    folder: ScratchFolder
    label: str
    #: Whether the keys are row numbers. Otherwise an error shows a record's key as well as its value.
    is_numbered: bool = False

    def place(self, first: int, row: int) -> str:
        return f"{self.label}, row {first + row + 1}" if self.is_numbered else f"a pair from {self.label}"


@record
class PairsPiece:
    """`rows` pairs, after the first `skip` in these chunks."""

    origin: Origin = field(repr=False)
    chunks: Sequence[Chunk]
    skip: int
    rows: int
    #: How many pairs of its part come before it.
    start: int = 0

    @property
    def size(self) -> int:
        return (
            sum(chunk.size for chunk in self.chunks) * self.rows // max(sum(c.rows for c in self.chunks), 1)
        )

    def read(self) -> Iterator[Records]:
        origin, first, stop = self.origin, self.start - self.skip, self.start + self.rows
        for chunk in page_in_chunks(self.chunks, origin.folder):
            if first < stop and first + chunk.rows > self.start:
                [(keys, values)] = load(origin.folder, [chunk.ref])
                records = Records(
                    keys, values, functools.partial(origin.place, first), not origin.is_numbered
                )
                yield records.slice(max(self.start - first, 0), min(stop - first, chunk.rows))
            first += chunk.rows


def pieces_of(origin: Origin, chunks: Sequence[Chunk], rows_in_each: int) -> Iterator[PairsPiece]:
    """Cut one part. A part with no pairs is one empty piece."""
    bounds = [0, *accumulate(chunk.rows for chunk in chunks)]
    for start in range(0, max(bounds[-1], 1), rows_in_each):
        rows, first = min(rows_in_each, bounds[-1] - start), bisect_right(bounds, start) - 1
        own = chunks[first : bisect_left(bounds, start + rows)]
        yield PairsPiece(origin, own, start - bounds[first], rows, start)


@record(frozen=False, slots=True, kw_only=True)
class StoredPairs(InputFile):
    """Stands among a job's input files. It needs no format, and is cut by rows as a chain's pairs are."""

    origin: Origin
    chunks: Sequence[Chunk]
    #: The user's classes whose instances may be among the pairs, by token.
    classes: Mapping[str, type] = field(repr=False)
    uses_arrow: bool = False

    @classmethod
    def of(cls, origin: Origin, chunks: Sequence[Chunk], classes: Mapping[str, type]) -> StoredPairs:
        size, label = sum(chunk.size for chunk in chunks), origin.label
        return cls(
            origin.folder.path,
            label,
            label,
            label,
            size,
            SAVED,
            origin=origin,
            chunks=chunks,
            classes=classes,
        )

    @property
    def rows(self) -> int:
        return sum(chunk.rows for chunk in self.chunks)

    def named(self, name: str) -> StoredPairs:
        return replace(self, origin=replace(self.origin, label=name), label=name, name=name, argument=name)

    def read(self) -> Iterator[Records]:
        return PairsPiece(self.origin, self.chunks, 0, self.rows).read()


def stored_among(files: Iterable[InputFile]) -> list[StoredPairs]:
    return [file for file in files if isinstance(file, StoredPairs)]
