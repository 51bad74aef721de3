"""Cut CSV records into their fields, as spans of the bytes that were read.

Arrow's parser would take some kilobytes for each column of each batch, which a wide file has no room for.
"""

from __future__ import annotations

import numpy as np

from mapmill.columns import Lists, Text
from mapmill.columns.ops.scanning import count_bytes
from mapmill.formats.csv.records import Dialect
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
def find_csv_fields(
    data: U8,
    starts: I64,
    ends: I64,
    delimiter: int,
    skips_spaces: int,
    quoting: int,
    firsts: I64,
    lasts: I64,
    has_quotes: U8,
    offsets: I64,
) -> int:
    """Each field's bounds, inside its quotes if it has any, and whether it holds doubled quotes."""
    found = offsets[0] = 0
    for row in range(len(starts)):
        at, end = starts[row], ends[row]
        while at <= end:
            while skips_spaces and at < end and data[at] == 32:
                at += 1
            if quoting and at < end and data[at] == 34:
                firsts[found] = at + 1
                at = _find_byte(data, at + 1, end, 34)
                while at + 1 < end and data[at + 1] == 34:
                    has_quotes[found] = 1
                    at = _find_byte(data, at + 2, end, 34)
                lasts[found] = at
                at = _find_byte(data, at, end, delimiter)  # Text after a closing quote is refused elsewhere.
            else:
                firsts[found] = at
                at = lasts[found] = _find_byte(data, at, end, delimiter)
            at += 1
            found += 1
        offsets[row + 1] = found
    return found


def split_fields(records: Text, dialect: Dialect) -> Lists[Text]:
    delimiter = ord(dialect.delimiter)
    most = count_bytes(records.data, delimiter, delimiter) + len(records)
    (firsts, lasts), has_quotes = np.empty((2, most), np.int64), np.zeros(most, np.uint8)
    offsets = np.empty(len(records) + 1, np.int64)
    rules = delimiter, dialect.skips_spaces, dialect.quoting
    count = find_csv_fields(
        records.data, records.starts, records.ends, *rules, firsts, lasts, has_quotes, offsets
    )
    fields = Text.of_spans(records.data, firsts[:count], lasts[:count])
    if len(rows := np.flatnonzero(has_quotes)):
        fields = fields.replace_rows(rows, _with_single_quotes(fields.take(rows)))
    return Lists.unchecked(offsets, fields)


def _with_single_quotes(fields: Text) -> Text:
    data, offsets = fields.contiguous()
    seconds = np.flatnonzero(data == ord('"'))[1::2]
    return Text.from_offsets(np.delete(data, seconds), offsets - np.searchsorted(seconds, offsets))
