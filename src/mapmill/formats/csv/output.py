"""CSV output: a header, then a row for each pair.

Neither library fits: Arrow's writer quotes all text, and the csv module writes one row at a time. So this
module joins whole columns itself.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise
from operator import itemgetter
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from mapmill.columns import (
    Bytes,
    Column,
    Dicts,
    Lists,
    Nulls,
    Numbers,
    Strings,
    Tuples,
    as_text,
    join_lists,
    runs,
)
from mapmill.columns.arrays import UnwritableError, array_items, is_array
from mapmill.columns.building import from_list
from mapmill.columns.ops.formatting import field_bytes
from mapmill.formats.base import Encoded, InputFormat, OutputFormat, Piece, ReadSettings, Records
from mapmill.formats.csv.formula_guard import MARKER, guarded
from mapmill.formats.csv.input import CsvInput, check_delimiter
from mapmill.formats.json.encoding import dumps, json_pieces
from mapmill.formats.rows.escaping import Escaping
from mapmill.formats.rows.pairs import as_pairs, as_rows, weave
from mapmill.formats.rows.partitioning import TableOutput, rearranged_lines
from mapmill.formats.rows.wide_rows import WideDicts, is_wide
from mapmill.kernels.kernel import I64, U8
from mapmill.model.errors import JobError, brief

Names = tuple[str, ...]
Rows = Dicts | list[dict[str, Any]]
#: A (names, lines) entry for each stretch of rows that have the same columns.
Sections = list[tuple[Names, U8]]

_LINE_ENDS = range(ord("\n"), ord("\r") + 1)
#: A name that matches is quoted. Otherwise a reader might infer the wrong dialect from the header.
_MISLEADS_READERS = re.compile(r"[,;\t|，]|^[ \ufeff]")


class _Layout(NamedTuple):
    #: The columns of the output's first row.
    header: Names
    has_guards: bool


@dataclass(frozen=True)
class CsvOutput(TableOutput):
    """Writes each part as a CSV file, whose rows must all have the same columns."""

    delimiter: str = ","
    header: bool = True
    #: Put an apostrophe before text that a spreadsheet would take for a formula.
    guard_formulas: bool = True
    _example: Any = None

    suffix = ".csv"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_delimiter(self.delimiter)

    def for_rows_like(self, example: dict[str, Any]) -> OutputFormat:
        return replace(self, _example=example)

    def encode(self, keys: Column, values: Column) -> Encoded:
        encoder = _LineEncoder(self)
        sections = [(names, encoder.lines(names, rows)) for names, rows in _alike(as_rows(keys, values)[0])]
        if self.header:  # Encode the names now, to learn whether one needs the guard or cannot be written.
            encoder.header(tuple({name for names, _ in sections for name in names}))
        layout = _Layout(sections[0][0], encoder.has_guards)
        return Encoded(sections, sum(lines.nbytes for _, lines in sections), layout)

    def merge_layouts(self, earlier: _Layout, later: _Layout) -> _Layout:
        return _Layout(earlier.header, earlier.has_guards or later.has_guards)

    def rearranged(self, chunks: list[Any], order: I64, bounds: list[int]) -> Iterator[tuple[Any, int]]:
        numbers: dict[Names, int] = {}
        headers = np.array([numbers.setdefault(names, len(numbers)) for each in chunks for names, _ in each])
        section_ends = np.cumsum([len(lines) for each in chunks for _, lines in each])
        text, names = np.concatenate([lines for each in chunks for _, lines in each]), list(numbers)
        chunks.clear()
        # Every quote that we write has a partner in its cell, so a row ends only after an even number.
        ends = np.flatnonzero(text == ord("\n"))
        ends = ends[np.searchsorted(np.flatnonzero(text == ord('"')), ends) % 2 == 0] + 1
        header_of = headers.take(np.searchsorted(section_ends, ends)).take(order)
        text, starts = rearranged_lines(text, ends, order)
        for first, last in pairwise(bounds):
            cuts = runs(header_of[first:last]) + first
            sections = [
                (names[header_of[a]], text[starts[a] : starts[b]]) for a, b in pairwise(cuts.tolist())
            ]
            yield sections, int(starts[last] - starts[first])

    def marker_files(self) -> Sequence[str]:
        return [MARKER] if self._layout and self._layout.has_guards else []

    def write(self, chunks: Iterable[Sections], file: BinaryIO, codec: str | None) -> None:
        sections = chain.from_iterable(chunks)
        first = next(sections, None)
        # Parts that have the same columns have them in the same order, and so does a part with no rows.
        header = self._layout.header if self._layout else tuple(self._example or ())
        if first and set(first[0]) != set(header):
            header = first[0]
        if self.header and header:
            file.write(_LineEncoder(self).header(header).data)
        for names, lines in chain([first], sections) if first else ():
            file.write(lines.data if names == header else self._reordered(lines, names, header))

    def _reordered(self, lines: U8, names: Names, header: Names) -> bytes:
        if set(names) != set(header):
            raise JobError(
                f"a CSV file has one header, {brief(list(header))}, but a later row has the columns "
                f"{brief(list(names))}. Give every row the same columns, or use --output-format jsonl"
            )
        delimiter, places = self.delimiter.encode(), {name: place for place, name in enumerate(names)}
        cells = re.findall(rb'((?:"[^"]*")+|.*?)[%b\n]' % re.escape(delimiter), lines.tobytes())
        rows = zip(*(cells[places[name] :: len(names)] for name in header))
        return b"".join(delimiter.join(row) + b"\n" for row in rows)

    def reader(self) -> InputFormat:
        return _WrittenPairs(
            self.delimiter, self.header, skip_spaces=False, quoting=True, guard_formulas=self.guard_formulas
        )


class _LineEncoder:
    """Makes lines of CSV, and notes whether any cell needed the formula guard."""

    def __init__(self, output: CsvOutput) -> None:
        self._delimiter, self._guards = output.delimiter, output.guard_formulas
        self._quoting, self.has_guards = _quoting(output.delimiter), False

    def header(self, names: Names) -> U8:
        cells = self._cells(list(names))
        misleading = [row for row, name in enumerate(names) if _MISLEADS_READERS.search(name)]
        bare = [row for row in misleading if cells.data[cells.starts[row]] != ord('"')]
        return self._from_rows(self._quoting.of_rows(cells, np.array(bare, np.int64)), len(names))

    def lines(self, names: Names, rows: Rows) -> U8:
        if not names:
            raise UnwritableError("a row of CSV needs a column, and this dict is empty")
        if isinstance(rows, WideDicts):
            return self._from_rows(self._cells(rows.rows.cells), len(names))
        if is_wide(names):
            cells = list(chain.from_iterable(map(dict.values, rows)))
            return self._from_rows(self._cells(cells), len(names))
        if isinstance(rows, Dicts):
            return self._from_columns(list(map(self._cells, rows.rows.fields)))
        return self._from_columns([self._cells(list(map(itemgetter(name), rows))) for name in names])

    def _from_columns(self, columns: list[Strings]) -> U8:
        # Readers skip a row that has only spaces, so the first field of such a row is quoted.
        blank = np.arange(len(columns[0]))
        for cells in columns:
            if len(blank):
                blank = np.delete(blank, _rows_with_text(cells.take(blank)))
        columns[0] = self._quoting.of_rows(columns[0], blank)
        pieces = [piece for cells in columns for piece in (self._delimiter, cells)]
        return weave([*pieces[1:], "\n"], len(columns[0])).data

    def _from_rows(self, cells: Strings, width: int) -> U8:
        """Like `_from_columns`, for cells that are stored row after row."""
        bounds = np.arange(0, len(cells) + 1, width)
        cells = self._quoting.of_rows(cells, np.delete(bounds[:-1], _rows_with_text(cells) // width))
        lines: U8 = join_lists(Lists(bounds, cells), self._delimiter).suffixed("\n").data
        return lines

    def _cells(self, values: Column | list[Any]) -> Strings:
        text = _as_text(values)
        if isinstance(values, Numbers) or not text.total_length():
            return text
        if self._guards and (safe := guarded(text)) is not text:
            text, self.has_guards = safe, True
        return self._quoting.where_needed(text)


def _rows_with_text(cells: Strings) -> I64:
    return cells.rows_with_bytes(ord("!"), 0xFF)


@functools.cache
def _quoting(delimiter: str) -> Escaping:
    return Escaping(_LINE_ENDS, delimiter, lambda each: each.replace('"', '""'), adds_quotes=True)


def _alike(rows: Rows) -> Iterator[tuple[Names, Rows]]:
    if isinstance(rows, Dicts):
        yield rows.names, rows
    else:
        yield from ((names, list(group)) for names, group in groupby(rows, tuple))


def _as_text(values: Column | list[Any]) -> Strings:
    """Lists, tuples, arrays and dicts as JSON; the rest as text output shows it."""
    if isinstance(values, list) and set(map(type, values)) in ({str}, {int}):
        values = from_list(values)
    if isinstance(values, Nulls):
        return Bytes.repeat("", len(values))
    if isinstance(values, Strings | Numbers):
        text: Strings = as_text(values)
        return text
    if isinstance(values, Tuples | Lists | Dicts):
        return weave(json_pieces(values), len(values))
    return Bytes.from_encoded(list(map(_cell_bytes, values)))


def _cell_bytes(value: Any) -> bytes:
    if is_array(value.__class__):
        value = array_items(value)
    return dumps(value) if isinstance(value, tuple | list | dict) else field_bytes(value)


class _WrittenPairs(CsvInput):
    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for records in super().read(pieces, settings):
            rows = records.values
            if isinstance(rows, Dicts):
                yield as_pairs(rows, records)
            elif isinstance(rows, Tuples):
                keys, values = rows.fields if len(rows.fields) == 2 else (Nulls(len(rows)), rows)
                yield Records(keys, values, records.place)
