"""JSON Lines: one JSON value to a line."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from mapmill.columns import Column, Numbers, Text
from mapmill.columns.building import from_list
from mapmill.columns.kernel import I64, U8
from mapmill.formats.base import InputFormat, OutputFormat, Piece, ReadSettings, Records
from mapmill.formats.json_text import json_pieces
from mapmill.formats.lines import LineFormat, Lines, read_lines
from mapmill.formats.tables import PAIR_NAMES, as_rows, weave


def _parse(lines: list[str]) -> list[Any]:
    """msgspec is several times faster than json, and raises wherever it would not give the same."""
    import msgspec

    try:
        return list(map(msgspec.json.Decoder().decode, lines))
    except (msgspec.DecodeError, RecursionError):
        return list(map(json.loads, lines))


class JsonValues(Column):
    """Values held as their JSON text, which is valid."""

    def __init__(self, text: Text, parsed: list[Any] | None = None) -> None:
        self._text, self._parsed = text, parsed

    def __len__(self) -> int:
        return len(self._text)

    def take(self, rows: I64) -> Self:
        return type(self)(self._text.take(rows))

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self._text.slice(start, stop))

    def pack(self) -> Self:
        return type(self)(self._text.pack())

    def to_list(self) -> list[Any]:
        # The values from the reader's check are given away once only, since a mapper may change them.
        parsed, self._parsed = self._parsed, None
        return parsed or _parse(self._text.to_list())

    def sizes(self) -> I64:
        return self._text.sizes()

    @property
    def nbytes(self) -> int:
        return self._text.nbytes

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(Text.concat([part._text for part in parts]))


@dataclass(frozen=True)
class JsonLinesInput(LineFormat):
    """(offset, json.loads(line)). Blank lines are left out."""

    reads_in_python = True

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for lines in read_lines(pieces, settings):
            try:
                parsed = _parse(lines.text.to_list())
            except (ValueError, RecursionError):
                lines, parsed = _parse_each(lines, settings)
            assert isinstance(lines.text, Text)
            yield Records(Numbers(lines.offsets()), JsonValues(lines.text, parsed), lines.place)


def _parse_each(lines: Lines, settings: ReadSettings) -> tuple[Lines, list[Any]]:
    parsed, left_out = [], []
    for row, line in enumerate(lines.text):
        try:
            parsed.append(json.loads(line))
        except (ValueError, RecursionError) as error:
            left_out.append(row)
            if line.strip():
                why = (
                    f"{error.msg}: column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
                )
                settings.reject(lines.place(row), line, f"each line must be one whole JSON value ({why})")
    return lines.without(left_out), parsed


@dataclass(frozen=True)
class JsonLinesOutput(OutputFormat):
    """An object to a line."""

    suffix = ".jsonl"

    def encode(self, keys: Column, values: Column) -> U8:
        return weave([*json_pieces(as_rows(keys, values)[0]), "\n"], len(keys)).data

    def reader(self) -> InputFormat:
        return _WrittenPairs()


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
