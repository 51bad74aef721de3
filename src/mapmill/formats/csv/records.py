"""Find where CSV records and their fields end, in one pass over the bytes.

Invariant: a quote opens a field only as its first character, as in Arrow, Excel and the csv module.
"""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mapmill.columns import Bytes
from mapmill.formats.base import Piece, ReadSettings
from mapmill.formats.text import blocks
from mapmill.kernels.intrinsics import WINDOW, bytes_between, count_bits, lowest_bit
from mapmill.kernels.kernel import I64, U8, helper, kernel
from mapmill.model.errors import InputError
from mapmill.model.options import show_size
from mapmill.model.records import record

# The states of a record. UNCLOSED means that a quoted field continues past the end of the block.
WHOLE, BLANK, TEXT_AFTER_QUOTE, UNCLOSED = range(4)
QUOTING_HINT = "If quotes are ordinary text in this file, use --input-format csv:quoting=false"


@helper
def _is_blank(data: U8, start: int, end: int, delimiter: int) -> bool:
    while start < end and (data[start] == delimiter or data[start] == 32 or data[start] == 9):
        start += 1
    return start == end


@helper
def _ends_field(data: U8, at: int, delimiter: int) -> bool:
    return at == len(data) or data[at] == delimiter or data[at] == 10 or data[at] == 13


@helper
def _starts_field(data: U8, start: int, at: int, delimiter: int, skips_spaces: int) -> bool:
    while skips_spaces and at > start and data[at - 1] == 32:
        at -= 1
    return at == start or data[at - 1] == delimiter


@kernel
def _count_marks(data: U8, delimiter: int, counts: I64) -> int:
    """How many line ends there are at most, and how many delimiters."""
    line_ends = delimiters = 0
    for at in range(0, len(data), WINDOW):
        count = min(len(data) - at, WINDOW)
        line_ends += count_bits(bytes_between(data, at, count, 10, 13))
        delimiters += count_bits(bytes_between(data, at, count, delimiter, delimiter))
    counts[0], counts[1] = line_ends, delimiters
    return 0


@helper
def _append_positions(marks: int, at: int, positions: I64, used: int) -> int:
    """Eight are written at a time, so that the processor need not guess how many there are."""
    end = used + count_bits(marks)
    while used < end:
        for i in range(8):
            positions[used + i], marks = at + lowest_bit(marks), marks & (marks - 1)
        used += 8
    return end


@kernel
def _find_records(
    data: U8,
    delimiter: int,
    skips_spaces: int,
    quoting: int,
    starts: I64,
    ends: I64,
    lines: I64,
    states: I64,
    first_fields: I64,
    field_ends: I64,
) -> int:
    """Fill the arrays of `Scanned`, and return the number of records."""
    found = fields = start = line = handled = quoted = lines[0] = first_fields[0] = 0
    state = WHOLE
    for at in range(0, len(data), WINDOW):
        count = min(len(data) - at, WINDOW)
        marks = bytes_between(data, at, count, 10, 10) | bytes_between(data, at, count, 13, 13)
        marks |= bytes_between(data, at, count, 34, 34) & -quoting  # With `if`, LLVM would go byte by byte.
        delimiters = bytes_between(data, at, count, delimiter, delimiter)
        cuts = 0 if quoted else delimiters  # It has a bit for each byte that ends a field.
        while marks:
            mark, before = at + lowest_bit(marks), (marks - 1) & ~marks
            marks &= marks - 1
            if mark < handled:  # The second half of a CRLF or of a doubled quote.
                continue
            handled = mark + 1
            if data[mark] != 34:
                line += 1
                if data[mark] == 13 and handled < len(data) and data[handled] == 10:
                    handled += 1
                if not quoted:
                    starts[found], ends[found], lines[found + 1] = start, mark, line
                    states[found] = BLANK if _is_blank(data, start, mark, delimiter) else state
                    first_fields[found + 1] = fields + count_bits(cuts & before) + 1
                    found += 1
                    start, state, cuts = handled, WHOLE, cuts | before + 1
            elif not quoted:
                if _starts_field(data, start, mark, delimiter, skips_spaces):
                    quoted, cuts = 1, cuts & before
            elif handled < len(data) and data[handled] == 34:
                handled += 1
            else:
                quoted, cuts = 0, cuts | delimiters & ~before
                if not _ends_field(data, handled, delimiter):
                    state = TEXT_AFTER_QUOTE
        fields = _append_positions(cuts, at, field_ends, fields)
    if start < len(data):
        starts[found], ends[found], lines[found + 1] = start, len(data), line
        states[found] = (
            UNCLOSED if quoted else BLANK if _is_blank(data, start, len(data), delimiter) else state
        )
        field_ends[fields], first_fields[found + 1] = len(data), fields + 1
        found += 1
    return found


@record
class Dialect:
    delimiter: str
    #: Whether spaces before a field are no part of it.
    skips_spaces: bool
    #: Whether a field may be in quotes. If not, a quote is ordinary text.
    quoting: bool


class Scanned(NamedTuple):
    """The records in some bytes."""

    text: Bytes
    states: I64
    #: Each record's first line, from 0, and then the line after the last record.
    lines: I64
    #: Record i's fields end at field_ends[first_fields[i]:first_fields[i + 1]].
    first_fields: I64
    field_ends: I64


def scan(data: U8, dialect: Dialect) -> Scanned:
    _count_marks(data, delimiter := ord(dialect.delimiter), counts := np.empty(2, np.int64))
    starts, ends, lines, states, first_fields = np.empty((5, counts[0] + 2), np.int64)
    field_ends = np.empty(counts[0] + counts[1] + 8, np.int64)
    rules = delimiter, dialect.skips_spaces, dialect.quoting
    count = _find_records(data, *rules, starts, ends, lines, states, first_fields, field_ends)
    text = Bytes.of_spans(data, starts[:count], ends[:count])
    return Scanned(text, states[:count], lines[: count + 1], first_fields[: count + 1], field_ends)


@record
class RecordBlock:
    text: Bytes
    states: I64
    #: Where each record starts: its byte in the file, and its line in the piece, from 0.
    offsets: I64
    lines: I64
    #: It may have one more record, which is unfinished.
    scanned: Scanned


def read_records(piece: Piece, settings: ReadSettings, dialect: Dialect) -> Iterator[RecordBlock]:
    """Yield the piece's records in blocks. The piece must start at the start of a record."""
    pending, line = b"", 0
    following = blocks.read_blocks(piece, settings)
    for offset, block in following:
        # An unfinished record is scanned again from its start. Doubling the amount that is read each time
        # keeps that linear.
        block = _extended(block, following, min(len(pending), blocks.LONGEST_LINE - len(pending)))
        skipped = len(codecs.BOM_UTF8) if offset == 0 and block.startswith(codecs.BOM_UTF8) else 0
        data = np.frombuffer(pending + block if pending else block, np.uint8)[skipped:]
        scanned = text, states, lines, _, _ = scan(data, dialect)
        count, starts = len(text), text.starts
        if len(data) > blocks.LONGEST_LINE and len(
            long := np.flatnonzero(text.lengths() > blocks.LONGEST_LINE)
        ):
            limit = show_size(blocks.LONGEST_LINE)
            where = place(piece, line + lines[long[0]], settings)
            raise InputError(
                f"{where}: the record is longer than the limit of {limit}. Is a quote not closed?"
            )
        offsets = starts + (offset + skipped - len(pending))
        # The first record is at offset 0, and later offsets count the byte-order mark.
        if piece.start == line == 0:
            offsets[:1] = 0
        pending = b""
        if count and states[count - 1] == UNCLOSED:
            count -= 1
            pending = data[starts[count] :].tobytes()
        if count:
            yield RecordBlock(text[:count], states[:count], offsets[:count], lines[:count] + line, scanned)
        line += int(lines[count])
    # The record runs to the end of the file. Skipping it as one bad record would hide how much is lost.
    if pending:
        where = place(piece, line, settings)
        raise InputError(f"{where}: a quote in this record is never closed. {QUOTING_HINT}")


def _extended(block: bytes, following: Iterator[tuple[int, bytes]], size: int) -> bytes:
    joined, missing = [block], size - len(block)
    while missing > 0 and (more := next(following, None)):
        joined.append(more[1])
        missing -= len(more[1])
    return b"".join(joined)


def place(piece: Piece, line: int, settings: ReadSettings) -> str:
    return f"{piece.file.label}:{blocks.lines_before_piece(piece, settings) + line + 1}"
