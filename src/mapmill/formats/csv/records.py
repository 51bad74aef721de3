"""Find where CSV records start and end, in order to split a file and to report each record's place.

Invariant: a quote opens a field only as its first character, as in Arrow, Excel and the csv module.
"""

from __future__ import annotations

import codecs
from collections.abc import Iterator

import numpy as np

from mapmill.columns import Bytes
from mapmill.columns.ops.scanning import count_bytes
from mapmill.formats.base import Piece, ReadSettings
from mapmill.formats.text import blocks
from mapmill.kernels.intrinsics import WINDOW, bytes_between, lowest_bit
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
def find_records(
    data: U8, delimiter: int, skips_spaces: int, quoting: int, starts: I64, ends: I64, lines: I64, states: I64
) -> int:
    """Find each record's bounds, first line and state. `lines` also gets the line after the last record."""
    found = start = at = line = handled = quoted = lines[0] = 0
    state = WHOLE
    while at < len(data):
        count = min(len(data) - at, WINDOW)
        marks = bytes_between(data, at, count, 10, 10) | bytes_between(data, at, count, 13, 13)
        if quoting:
            marks |= bytes_between(data, at, count, 34, 34)
        while marks:
            mark = at + lowest_bit(marks)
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
                    found += 1
                    start, state = handled, WHOLE
            elif not quoted:
                quoted = 1 if _starts_field(data, start, mark, delimiter, skips_spaces) else 0
            elif handled < len(data) and data[handled] == 34:
                handled += 1
            else:
                quoted = 0
                if not _ends_field(data, handled, delimiter):
                    state = TEXT_AFTER_QUOTE
        at += WINDOW
    if start < len(data):
        starts[found], ends[found], lines[found + 1] = start, len(data), line
        states[found] = (
            UNCLOSED if quoted else BLANK if _is_blank(data, start, len(data), delimiter) else state
        )
        found += 1
    return found


@record
class Dialect:
    delimiter: str
    #: Whether spaces before a field are no part of it.
    skips_spaces: bool
    #: Whether a field may be in quotes. If not, a quote is ordinary text.
    quoting: bool


@record
class RecordBlock:
    text: Bytes
    states: I64
    #: Where each record starts: its byte in the file, and its line in the piece, from 0.
    offsets: I64
    lines: I64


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
        starts, ends, lines, states = np.empty((4, count_bytes(data, 10, 13) + 2), np.int64)
        rules = ord(dialect.delimiter), dialect.skips_spaces, dialect.quoting
        count = find_records(data, *rules, starts, ends, lines, states)
        if len(long := np.flatnonzero(ends[:count] - starts[:count] > blocks.LONGEST_LINE)):
            limit = show_size(blocks.LONGEST_LINE)
            where = place(piece, line + lines[long[0]], settings)
            raise InputError(
                f"{where}: the record is longer than the limit of {limit}. Is a quote not closed?"
            )
        offsets = starts[:count] + (offset + skipped - len(pending))
        # The first record is at offset 0, and later offsets count the byte-order mark.
        if piece.start == line == 0:
            offsets[:1] = 0
        pending = b""
        if count and states[count - 1] == UNCLOSED:
            count -= 1
            pending = data[starts[count] :].tobytes()
        if count:
            text = Bytes(data, starts[:count], ends[:count])
            yield RecordBlock(text, states[:count], offsets[:count], lines[:count] + line)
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
