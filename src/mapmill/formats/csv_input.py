"""CSV input. Arrow parses the fields, all as text, of the records that csv_records has found."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapmill.columns import Column, Dicts, Numbers, Text, Tuples, column
from mapmill.formats.base import Piece, ReadSettings, Records
from mapmill.formats.blocks import read_blocks
from mapmill.formats.csv_records import BLANK, TEXT_AFTER_QUOTE, WHOLE, RecordBlock, place, read_records
from mapmill.formats.lines import LineFormat, decoded, not_text
from mapmill.formats.listing import InputFile
from mapmill.model.errors import InputError, UsageError, brief

_STRAY_QUOTE = 'text follows a closing quote. A quote inside a quoted field is written twice: ""'
_TITLE_HINT = "If a title stands above the header, skip it with --input-format csv:skip_rows=N"


def check_delimiter(delimiter: str) -> None:
    if not isinstance(delimiter, str) or not re.fullmatch(
        r"""(?![a-zA-Z0-9"'.+\-\r\n])[\1-\x7f]""", delimiter
    ):
        raise UsageError(f"a CSV delimiter is one character such as , ; | or a tab, not {brief(delimiter)}")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    #: None where the columns have no names. Unnamed columns after the last name must be empty.
    names: Sequence[str] | None
    width: int
    #: The offset from which records hold data.
    body: int


@dataclass(frozen=True)
class CsvInput(LineFormat):
    """(offset, {name: field}), every field a str. Without names, the fields come as a tuple."""

    #: If not given: a comma, or what a first line such as `sep=;` declares.
    delimiter: str | None = None
    header: bool = True
    #: The columns' names, in place of the header's.
    names: Sequence[str] | None = None
    #: How many rows that are not blank stand above the header.
    skip_rows: int = 0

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
            for block in read_records(Piece(file, 0, 0, file.size), settings, layout.delimiter):
                reached = np.searchsorted(wanted, block.offsets[-1], "right")
                cuts.update(block.offsets[np.searchsorted(block.offsets, wanted[:reached])].tolist())
                if not len(wanted := wanted[reached:]):
                    break
        return sorted(cuts)

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        file, layout = None, None
        for piece in pieces:
            if piece.file != file:
                file, layout = piece.file, self._layout(piece.file, settings)
            if layout:
                for block in read_records(piece, settings, layout.delimiter):
                    yield from _records(block, layout, piece, settings)

    def _layout(self, file: InputFile, settings: ReadSettings) -> _Layout | None:
        """From the file's first rows. None if it has none."""
        whole = Piece(file, 0, 0, file.size)
        declared = re.match(
            rb'(?:\xef\xbb\xbf)?"?sep=([,;|\t])"?[\r\n]', next(read_blocks(whole, settings), (0, b""))[1]
        )
        delimiter = self.delimiter or (declared[1].decode() if declared else ",")
        skip = self.skip_rows + bool(declared)
        for block in read_records(whole, settings, delimiter):
            rows = np.flatnonzero(block.states != BLANK)
            if skip < len(rows):
                return self._layout_from(block, int(rows[skip]), delimiter, whole, settings)
            skip -= len(rows)
        return None

    def _layout_from(
        self, block: RecordBlock, row: int, delimiter: str, whole: Piece, settings: ReadSettings
    ) -> _Layout:
        has_header = self.header or settings.skip_header
        body = int(block.offsets[row]) + has_header
        if self.names:
            return _Layout(delimiter, self.names, len(self.names), body)
        where = place(whole, block.lines[row], settings)
        text, bad = decoded(block.text[row : row + 1].pack())
        widths = [1]
        _parse(text, delimiter, 1, lambda _, width: widths.append(width))
        if not self.header:
            return _Layout(delimiter, None, widths[-1], body)
        if (bad and settings.errors == "strict") or block.states[row] == TEXT_AFTER_QUOTE:
            raise InputError(f"{where}: {not_text(settings) if bad else _STRAY_QUOTE}")
        if not self.delimiter and widths == [1] and (other := re.search("[;\t|，]", text[0])):
            fix = (
                "Replace it"
                if other[0] == "，"
                else f"Use --input-format 'csv:delimiter={repr(other[0])[1:-1]}'"
            )
            raise InputError(f"{where}: the header has no comma, but it has {other[0]!r}. {fix}")
        names = [field[0].strip() for field in _parse(text, delimiter, widths[-1], lambda *_: None)]
        while len(names) > 1 and not names[-1]:  # Spreadsheets save empty columns that were once used.
            names.pop()
        name, uses = Counter(names).most_common(1)[0]
        if uses > 1:
            raise InputError(
                f"{where}: the header has {uses} columns called {name!r}. "
                "Rename them, or pass CsvInput(names=[...])"
            )
        return _Layout(delimiter, names, widths[-1], body)


def _records(block: RecordBlock, layout: _Layout, piece: Piece, settings: ReadSettings) -> Iterator[Records]:
    rows = np.flatnonzero((block.states != BLANK) & (block.offsets >= layout.body))
    text, undecodable = decoded(block.text)
    problems = dict.fromkeys(rows[block.states[rows] != WHOLE].tolist(), _STRAY_QUOTE)
    if settings.errors == "strict":
        problems |= dict.fromkeys(
            np.intersect1d(rows, undecodable).tolist() if undecodable else (), not_text(settings)
        )
    hint = f". {_TITLE_HINT}" if layout.names and len(layout.names) == 1 else ""
    uneven: list[int] = []

    def note_width(row: int, width: int) -> None:
        uneven.append(row)
        problems.setdefault(int(rows[row]), f"this row has {width} fields, not {layout.width}{hint}")

    fields = _parse(text.take(rows), layout.delimiter, layout.width, note_width) if len(rows) else []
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


def _parse(records: Text, delimiter: str, width: int, uneven: Callable[[int, int], None]) -> list[Text]:
    """The fields of the records that have `width` of them. `uneven` gets the row and width of each other."""
    import pyarrow as pa
    from pyarrow import csv

    def skip(row: Any) -> str:
        uneven(row.number - 1, row.actual_columns)
        return "skip"

    # Arrow drops a byte-order mark at the start of its input, so it is given one that is ours.
    data = pa.py_buffer(b"\xef\xbb\xbf" + records.suffixed("\n").data.data)
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=data.size + 1),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=skip),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    fields: list[Any] = list(map(column, table.columns))
    return fields
