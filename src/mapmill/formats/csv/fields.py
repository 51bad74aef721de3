"""Cut CSV records into their fields, as spans of the bytes that were read.

Arrow's parser would take some kilobytes for each column of each batch, which a wide file has no room for.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mapmill.columns import Text
from mapmill.formats.csv.records import Dialect, Scanned, scan
from mapmill.kernels.intrinsics import WINDOW, bytes_between, lowest_bit
from mapmill.kernels.kernel import I64, U8, helper, kernel


@helper
def _find_byte(data: U8, at: int, end: int, byte: int) -> int:
    """The next position of the byte, or `end` if there is none."""
    while at < end:
        marks = bytes_between(data, at, min(end - at, WINDOW), byte, byte)
        if marks:
            return at + lowest_bit(marks)
        at += WINDOW
    return end


@kernel
def _find_cells(
    data: U8,
    record_starts: I64,
    first_fields: I64,
    field_ends: I64,
    low: int,
    high: int,
    skips_spaces: int,
    quoting: int,
    starts: I64,
    ends: I64,
    escaped: I64,
) -> int:
    """Find columns `low` to `high`, row after row. Return how many cells have doubled quotes inside."""
    cell = found = 0
    for row in range(len(record_starts)):
        first = first_fields[row]
        start = field_ends[first + low - 1] + 1 if low else record_starts[row]
        for field in range(first + low, first + high):
            end = field_ends[field]
            while skips_spaces and start < end and data[start] == 32:
                start += 1
            if quoting and start + 1 < end and data[start] == 34:
                start, end = start + 1, end - 1
                if _find_byte(data, start, end, 34) < end:
                    escaped[found] = cell
                    found += 1
            starts[cell], ends[cell] = start, end
            start, cell = field_ends[field] + 1, cell + 1
    return found


@kernel
def _undouble_quotes(data: U8, starts: I64, ends: I64, cells: I64) -> int:
    for i in range(len(cells)):
        end = ends[cells[i]]
        to = at = _find_byte(data, starts[cells[i]], end, 34)
        while at < end:
            data[to] = byte = data[at]
            to, at = to + 1, at + (2 if byte == 34 else 1)
        ends[cells[i]] = to
    return 0


class Fields(NamedTuple):
    """Some records, whose cells are cut out only when they are asked for."""

    dialect: Dialect
    data: U8
    #: For each record: where it starts, where its fields start in `field_ends`, and how many it has.
    starts: I64
    first_fields: I64
    widths: I64
    field_ends: I64

    @classmethod
    def of(cls, scanned: Scanned, dialect: Dialect, count: int) -> Fields:
        """The first `count` records."""
        text, firsts = scanned.text, scanned.first_fields[: count + 1]
        widths = firsts[1:] - firsts[:-1]
        return cls(dialect, text.data, text.starts[:count], firsts[:-1], widths, scanned.field_ends)

    def take(self, rows: I64) -> Fields:
        return self._replace(
            starts=self.starts[rows], first_fields=self.first_fields[rows], widths=self.widths[rows]
        )

    def cells(self, low: int, high: int) -> Text:
        """Columns `low` to `high`, row after row. Each record must have them, and no stray quote."""
        starts, ends, escaped = (np.empty(len(self.starts) * (high - low), np.int64) for _ in range(3))
        places, rules = (self.starts, self.first_fields, self.field_ends), self.dialect
        count = _find_cells(
            self.data, *places, low, high, rules.skips_spaces, rules.quoting, starts, ends, escaped
        )
        cells = Text.of_spans(self.data, starts, ends)
        if not count:
            return cells
        copy = cells.suffixed(b"")
        _undouble_quotes(copy.data, copy.starts, ends := copy.ends.copy(), escaped[:count])
        return Text.of_spans(copy.data, copy.starts, ends)


def split_fields(records: Text, dialect: Dialect) -> Fields:
    return Fields.of(scan(records.suffixed(b"\n").data, dialect), dialect, len(records))


def fields_of(record: str, dialect: Dialect) -> Text:
    fields = split_fields(Text.from_list([record]), dialect)
    return fields.cells(0, int(fields.widths[0]))
