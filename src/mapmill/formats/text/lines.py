"""Lines of text as columns, for every format that has one record to a line."""

from __future__ import annotations

import codecs
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mapmill.columns import Bytes, Strings, Text
from mapmill.formats.base import InputFormat, Piece, ReadSettings, even_cuts
from mapmill.formats.text.blocks import (
    BLOCK_BYTES,
    HOW_TO_LEAVE_OUT,
    can_split,
    lines_before_piece,
    read_blocks,
)
from mapmill.formats.text.guessing import by_encoding
from mapmill.formats.text.utf8 import is_utf8
from mapmill.kernels.kernel import I64
from mapmill.model.records import record
from mapmill.storage.listing import InputFile


class _Source(NamedTuple):
    """Where one of the blocks that were joined into a batch came from."""

    piece: Piece
    offset: int  # The block's offset in its file.
    skipped: int  # The length of the byte-order mark that was removed from its start.
    position: int  # The block's offset in the batch.
    earlier_lines: int  # How many lines of the same piece were in earlier batches.


@record
class Lines:
    """A batch of lines that can tell where each came from.

    `raw` has every line that was read, and `text` those that were kept. Row i of `text` is row `rows[i]` of
    `raw`. If all lines were kept, `rows` is None.
    """

    text: Strings
    raw: Bytes
    rows: I64 | None
    sources: list[_Source]
    settings: ReadSettings

    def _per_line(self, values: list[int]) -> I64:
        firsts = np.searchsorted(self.raw.starts, [source.position for source in self.sources])
        return np.repeat(values, np.diff(firsts, append=len(self.raw)))

    def _kept(self, values: I64) -> I64:
        return values if self.rows is None else values.take(self.rows)

    def file_numbers(self) -> I64:
        return self._kept(self._per_line([source.piece.file_number for source in self.sources]))

    def _raw_offsets(self) -> I64:
        shifts = [source.offset + source.skipped - source.position for source in self.sources]
        offsets = self.raw.starts + (shifts[0] if len(shifts) == 1 else self._per_line(shifts))
        for source in self.sources:
            if source.skipped:  # As in Hadoop, the first line is at 0 and later offsets count the mark.
                offsets[np.searchsorted(self.raw.starts, source.position)] = 0
        return offsets

    def offsets(self) -> I64:
        return self._kept(self._raw_offsets())

    def place(self, row: int) -> str:
        line = row if self.rows is None else int(self.rows[row])
        source = self.sources[bisect_right(self.sources, self.raw.starts[line], key=lambda s: s.position) - 1]
        piece = source.piece
        first = next(other for other in self.sources if other.piece is piece)
        number = lines_before_piece(piece, self.settings) + self._line_in_piece(line, first)
        return f"{piece.file.label}:{number + 1}"

    def _line_in_piece(self, line: int, first: _Source) -> int:
        return first.earlier_lines + line - int(np.searchsorted(self.raw.starts, first.position))

    def lines_of_last_piece(self) -> int:
        """How many lines the last piece has had so far, in this batch and before it."""
        first = next(source for source in self.sources if source.piece is self.sources[-1].piece)
        return self._line_in_piece(len(self.raw), first)

    def without(self, rows: Sequence[int] | I64) -> Lines:
        kept = np.delete(np.arange(len(self.text)), rows)
        lines = kept if self.rows is None else self.rows.take(kept)
        return Lines(self.text.take(kept), self.raw, lines, self.sources, self.settings)


class LineFormat(InputFormat):
    """An input format whose files can be split at line ends, if they are uncompressed UTF-8."""

    def cuts(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        return even_cuts(file, split_size) if can_split(file, settings) else ()

    def layout_for_pieces(self, file: InputFile, settings: ReadSettings) -> Any:
        # A subclass with cuts of its own has a reason not to be cut at just any line.
        return () if type(self).cuts is LineFormat.cuts else None


def read_lines(pieces: Sequence[Piece], settings: ReadSettings, decode: bool = True) -> Iterator[Lines]:
    """Read batches of lines, several small files to a batch. Without `decode`, lines are any bytes."""
    for alike, own_settings in by_encoding(pieces, settings):
        yield from _read_lines(alike, own_settings, decode)


def _read_lines(pieces: Sequence[Piece], settings: ReadSettings, decode: bool) -> Iterator[Lines]:
    sources: list[_Source] = []
    blocks: list[bytes] = []
    size = 0
    for piece in pieces:
        earlier_lines = 0
        for offset, block in read_blocks(piece, settings):
            skipped = len(codecs.BOM_UTF8) if offset == 0 and block.startswith(codecs.BOM_UTF8) else 0
            if len(block) == skipped:
                continue
            # Keep the previous block's last line apart from this block. After a CR, the added LF only
            # completes a CRLF.
            if blocks and not blocks[-1].endswith(b"\n"):
                blocks.append(b"\n")
                size += 1
            sources.append(_Source(piece, offset, skipped, size, earlier_lines))
            blocks.append(block[skipped:])
            size += len(block) - skipped
            if size >= settings.batch_scale * BLOCK_BYTES // 2:
                lines = _batch(b"".join(blocks), sources, settings, decode)
                sources, blocks, size, earlier_lines = [], [], 0, lines.lines_of_last_piece()
                yield lines
    if blocks:
        yield _batch(b"".join(blocks), sources, settings, decode)


def _batch(block: bytes, sources: list[_Source], settings: ReadSettings, decode: bool) -> Lines:
    raw = Bytes.lines(block)
    text, undecodable = decoded(raw) if decode else (raw, [])
    lines = Lines(text, raw, None, sources, settings)
    left_out = set(np.flatnonzero(lines.offsets() == 0).tolist() if settings.skip_header else ())
    for row in undecodable if settings.errors == "strict" else ():
        if row not in left_out:
            settings.reject(lines.place(row), text[row], not_text(settings))
            left_out.add(row)
    return lines.without(list(left_out)) if left_out else lines


def decoded(raw: Bytes) -> tuple[Text, list[int]]:
    """Return the rows as text, with U+FFFD for invalid bytes, and the numbers of the rows that had any.

    The bytes between the rows must be ASCII.
    """
    text = Text.of_spans(raw.data, raw.starts, raw.ends)
    if is_utf8(raw.data):
        return text, []
    suspects = raw.rows_with_bytes(0x80, 0xFF)
    rows = suspects[[row.decode(errors="ignore").encode() != row for row in raw.take(suspects)]]
    mended = Text.from_list([row.decode(errors="replace") for row in raw.take(rows)])
    return text.replace_rows(rows, mended), rows.tolist()


def not_text(settings: ReadSettings) -> str:
    return (
        f"this is not {settings.encoding} text. Name the file's encoding with --encoding "
        f"(such as gbk, utf-16 or latin-1), or go on with --errors replace. {HOW_TO_LEAVE_OUT}"
    )
