"""Keep a spreadsheet from running a CSV cell as a formula, in a way that a reader can undo exactly.

The guard is a leading apostrophe. Other programs' files contain real apostrophes, and a reader cannot tell
the two apart. So an output in which any cell was guarded gets an empty marker file beside its parts.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from mapmill import storage
from mapmill.columns import Bytes, Strings
from mapmill.kernels.kernel import I64
from mapmill.storage import hive
from mapmill.storage.listing import SAVED, InputFile
from mapmill.storage.paths import is_web

Cells = TypeVar("Cells", bound=Strings)
MARKER = "_mapmill-formulas-guarded"
_PART_NAME = re.compile(r"[A-Za-z0-9]+-[mr]-\d{5,}\.csv(\.\w+)?")
# Matches text that a spreadsheet would evaluate. It also matches text that looks guarded already, which
# gets one more apostrophe so that removing one always restores the original.
_FORMULA = r"(?![+-](?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|inf)\Z)'*(?:[-=+@\t\r\n]|＝|＋|－|＠)"
_needs_guard, _has_guard = re.compile(_FORMULA.encode()).match, re.compile(f"'{_FORMULA}".encode()).match
_MAY_START_FORMULA = np.isin(np.arange(256), [*b"'-=+@\t\r\n", "＝".encode()[0]])


def guarded(cells: Strings) -> Strings:
    """Add the guard where it is needed. Returns the very same object if no cell needs it."""
    if not len(rows := _matching_rows(cells, _needs_guard)):
        return cells
    return cells.replace_rows(rows, Bytes.repeat("'", len(rows)).joined_with(cells.take(rows)))


def unguarded(cells: Cells) -> Cells:
    starts = cells.starts.copy()
    starts[_matching_rows(cells, _has_guard)] += 1
    return cells.of_spans(cells.data, starts, cells.ends)


def _matching_rows(cells: Strings, match: Callable[[bytes], Any]) -> I64:
    if not cells.total_length():
        return np.empty(0, np.int64)
    rows: I64 = np.flatnonzero(_MAY_START_FORMULA[cells.data.take(cells.starts, mode="clip")])
    return rows.compress(np.fromiter(map(match, cells.take(rows).encoded_rows()), bool, len(rows)))


def first_guarded(cells: Strings) -> int | None:
    """The first cell that looks guarded."""
    return next(iter(_matching_rows(cells, _has_guard).tolist()), None)


def is_guarded(file: InputFile) -> bool | None:
    """Whether the file is a part of an output that has the marker.

    That is not known, and None, for what may be a part without its folder: a pipe, or a part that was moved.
    """
    if file.version == SAVED and not file.member_of and not storage.is_url(file.label):
        return None
    if file.member_of or is_web(file.label):
        return None if _PART_NAME.fullmatch(file.name.rpartition("/")[2]) else False
    path = file.path if storage.is_url(file.path) else os.path.realpath(file.path)
    if not _PART_NAME.fullmatch(storage.split(path)[1]):
        return False
    for folder in reversed(hive.output_folders(path)):
        if storage.exists(storage.join(folder, MARKER)):
            return True
        if storage.exists(storage.join(folder, "_SUCCESS")):  # Any folder above it is another output.
            return False
    return None
