"""JSON Lines: one JSON value to a line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from mapmill.columns import Bytes, Column, Dicts, Mixed, Nulls, Numbers, Strings, Text
from mapmill.columns.building import from_list
from mapmill.formats.base import Encoded, InputFormat, Piece, ReadSettings, Records
from mapmill.formats.json.encoding import json_pieces
from mapmill.formats.rows.folder_columns import with_folder_columns
from mapmill.formats.rows.pairs import PAIR_NAMES, as_rows, weave
from mapmill.formats.rows.partitioning import TableOutput, rearranged_lines
from mapmill.formats.text.lines import LineFormat, Lines, read_lines
from mapmill.kernels.kernel import I64

#: An escaped backslash, a whole pair, or, as the group, half of a pair.
_SURROGATE_ESCAPES = re.compile(
    rb"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F][0-9a-fA-F]{2}))"
)
_JSON_TYPES = "int", "bool"


@dataclass(frozen=True)
class JsonLinesInput(LineFormat):
    """(offset, json.loads(line)). Blank lines are left out."""

    #: Whether folders such as `day=2026-03-01` add their columns to objects.
    folder_columns: bool = True

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        # A batch may span files, but only those that get the same columns.
        for _, group in groupby(pieces, lambda piece: (piece.file.folder_columns, piece.file.folder_types)):
            alike = list(group)
            for records in self._read(alike, settings):
                yield (
                    with_folder_columns(records, alike[0].file, _JSON_TYPES)
                    if self.folder_columns
                    else records
                )

    def _read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for lines in read_lines(pieces, settings):
            if len(empty := np.flatnonzero(lines.text.lengths() == 0)):
                lines = lines.without(empty)
            if settings.errors == "replace":
                lines = _without_half_surrogates(lines)
            if len(lines.text):
                lines, values = _values(lines, settings)
                yield Records(Numbers(lines.offsets()), values, lines.place)


def _without_half_surrogates(lines: Lines) -> Lines:
    """JSON can spell half of a surrogate pair. The escape of U+FFFD is as long, so no line moves."""
    text = lines.text
    mended = _SURROGATE_ESCAPES.sub(lambda found: rb"\ufffd" if found[1] else found[0], text.data.data)
    return replace(lines, text=Text.of_spans(np.frombuffer(mended, np.uint8), text.starts, text.ends))


def _values(lines: Lines, settings: ReadSettings) -> tuple[Lines, Column]:
    from mapmill.formats.json.columns import JsonValues, as_objects, doubtful_rows

    assert isinstance(lines.text, Text)
    if objects := as_objects(lines.text):
        return lines, objects
    if rows := doubtful_rows(lines.text):
        lines = _without_bad_lines(lines, rows, settings)
    assert isinstance(lines.text, Text)
    return lines, JsonValues(lines.text)


def _without_bad_lines(lines: Lines, rows: list[int], settings: ReadSettings) -> Lines:
    left_out = []
    for row, line in zip(rows, lines.text.take(np.array(rows))):
        try:
            json.loads(line)
        except (ValueError, RecursionError) as error:
            left_out.append(row)
            if line.strip():
                why = (
                    f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
                )
                problem = f"each line must be one whole JSON value ({why})"
                if line.strip() in ("[", "{", "[{"):
                    problem += ". Read a JSON document with --input-format wholefile and json.loads"
                settings.reject(lines.place(row), line, problem)
    return lines.without(left_out)


@dataclass(frozen=True)
class JsonLinesOutput(TableOutput):
    """An object to a line."""

    suffix = ".jsonl"
    parts_stand_alone = True

    def bytes_added_per_row(self, values: Column) -> int:
        return len('"":,"'.join(values.names).encode(errors="replace")) if isinstance(values, Dicts) else 0

    def encode(self, keys: Column, values: Column) -> Encoded:
        lines = _json_lines(keys, values).contiguous()[0]
        return Encoded(lines, lines.nbytes)

    def rearranged(self, chunks: list[Any], order: I64, bounds: list[int]) -> Iterator[tuple[Any, int]]:
        text = np.concatenate(chunks)
        chunks.clear()
        text, starts = rearranged_lines(text, np.flatnonzero(text == ord("\n")) + 1, order)
        return (
            (text[start:stop].tobytes(), stop - start) for start, stop in pairwise(starts[bounds].tolist())
        )

    def reader(self) -> InputFormat:
        return _WrittenPairs()


def _json_lines(keys: Column, values: Column) -> Strings:
    if (
        isinstance(keys, Nulls)
        and isinstance(text := values.json_text, Text)
        and not isinstance(values, Dicts)
    ):
        if hasattr(values, "is_compact_json"):
            return text.suffixed("\n")
        values = from_list(values.to_list())  # Columns are written sooner than one object after another.
    if isinstance(keys, Nulls) and isinstance(values, Mixed):
        parts: list[Any] = [_json_lines(Nulls(len(variant)), variant) for variant in values.variants]
        lines: Strings = values.arranged(Bytes.concat(parts))
        return lines
    return weave([*json_pieces(as_rows(keys, values)[0]), "\n"], len(keys))


class _WrittenPairs(JsonLinesInput):
    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for records in filter(len, super().read(pieces, settings)):
            keys, values = zip(*map(_pair, records.values))
            yield Records(from_list(keys), from_list(values), records.place)


def _pair(row: dict[str, Any]) -> tuple[Any, Any]:
    return (_as_key(row["key"]), row["value"]) if tuple(row) == PAIR_NAMES else (None, row)


def _as_key(key: Any) -> Any:
    """JSON writes a tuple as a list, which no key can be."""
    return tuple(map(_as_key, key)) if isinstance(key, list) else key
