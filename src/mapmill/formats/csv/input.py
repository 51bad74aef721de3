"""CSV input: a file's header, and its records as rows of text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from mapmill.columns import Column, Numbers, Text, Tuples
from mapmill.formats.base import Piece, ReadSettings, Records, gathered
from mapmill.formats.csv.dialect import (
    STRAY_QUOTE,
    find_delimiter,
    outside_quotes,
    refuse_joined_rows,
    rows_from,
)
from mapmill.formats.csv.fields import Fields, fields_of, split_fields
from mapmill.formats.csv.formula_guard import first_guarded, is_guarded, unguarded
from mapmill.formats.csv.records import BLANK, WHOLE, Dialect, RecordBlock, place, read_records
from mapmill.formats.csv.splitting import ends_in_quotes, record_starts, scan_split
from mapmill.formats.rows.folder_columns import with_folder_columns
from mapmill.formats.rows.lazy_dicts import LazyDicts
from mapmill.formats.rows.wide_rows import WideDicts, WideTuples, is_wide
from mapmill.formats.text.guessing import by_encoding
from mapmill.formats.text.lines import LineFormat, decoded, not_text
from mapmill.kernels.kernel import I64
from mapmill.model.errors import InputError, UsageError, brief
from mapmill.model.records import record
from mapmill.storage.compression import in_threads
from mapmill.storage.listing import InputFile

_SCAN_BYTES, _SCANS_AT_ONCE = 128 << 20, 2
_MAY_BE_GUARDED = (
    "the apostrophe in {!r:.60} may be the guard that mapmill puts before a formula. If mapmill wrote this "
    "CSV, use --input-format csv:guard_formulas=true, and otherwise csv:guard_formulas=false"
)
_TITLE_HINT = "If a title stands above the header, skip it with --input-format csv:skip_rows=N"


def check_delimiter(delimiter: str) -> None:
    if not isinstance(delimiter, str) or not re.fullmatch(
        r"""(?![a-zA-Z0-9"'.+\-\r\n])[\1-\x7f]""", delimiter
    ):
        raise UsageError(f"a CSV delimiter is one character such as , ; | or a tab, not {brief(delimiter)}")


@record
class _Layout:
    """What a file's first rows say about how to read the rest."""

    dialect: Dialect
    #: The columns' names, or None if they have none. Any columns after the last name must be empty.
    names: Sequence[str] | None
    width: int
    #: The offset of the first data row.
    body: int
    is_guarded: bool | None


@dataclass(frozen=True)
class CsvInput(LineFormat):
    """Reads (offset, {name: field}) pairs, where every field is a str. Rows without names are tuples."""

    #: By default, the comma, semicolon, tab or bar that is in the header and fits the first rows.
    delimiter: str | None = None
    header: bool = True
    #: The columns' names, in place of the header's.
    names: Sequence[str] | None = None
    #: How many rows that are not blank stand above the header.
    skip_rows: int = 0
    #: Whether to drop spaces before a field. By default they are dropped if the header has a space after
    #: every delimiter.
    skip_spaces: bool | None = None
    #: Whether a field may be in quotes. By default it may, but quotes that seem to join TSV rows are
    #: refused.
    quoting: bool | None = None
    #: Whether folders such as `day=2026-03-01` add their columns to rows that have names.
    folder_columns: bool = True
    #: Whether to remove the guard that CSV output puts on formulas. By default it is removed from the parts
    #: of a job's output that has the marker file.
    guard_formulas: bool | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            check_delimiter(self.delimiter)
        if self.names is not None and (isinstance(self.names, str) or len(set(self.names)) < len(self.names)):
            raise UsageError(f"names must be a list of different names, not {brief(self.names)}")

    def cuts(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        """Only a scan of the whole file can tell whether a line end is inside quotes."""
        if not super().cuts(file, split_size, settings):
            return ()
        return self.cuts_from(self.scan(Piece(file, 0, 0, file.size), split_size, settings))

    def layout_for_pieces(self, file: InputFile, settings: ReadSettings) -> _Layout | None:
        return self._layout(file, settings)

    def ends_in_a_record(self, layout: _Layout, offset: int, lines: bytes, starts_in_one: bool) -> bool:
        return ends_in_quotes(layout.dialect, offset, lines, starts_in_one)

    def ranges_to_scan(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        even = super().cuts(file, split_size, settings)
        return [0, *even][:: max(_SCAN_BYTES // split_size, 1)] if even else ()

    def scan(self, piece: Piece, split_size: int, settings: ReadSettings) -> list[Any]:
        if not (layout := self._layout(piece.file, settings)):
            return []
        inside = (
            cut for cut in super().cuts(piece.file, split_size, settings) if piece.start < cut < piece.stop
        )
        splits = (replace(piece, start=a, stop=b) for a, b in pairwise([piece.start, *inside, piece.stop]))
        return list(
            in_threads(lambda split: scan_split(split, settings, layout.dialect), splits, _SCANS_AT_ONCE)
        )

    def cuts_from(self, summaries: Iterable[Any]) -> Sequence[int]:
        return record_starts(summaries)

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        return gathered(records for alike in by_encoding(pieces, settings) for records in self._read(*alike))

    def _read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        file, layout = None, None
        for piece in pieces:
            if piece.file != file:
                file = piece.file
                layout = piece.decoded.layout if piece.decoded else self._layout(file, settings)
            if layout:
                for block in read_records(piece, settings, layout.dialect):
                    if self.quoting is None:
                        refuse_joined_rows(block, layout.dialect.delimiter, layout.width, piece, settings)
                    for records in _records(block, layout, piece, settings):
                        yield with_folder_columns(records, piece.file) if self.folder_columns else records

    def _layout(self, file: InputFile, settings: ReadSettings) -> _Layout | None:
        """Work out the layout from the file's first rows. Returns None if the file has no rows."""
        whole, skip = Piece(file, 0, 0, file.size), self.skip_rows
        dialect = Dialect(self.delimiter or ",", bool(self.skip_spaces), self.quoting is not False)
        delimiter, has_header = self.delimiter, self.header or settings.skip_header
        top = next(rows_from(whole, 0, dialect, settings), None)
        # Excel takes a first line such as `sep=;` to declare the delimiter.
        if top and (declared := re.fullmatch('"?sep=([,;|\t])"?', top.text)):
            delimiter, skip = delimiter or declared[1], skip + 1
            dialect = replace(dialect, delimiter=delimiter)
        first = next(rows_from(whole, skip, dialect, settings), None) if skip else top
        if first:
            delimiter = delimiter or find_delimiter(whole, skip, first, has_header, dialect, settings)
            shown = replace(dialect, delimiter=delimiter)
            if has_header and (shown := self._with_spacing_of(first.text, shown)) != dialect:
                dialect, first = shown, next(rows_from(whole, skip, shown, settings), None)
        if not first:
            return None
        body, fields = first.offset + has_header, fields_of(first.text, dialect)
        guarded = is_guarded(file) if self.guard_formulas is None else self.guard_formulas
        if self.names or not self.header:
            return _Layout(dialect, self.names, len(self.names or fields), body, guarded)
        if first.problem:
            raise InputError(f"{first.place}: {first.problem}")
        if guarded is None and (cell := first_guarded(fields)) is not None:
            raise InputError(f"{first.place}: {_MAY_BE_GUARDED.format(fields[cell])}")
        names = self._names(list(unguarded(fields) if guarded else fields), first.place)
        return _Layout(dialect, names, len(fields), body, guarded)

    def _with_spacing_of(self, header: str, dialect: Dialect) -> Dialect:
        delimiter, bare = dialect.delimiter, outside_quotes(header, dialect)
        is_spaced = 0 < bare.count(f"{delimiter} ") == bare.rstrip(delimiter).count(delimiter)
        skips_spaces = is_spaced if self.skip_spaces is None else self.skip_spaces
        return replace(dialect, skips_spaces=skips_spaces and delimiter != " ")

    def _names(self, names: list[str], where: str) -> list[str]:
        if self.skip_spaces is not False:
            names = [name.strip() for name in names]
        while len(names) > 1 and not names[-1]:  # Spreadsheets save empty columns that were once used.
            names.pop()
        name, uses = Counter(names).most_common(1)[0]
        if uses > 1:
            raise InputError(
                f"{where}: the header has {uses} columns called {name!r}. "
                f"Rename them, or use --input-format csv:names=A,B,C. {_TITLE_HINT}"
            )
        return names


def _records(block: RecordBlock, layout: _Layout, piece: Piece, settings: ReadSettings) -> Iterator[Records]:
    text, undecodable = decoded(block.text)
    dialect, named = layout.dialect, len(layout.names) if layout.names else layout.width
    fields = split_fields(text, dialect) if undecodable else Fields.of(block.scanned, dialect, len(text))
    rows: Any = range(len(text))
    is_clean = not (undecodable or (block.states != WHOLE).any() or (fields.widths != layout.width).any())
    if not is_clean or named < layout.width or block.offsets[0] < layout.body:
        rows = np.flatnonzero((block.states != BLANK) & (block.offsets >= layout.body))
        problems = _problems(block, fields, rows, layout)
        if settings.errors == "strict" and undecodable:
            problems |= dict.fromkeys(np.intersect1d(rows, undecodable).tolist(), not_text(settings))
        for row in sorted(problems):
            settings.reject(place(piece, block.lines[row], settings), text[row], problems[row])
        fields = fields.take(rows := rows[~np.isin(rows, list(problems))] if problems else rows)

    def place_of(row: int) -> str:
        return place(piece, block.lines[rows[row]], settings)

    if layout.is_guarded is None and (cell := first_guarded(cells := fields.cells(0, named))) is not None:
        raise InputError(f"{place_of(cell // named)}: {_MAY_BE_GUARDED.format(cells[cell])}")
    if len(rows):
        offsets = block.offsets if len(rows) == len(text) else block.offsets[rows]
        yield Records(Numbers(offsets), _rows(fields, named, layout), place_of)


def _problems(block: RecordBlock, fields: Fields, rows: I64, layout: _Layout) -> dict[int, str]:
    """What is wrong with any of these rows."""
    hint = f". {_TITLE_HINT}" if layout.names and len(layout.names) == 1 else ""
    problems = dict.fromkeys(rows[block.states[rows] != WHOLE].tolist(), STRAY_QUOTE)
    fits = fields.widths[rows] == layout.width
    for row in rows[~fits].tolist():
        problems.setdefault(row, f"this row has {fields.widths[row]} fields, not {layout.width}{hint}")
    if layout.names and (unnamed := layout.width - len(layout.names)) > 0:
        lengths = fields.take(rows[fits]).cells(len(layout.names), layout.width).lengths()
        for row in rows[fits][lengths.reshape(-1, unnamed).any(axis=1)].tolist():
            problems.setdefault(row, f"this row has a field in a column that has no name{hint}")
    return problems


def _rows(fields: Fields, width: int, layout: _Layout) -> Column:
    """Make a row from each record's first `width` fields."""

    def cells(low: int, count: int = 1) -> Text:
        found = fields.cells(low, low + count)
        return unguarded(found) if layout.is_guarded else found

    names = layout.names
    if is_wide(range(width)):
        wide = WideTuples(cells(0, width), width)
        return WideDicts(names, wide) if names else wide
    if names:
        return LazyDicts(names, len(fields.starts), lambda name: cells(names.index(name)))
    return Tuples(*map(cells, range(width)))
