"""CSV input. Arrow parses the fields, all as text, of the records that csv_records has found."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mapmill.columns import Column, Dicts, Numbers, Text, Tuples, column
from mapmill.formats.base import Piece, ReadSettings, Records, gathered
from mapmill.formats.csv_dialect import (
    STRAY_QUOTE,
    find_delimiter,
    outside_quotes,
    refuse_joined_rows,
    rows_from,
)
from mapmill.formats.csv_records import BLANK, WHOLE, Dialect, RecordBlock, place, read_records
from mapmill.formats.folder_columns import with_folder_columns
from mapmill.formats.lines import LineFormat, decoded, not_text
from mapmill.formats.listing import InputFile
from mapmill.model.errors import InputError, UsageError, brief

_TITLE_HINT = "If a title stands above the header, skip it with --input-format csv:skip_rows=N"


def check_delimiter(delimiter: str) -> None:
    if not isinstance(delimiter, str) or not re.fullmatch(
        r"""(?![a-zA-Z0-9"'.+\-\r\n])[\1-\x7f]""", delimiter
    ):
        raise UsageError(f"a CSV delimiter is one character such as , ; | or a tab, not {brief(delimiter)}")


@dataclass(frozen=True)
class _Layout:
    dialect: Dialect
    #: None where the columns have no names. Unnamed columns after the last name must be empty.
    names: Sequence[str] | None
    width: int
    #: The offset from which records hold data.
    body: int


@dataclass(frozen=True)
class CsvInput(LineFormat):
    """(offset, {name: field}), every field a str. Without names, the fields come as a tuple."""

    uses_arrow = True

    #: If not given: the comma, semicolon, tab or bar that the header has and the first rows agree with.
    delimiter: str | None = None
    header: bool = True
    #: The columns' names, in place of the header's.
    names: Sequence[str] | None = None
    #: How many rows that are not blank stand above the header.
    skip_rows: int = 0
    #: Whether to drop spaces before a field. If not given: where the header has one after every delimiter.
    skip_spaces: bool | None = None
    #: Whether a field may be in quotes. If not given: yes, but quotes that seem to join TSV rows are refused.
    quoting: bool | None = None
    #: Whether folders such as `day=2026-03-01` add their columns to rows that have names.
    folder_columns: bool = True

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            check_delimiter(self.delimiter)
        if self.names is not None and (isinstance(self.names, str) or len(set(self.names)) < len(self.names)):
            raise UsageError(f"names must be a list of different names, not {brief(self.names)}")

    def cuts(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        """Only a pass from the start can tell a line end inside quotes from one outside."""
        wanted = np.array(super().cuts(file, split_size, settings), np.int64)
        cuts: set[int] = set()
        if len(wanted) and (layout := self._layout(file, settings)):
            for block in read_records(Piece(file, 0, 0, file.size), settings, layout.dialect):
                reached = np.searchsorted(wanted, block.offsets[-1], "right")
                cuts.update(block.offsets[np.searchsorted(block.offsets, wanted[:reached])].tolist())
                if not len(wanted := wanted[reached:]):
                    break
        return sorted(cuts)

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        return gathered(self._read(pieces, settings))

    def _read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        file, layout = None, None
        for piece in pieces:
            if piece.file != file:
                file, layout = piece.file, self._layout(piece.file, settings)
            if layout:
                for block in read_records(piece, settings, layout.dialect):
                    if self.quoting is None:
                        refuse_joined_rows(block, layout.dialect.delimiter, layout.width, piece, settings)
                    for records in _records(block, layout, piece, settings):
                        yield with_folder_columns(records, piece.file) if self.folder_columns else records

    def _layout(self, file: InputFile, settings: ReadSettings) -> _Layout | None:
        """From the file's first rows. None if it has none."""
        whole, skip = Piece(file, 0, 0, file.size), self.skip_rows
        dialect = Dialect(self.delimiter or ",", bool(self.skip_spaces), self.quoting is not False)
        delimiter, has_header = self.delimiter, self.header or settings.skip_header
        top = next(rows_from(whole, 0, dialect, settings), None)
        if top and (declared := re.fullmatch('"?sep=([,;|\t])"?', top.text)):  # As Excel reads it.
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
        body, fields = first.offset + has_header, _fields_of(first.text, dialect)
        if self.names or not self.header:
            return _Layout(dialect, self.names, len(self.names or fields), body)
        if first.problem:
            raise InputError(f"{first.place}: {first.problem}")
        return _Layout(dialect, self._names(list(fields), first.place), len(fields), body)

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
    rows = np.flatnonzero((block.states != BLANK) & (block.offsets >= layout.body))
    text, undecodable = decoded(block.text)
    problems = dict.fromkeys(rows[block.states[rows] != WHOLE].tolist(), STRAY_QUOTE)
    if settings.errors == "strict":
        problems |= dict.fromkeys(
            np.intersect1d(rows, undecodable).tolist() if undecodable else (), not_text(settings)
        )
    hint = f". {_TITLE_HINT}" if layout.names and len(layout.names) == 1 else ""
    uneven: list[int] = []

    def note_width(row: int, width: int) -> None:
        uneven.append(row)
        problems.setdefault(int(rows[row]), f"this row has {width} fields, not {layout.width}{hint}")

    fields = _parse(text.take(rows), layout.dialect, layout.width, note_width) if len(rows) else []
    rows = np.delete(rows, uneven)
    named = len(layout.names) if layout.names else layout.width
    for field in fields[named:] if len(rows) else ():
        for row in rows[field.lengths() > 0].tolist():
            problems.setdefault(row, f"this row has a field in a column that has no name{hint}")
    for row in sorted(problems):
        settings.reject(place(piece, block.lines[row], settings), text[row], problems[row])
    if len(rows):
        values: Column = Tuples(*fields[:named])
        if problems:
            keep = ~np.isin(rows, list(problems))
            rows, values = rows[keep], values.filter(keep)
        assert isinstance(values, Tuples)
        values = Dicts(layout.names, values) if layout.names else values
        yield Records(
            Numbers(block.offsets[rows]), values, lambda row: place(piece, block.lines[rows[row]], settings)
        )


@functools.lru_cache(maxsize=8)  # Many small files mostly share one header.
def _fields_of(record: str, dialect: Dialect) -> tuple[str, ...]:
    text, widths = Text.from_list([record]), [1]
    _parse(text, dialect, 1, lambda _, width: widths.append(width))
    return tuple(field[0] for field in _parse(text, dialect, widths[-1], lambda *_: None))


def _parse(records: Text, dialect: Dialect, width: int, uneven: Callable[[int, int], None]) -> list[Text]:
    """The fields of the records that have `width` of them. `uneven` gets the row and width of each other."""
    import pyarrow as pa
    from pyarrow import csv

    def skip(row: Any) -> str:
        uneven(row.number - 1, row.actual_columns)
        return "skip"

    if dialect.skips_spaces:  # Arrow has no setting for it.
        delimiter = re.escape(dialect.delimiter)
        quoted = '(?:"[^"]*")+|' if dialect.quoting else ""
        field = re.compile(f"(?:^|(?<={delimiter})) *({quoted}[^{delimiter}]*)")
        records = Text.from_list([dialect.delimiter.join(field.findall(record)) for record in records])
    # Arrow drops a byte-order mark at the start of its input, so it is given one that is ours.
    data = pa.py_buffer(b"\xef\xbb\xbf" + records.suffixed("\n").data.data)
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=data.size + 1),
        csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quoting and '"',
            newlines_in_values=True,
            invalid_row_handler=skip,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    fields: list[Any] = list(map(column, table.columns))
    return fields
