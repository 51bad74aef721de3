"""CSV output: a header, then a row for each pair.

Arrow's writer quotes all text and the csv module takes a row at a time, so columns are joined here.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, BinaryIO

import numpy as np

from mapmill.columns import Bytes, Column, Dicts, Lists, Nulls, Numbers, Strings, Tuples, as_text
from mapmill.columns.building import from_list
from mapmill.columns.kernel import U8
from mapmill.columns.text import field_bytes
from mapmill.formats.base import InputFormat, OutputFormat, Piece, ReadSettings, Records
from mapmill.formats.csv_input import CsvInput, check_delimiter
from mapmill.formats.json_text import dumps, json_pieces
from mapmill.formats.tables import as_pairs, as_rows, rows_to_escape, weave
from mapmill.model.errors import JobError, brief

# What a spreadsheet would evaluate, and, so that the guard can be undone, what looks guarded already.
_FORMULA = r"(?![+-](?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|inf)\Z)'*(?:[-=+@\t\r\n]|＝|＋|－|＠)"
_needs_guard, _is_guarded = re.compile(_FORMULA.encode()).match, re.compile(f"'{_FORMULA}").match
_LINE_ENDS = range(ord("\n"), ord("\r") + 1)
_MAY_START_FORMULA = np.isin(np.arange(256), [*b"'-=+@\t\r\n", "＝".encode()[0]])


@dataclass(frozen=True)
class _Sections:
    #: (names, lines) for each run of rows that have the same columns.
    sections: list[tuple[tuple[str, ...], U8]]
    nbytes: int


@dataclass(frozen=True)
class CsvOutput(OutputFormat):
    delimiter: str = ","
    header: bool = True
    #: Put an apostrophe before text that a spreadsheet would take for a formula.
    guard_formulas: bool = True
    _example: Any = None

    suffix = ".csv"

    def __post_init__(self) -> None:
        check_delimiter(self.delimiter)

    def for_rows_like(self, example: dict[str, Any]) -> OutputFormat:
        return replace(self, _example=example)

    def encode(self, keys: Column, values: Column) -> _Sections:
        sections = [(names, self._lines(fields)) for names, fields in _alike(as_rows(keys, values)[0])]
        return _Sections(sections, sum(lines.nbytes for _, lines in sections))

    def _lines(self, fields: Sequence[Column | list[Any]]) -> U8:
        if not fields:
            raise JobError("cannot write an empty dict as a row of CSV")
        cells = list(map(self._cells, fields))
        # Readers skip a row of nothing but spaces, so there the first field gets quotes.
        blank = np.arange(len(cells[0]))
        for cell in cells:
            blank = np.delete(blank, cell.take(blank).rows_with_bytes(ord("!"), 0xFF))
        if len(blank):
            cells[0] = cells[0].replace_rows(blank, weave(['"', cells[0].take(blank), '"'], len(blank)))
        pieces = [piece for cell in cells for piece in (self.delimiter, cell)]
        return weave([*pieces[1:], "\n"], len(cells[0])).data

    def _cells(self, values: Column | list[Any]) -> Strings:
        text = _as_text(values)
        if isinstance(values, Numbers) or not text.total_length():
            return text
        if self.guard_formulas:
            rows = np.flatnonzero(_MAY_START_FORMULA[text.data.take(text.starts, mode="clip")])
            rows = rows[np.fromiter(map(_needs_guard, text.take(rows).encoded_rows()), bool, len(rows))]
            if len(rows):
                text = text.replace_rows(rows, weave(["'", text.take(rows)], len(rows)))
        if len(rows := rows_to_escape(text, _LINE_ENDS, self.delimiter)):
            data, offsets = text.take(rows).contiguous()
            offsets = offsets + np.searchsorted(np.flatnonzero(data == ord('"')), offsets)
            doubled = Bytes.from_offsets(
                np.frombuffer(data.tobytes().replace(b'"', b'""'), np.uint8), offsets
            )
            text = text.replace_rows(rows, weave(['"', doubled, '"'], len(rows)))
        return text

    def write(self, chunks: Iterable[_Sections], file: BinaryIO, codec: str | None) -> None:
        header = None
        no_rows = [(tuple(self._example), np.empty(0, np.uint8))] if self._example else []
        for names, lines in chain(no_rows, (section for chunk in chunks for section in chunk.sections)):
            if header is None:
                header = names
                if self.header:
                    file.write(self._lines([[name] for name in names]).data)
            if set(names) != set(header):
                raise JobError(
                    f"a CSV file has one header, {brief(list(header))}, but a later row has the columns "
                    f"{brief(list(names))}. Give every row the same columns, or use --output-format jsonl"
                )
            file.write(lines.data if names == header else self._reordered(lines, names, header))

    def _reordered(self, lines: U8, names: Sequence[str], header: Sequence[str]) -> bytes:
        delimiter = self.delimiter.encode()
        cells = re.findall(rb'((?:"[^"]*")+|.*?)[%b\n]' % re.escape(delimiter), lines.tobytes())
        rows = zip(*(cells[names.index(name) :: len(names)] for name in header))
        return b"".join(delimiter.join(row) + b"\n" for row in rows)

    def reader(self) -> InputFormat:
        return _WrittenPairs(self)


def _alike(rows: Dicts | list[dict[str, Any]]) -> Iterator[tuple[tuple[str, ...], Sequence[Any]]]:
    if isinstance(rows, Dicts):
        yield rows.names, rows.rows.fields
    else:
        for names, group in groupby(rows, tuple):
            run = list(group)
            yield names, [list(map(itemgetter(name), run)) for name in names]


def _as_text(values: Column | list[Any]) -> Strings:
    """Lists, tuples and dicts as JSON; the rest as text output shows it."""
    if isinstance(values, list) and set(map(type, values)) in ({str}, {int}):
        values = from_list(values)
    if isinstance(values, Nulls):
        return Bytes.repeat("", len(values))
    if isinstance(values, Strings | Numbers):
        text: Strings = as_text(values)
        return text
    if isinstance(values, Tuples | Lists | Dicts):
        return weave(json_pieces(values), len(values))
    try:
        cells = [
            dumps(cell) if isinstance(cell, tuple | list | dict) else field_bytes(cell) for cell in values
        ]
    except UnicodeEncodeError as error:
        raise JobError(f"cannot write {brief(error.object)}: it is not valid Unicode") from None
    return Bytes.from_encoded(cells)


@dataclass(frozen=True)
class _WrittenPairs(InputFormat):
    output: CsvOutput

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for records in CsvInput(
            self.output.delimiter, self.output.header, skip_spaces=False, quoting=True
        ).read(pieces, settings):
            rows = records.values
            if isinstance(rows, Dicts):
                names = self._unguarded(rows.names).to_list()
                yield as_pairs(Dicts(names, Tuples(*map(self._unguarded, rows.rows.fields))), records)
            elif isinstance(rows, Tuples):
                fields = list(map(self._unguarded, rows.fields))
                keys, values = fields if len(fields) == 2 else (Nulls(len(rows)), Tuples(*fields))
                yield Records(keys, values, records.place)

    def _unguarded(self, cells: Iterable[str]) -> Column:
        return from_list(
            [cell[1:] if self.output.guard_formulas and _is_guarded(cell) else cell for cell in cells]
        )
