"""--limit: find where an input's first records end, and read no further."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mapmill.formats.base import InputFormat, Piece, ReadSettings, Records
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.scratch.stored_pairs import StoredPairs
from mapmill.storage.listing import InputFile

#: By a file's number: how many of its records are mapped, or None for all. Other files are not read.
Shares = dict[int, int | None]


def shares_of(plan: Plan, files: Sequence[InputFile], limit: int) -> Shares:
    """Each mapper gets `limit` records, so that a join has some from every side."""
    step, shares = plan.steps[0], Shares()
    settings = replace(plan.read_settings, reject=lambda *_: None)  # The map task reports bad records.
    left = defaultdict[str, int](lambda: limit)
    for number, file in enumerate(files):
        if not (wanted := left[step.mapper_for(file)]):
            continue
        count = file.rows if isinstance(file, StoredPairs) else 0
        if not isinstance(file, StoredPairs):
            reader = step.input_formats[step.format_for(file)]
            for records in reader.read([Piece(file, number, 0, file.size)], settings):
                if (count := count + len(records)) >= wanted:
                    break
        shares[number] = wanted if count >= wanted else None
        left[step.mapper_for(file)] = max(wanted - count, 0)
    return shares


def read_first(reader: InputFormat, piece: Piece, settings: ReadSettings) -> Iterator[Records]:
    """A reader checks a whole batch at once, so a bad record is held back until it is known to count."""
    assert piece.most_records
    left, held = piece.most_records, list[tuple[str, Any, str]]()
    for records in filter(len, reader.read([piece], replace(settings, reject=lambda *bad: held.append(bad)))):
        records = records.slice(0, min(left, len(records)))
        left -= len(records)
        last = _line_of(records.place(len(records) - 1)) if held else 0
        held.sort(key=lambda bad: _line_of(bad[0]))
        while held and _line_of(held[0][0]) <= last:
            settings.reject(*held.pop(0))
        yield records
        if not left:
            return


def _line_of(place: str) -> int:
    found = re.search(r"\d+$", place)
    return int(found[0]) if found else 0
