"""Cut CSV records into their fields, as spans of the bytes that were read.

Arrow's parser would take some kilobytes for each column of each batch, which a wide file has no room for.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mapmill.columns import Text
from mapmill.columns.ops.scanning import count_bytes
from mapmill.formats.csv.records import Dialect
from mapmill.formats.rows.wide_rows import is_wide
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


@helper
def _unquote(data: U8, at: int, end: int) -> tuple[int, int]:
    """From just inside a field's opening quote, make its doubled quotes single, in place.

    Returns where its text now ends, and where its closing quote is.
    """
    to = at = _find_byte(data, at, end, 34)
    while at + 1 < end and data[at + 1] == 34:
        start, at = at + 1, _find_byte(data, at + 2, end, 34)
        for source in range(start, at):
            data[to] = data[source]
            to += 1
    return to, at


@kernel
def find_csv_fields(
    data: U8,
    starts: I64,
    ends: I64,
    delimiter: int,
    skips_spaces: int,
    quoting: int,
    width: int,
    row_step: int,
    column_step: int,
    firsts: I64,
    lasts: I64,
    widths: I64,
) -> int:
    """Count each row's fields. Note the bounds of those of the rows that have `width`, and count the rows."""
    kept = 0
    for row in range(len(starts)):
        at, end, cell, count = starts[row], ends[row], kept * row_step, 0
        if not skips_spaces:
            # Until a quote comes, every delimiter ends a field. That is twice as fast as the general way.
            for window in range(starts[row], end, WINDOW):
                size = min(end - window, WINDOW)
                marks = bytes_between(data, window, size, delimiter, delimiter)
                quotes = bytes_between(data, window, size, 34, 34) if quoting else 0
                marks &= (quotes - 1) & ~quotes
                while marks:
                    last = window + lowest_bit(marks)
                    if count < width:
                        firsts[cell], lasts[cell] = at, last
                    at, cell, count, marks = last + 1, cell + column_step, count + 1, marks & (marks - 1)
                if quotes:
                    break
        while at <= end:
            while skips_spaces and at < end and data[at] == 32:
                at += 1
            if quoting and at < end and data[at] == 34:
                first = at + 1
                last, at = _unquote(data, first, end)
                at = _find_byte(data, at + 1, end, delimiter)  # Text after the quote is refused elsewhere.
            else:
                first = at
                at = last = _find_byte(data, at, end, delimiter)
            if count < width:
                firsts[cell], lasts[cell] = first, last
            at, cell, count = at + 1, cell + column_step, count + 1
        widths[row] = count
        kept += count == width
    return kept


class Fields(NamedTuple):
    #: How many fields each record has.
    widths: I64
    #: The fields of the records that have as many as they should, indexed by row and column.
    data: U8
    starts: I64
    ends: I64

    def column(self, number: int) -> Text:
        starts, ends = (np.ascontiguousarray(each[:, number]) for each in (self.starts, self.ends))
        return Text.of_spans(self.data, starts, ends)

    def cells(self, width: int) -> Text:
        """The first `width` fields of each row, row after row."""
        return Text.of_spans(self.data, self.starts[:, :width].ravel(), self.ends[:, :width].ravel())


def split_fields(records: Text, dialect: Dialect, width: int) -> Fields:
    """The bounds are laid out as they will be used: column after column, unless the rows are wide."""
    most_rows = min(len(records), (records.total_length() + len(records)) // width + 1)
    bounds = np.empty((2, most_rows * width), np.int64)
    steps = (width, 1) if is_wide(range(width)) else (1, most_rows)
    has_quotes = dialect.quoting and count_bytes(records.data, 34, 34) > 0
    data, widths = records.data.copy() if has_quotes else records.data, np.empty(len(records), np.int64)
    rules = ord(dialect.delimiter), dialect.skips_spaces, has_quotes
    rows = find_csv_fields(
        data, records.starts, records.ends, *rules, width, *steps, bounds[0], bounds[1], widths
    )
    starts, ends = (each.reshape((most_rows, width), order="C" if steps[1] == 1 else "F") for each in bounds)
    return Fields(widths, data, starts[:rows], ends[:rows])


def fields_of(record: str, dialect: Dialect) -> Text:
    text = Text.from_list([record])
    width = int(split_fields(text, dialect, 1).widths[0])
    return split_fields(text, dialect, width).cells(width)
