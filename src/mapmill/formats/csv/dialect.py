"""Tell a CSV file's delimiter from its first rows, and refuse a file that can be read in two ways."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from mapmill.formats.base import Piece, ReadSettings
from mapmill.formats.csv.records import (
    BLANK,
    QUOTING_HINT,
    TEXT_AFTER_QUOTE,
    Dialect,
    RecordBlock,
    place,
    read_records,
)
from mapmill.formats.text.lines import decoded, not_text
from mapmill.model.errors import InputError, brief

STRAY_QUOTE = (
    f'text follows a closing quote. A quote inside a quoted field is written twice: "". {QUOTING_HINT}'
)
_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 100


class Row(NamedTuple):
    text: str
    offset: int
    place: str
    problem: str | None


def rows_from(whole: Piece, skip: int, dialect: Dialect, settings: ReadSettings) -> Iterator[Row]:
    """A file's rows that are not blank, after the first `skip` of them."""
    blocks = read_records(whole, settings, dialect)
    rows = ((block, row) for block in blocks for row in np.flatnonzero(block.states != BLANK))
    for block, row in islice(rows, skip, None):
        text, undecodable = decoded(block.text[row : row + 1].pack())
        problem = STRAY_QUOTE if block.states[row] == TEXT_AFTER_QUOTE else None
        problem = not_text(settings) if undecodable and settings.errors == "strict" else problem
        yield Row(text[0], int(block.offsets[row]), place(whole, block.lines[row], settings), problem)


def outside_quotes(text: str, dialect: Dialect) -> str:
    return re.sub('"[^"]*"', "q", text) if dialect.quoting else text


def find_delimiter(
    whole: Piece, skip: int, first: Row, is_header: bool, dialect: Dialect, settings: ReadSettings
) -> str:
    """Find the delimiter, given the `first` row after the `skip` skipped ones.

    Only a header can select another delimiter than the comma. If there is no header and another
    delimiter fits the rows, the file is refused as ambiguous.
    """
    bare = outside_quotes(first.text, dialect)
    present = [delimiter for delimiter in _DELIMITERS if delimiter in bare]
    if is_header and "," not in bare and "，" in bare:
        raise _ambiguous(first, f"the header has no comma, but it has {brief([*present, '，'])}", ";")
    if present in ([], [","]) or (is_header and len(present) == 1):
        return present[0] if present else ","
    fitting = [each for each in present if _fits(whole, skip, replace(dialect, delimiter=each), settings)]
    if is_header and len(fitting) == 1:
        return fitting[0]
    if not is_header and fitting in ([], [","]):
        return ","
    candidates = fitting or present
    doubt = f"the delimiter may be {' or '.join(map(repr, candidates))}"
    raise _ambiguous(first, doubt, candidates[-1])


def _fits(whole: Piece, skip: int, dialect: Dialect, settings: ReadSettings) -> bool:
    """Whether most of the next rows have as many fields as the first. A few may be bad records."""
    try:
        rows = list(islice(rows_from(whole, skip, dialect, settings), _SAMPLE_ROWS))
    except InputError:  # With the wrong delimiter, a quote may seem never to close.
        return False
    first, *others = (outside_quotes(row.text, dialect).count(dialect.delimiter) for row in rows)
    return 2 * others.count(first) > len(others) if others else dialect.delimiter == ","


def _ambiguous(row: Row, doubt: str, example: str) -> InputError:
    example = example.replace("\t", "\\t")
    return InputError(
        f"{row.place}: {doubt}. Name one ASCII delimiter, as in --input-format 'csv:delimiter={example}'"
    )


def refuse_joined_rows(
    block: RecordBlock, delimiter: str, width: int, piece: Piece, settings: ReadSettings
) -> None:
    """Refuse a quoted field whose lines each look like a whole row.

    Many programs write TSV without quoting. In such a file, two stray quotes would silently join several
    rows into one record.
    """
    if delimiter in ",;" or width == 1:
        return
    # It is not known how many lines the last record has, so it is always checked.
    rows = np.append(np.flatnonzero(np.diff(block.lines) > 1), len(block.lines) - 1)
    for row, record in zip(rows, block.text.take(rows)):
        lines = list(filter(None, record.splitlines()))
        if len(lines) > 1 and all(line.count(delimiter.encode()) == width - 1 for line in lines):
            raise InputError(
                f"{place(piece, block.lines[row], settings)}: a quote here joins {len(lines)} lines that "
                f"each look like a whole row. {QUOTING_HINT}; if they are one row, use csv:quoting=true"
            )
