"""Find where a CSV file can be cut, from scans of its splits that do not depend on each other.

A split's first line starts either a record, or in the middle of a quoted field. A scan cannot know which, so
it follows both cases. Going through the scans in order then picks the true case for each.
"""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mapmill.formats.base import Piece, ReadSettings
from mapmill.formats.csv.records import UNCLOSED, Dialect, scan
from mapmill.formats.text.blocks import read_blocks

_END_BYTES = 64 << 10


class Scan(NamedTuple):
    #: The offset of the first record that starts in the split, if any does.
    first_record: int | None
    ends_in_quotes: bool


def scan_split(split: Piece, settings: ReadSettings, dialect: Dialect) -> list[Scan]:
    """The scan if the split starts outside quotes, and the scan if it starts inside."""
    if dialect.quoting and split.size > 4 * _END_BYTES and split.stop < split.file.size:
        # The two cases mostly agree after a few quotes. Then the middle need not be read.
        head = _scan_all(replace(split, stop=split.start + _END_BYTES), settings, dialect)
        outside, inside = _scan_all(replace(split, start=split.stop - _END_BYTES), settings, dialect)
        if outside.ends_in_quotes == inside.ends_in_quotes and all(
            case.first_record is not None for case in head
        ):
            return [Scan(case.first_record, inside.ends_in_quotes) for case in head]
    return _scan_all(split, settings, dialect)


def _scan_all(split: Piece, settings: ReadSettings, dialect: Dialect) -> list[Scan]:
    cases = [Scan(None, False), Scan(None, split.start > 0 and dialect.quoting)]
    for offset, block in read_blocks(split, settings):
        lines = block.removeprefix(codecs.BOM_UTF8) if offset == 0 else block
        # The two cases soon agree, and from then on each block is scanned only once.
        states = {case.ends_in_quotes for case in cases}
        scans = {in_quotes: _scan_lines(lines, offset, in_quotes, dialect) for in_quotes in states}
        cases = [
            scans[in_quotes] if first is None else Scan(first, scans[in_quotes].ends_in_quotes)
            for first, in_quotes in cases
        ]
        if split.stop == split.file.size and all(case.first_record is not None for case in cases):
            break  # No split follows, so it does not matter how this one ends.
    return cases


def ends_in_quotes(dialect: Dialect, offset: int, block: bytes, starts_in_quotes: bool) -> bool:
    lines = block.removeprefix(codecs.BOM_UTF8) if offset == 0 else block
    return _scan_lines(lines, offset, starts_in_quotes, dialect).ends_in_quotes


def _scan_lines(lines: bytes, offset: int, in_quotes: bool, dialect: Dialect) -> Scan:
    if not dialect.quoting or b'"' not in lines:
        return Scan(None if in_quotes else offset, in_quotes)
    opening = b'"' * in_quotes
    text, states, *_ = scan(np.frombuffer(opening + lines, np.uint8), dialect)
    first = offset + int(text.starts[len(opening)]) - len(opening) if len(text) > len(opening) else None
    return Scan(first, bool(states[-1] == UNCLOSED))


def record_starts(scans: Iterable[list[Scan]]) -> list[int]:
    """The start of the first record in each split but the file's first."""
    starts, in_quotes = [], False
    for cases in scans:
        first, in_quotes = cases[in_quotes]
        if first:
            starts.append(first)
    return starts
