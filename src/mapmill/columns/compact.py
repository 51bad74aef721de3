"""Smaller forms of integers and of text that repeats, for values that the shuffle will reorder and hold.

Gathering rows from a small array misses the processor's caches less, and holding it takes fewer fresh pages.
Both forms expand when they are read, so they report at least their expanded size.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapmill.columns.base import Column, EvenlySized, Numbers, narrowed, own, row_numbers
from mapmill.columns.converted import Converted
from mapmill.columns.mixed import Mixed
from mapmill.columns.nested import Dicts, Lists, Tuples, spans_at
from mapmill.columns.ops.integer_sorting import range_of
from mapmill.columns.strings import Text
from mapmill.kernels.intrinsics import load_bytes, mix
from mapmill.kernels.kernel import I64, U8, kernel

#: With fewer rows, the fixed costs outweigh the gain.
FEWEST_ROWS = 4096
_MOST_ENTRIES, _LONGEST_ENTRY, _SLOT_BITS = 256, 15, 11


def compacted(values: Column) -> Column:
    """As `values.pack()`, but in the smaller forms wherever they fit."""
    if type(values) is Numbers and values.kind is int and len(values) >= FEWEST_ROWS:
        return NarrowIntegers(own(narrowed(values.array)))
    if type(values) is Text and len(values) >= FEWEST_ROWS:
        return _coded(values) or values.pack()
    return values.pack() if (nested := _with_parts(values, compacted)) is None else nested


def expanded(values: Column) -> Column:
    """Without the smaller forms. A user's batch method gets only the column types that are documented."""
    if isinstance(values, NarrowIntegers):
        return Numbers(values.array)
    if isinstance(values, CodedText):
        return Text.of_spans(values.data, values.starts, values.ends)
    return values if (nested := _with_parts(values, expanded)) is None else nested


def _with_parts(values: Column, change: Callable[[Column], Column]) -> Column | None:
    """The column with each of the columns inside it changed, or None if it has none."""
    match values:
        case Tuples() if type(values) is Tuples:
            return Tuples(*map(change, values.fields))
        case Dicts() if type(values) is Dicts:
            return Dicts(values.names, Tuples(*map(change, values.rows.fields)))
        case Lists():
            return Lists.unchecked(own(values.offsets), change(values.items))
        case Mixed():
            return Mixed.of(own(values.tags), list(map(change, values.variants)))  # type: ignore[no-any-return]
        case Converted():
            return type(values)(values.of, change(values.states))
    return None


class NarrowIntegers(EvenlySized, Numbers):
    """Integers in the narrowest type that holds them all."""

    _row_bytes = 8

    def __init__(self, stored: NDArray[Any]) -> None:
        self._stored = stored

    @functools.cached_property
    def array(self) -> I64:  # type: ignore[override]
        return self._stored.astype(np.int64, copy=False)

    def __len__(self) -> int:
        return len(self._stored)

    def __reduce__(self) -> tuple[Any, ...]:
        return NarrowIntegers, (self._stored,)

    @property
    def kind(self) -> type:
        return int

    def take(self, rows: I64) -> NarrowIntegers:
        return NarrowIntegers(self._stored.take(row_numbers(rows)))

    def slice(self, start: int, stop: int) -> NarrowIntegers:
        return NarrowIntegers(self._stored[start:stop])

    def pack(self) -> NarrowIntegers:
        return NarrowIntegers(own(self._stored))

    @classmethod
    def concat(cls, parts: Sequence[Numbers]) -> NarrowIntegers:
        return cls(np.concatenate([p._stored if isinstance(p, cls) else narrowed(p.array) for p in parts]))


class CodedText(EvenlySized, Text):
    """Row i is entries[codes[i]]. Each row counts as large as the longest entry, which saves adding up."""

    def __init__(self, entries: Text, codes: U8, row_bytes: int) -> None:
        self.data, self._entries, self._codes, self._row_bytes = entries.data, entries, codes, row_bytes

    @classmethod
    def of_spans(cls, *spans: Any) -> Any:
        return Text.of_spans(*spans)

    @functools.cached_property
    def _spans(self) -> tuple[I64, I64, int]:
        return spans_at(self._entries.starts, self._entries.ends, self._codes.astype(np.int64))

    starts = property(lambda self: self._spans[0])
    ends = property(lambda self: self._spans[1])

    def __len__(self) -> int:
        return len(self._codes)

    def __reduce__(self) -> tuple[Any, ...]:
        return CodedText, (self._entries, self._codes, self._row_bytes)

    @property
    def kind(self) -> type:
        return Text

    def _with(self, codes: U8) -> CodedText:
        return CodedText(self._entries, codes, self._row_bytes)

    def take(self, rows: I64) -> CodedText:
        return self._with(self._codes.take(row_numbers(rows)))

    def slice(self, start: int, stop: int) -> CodedText:
        return self._with(self._codes[start:stop])

    def pack(self) -> CodedText:
        return self._with(own(self._codes))

    def contiguous(self) -> tuple[U8, I64]:
        return self.suffixed(b"").contiguous()

    def to_list(self) -> list[str]:
        rows: list[str] = np.array(self._entries.to_list(), object).take(self._codes).tolist()
        return rows

    @classmethod
    def concat(cls, parts: Sequence[Text]) -> Any:
        """Plain text, unless the coded form fits all the parts together."""
        coded: Any = [part if isinstance(part, cls) else _coded(part) for part in parts]
        if None in coded or (entries := _coded(Text.concat([part._entries for part in coded]))) is None:
            return Text.concat(parts)
        firsts = accumulate((len(part._entries) for part in coded), initial=0)
        return entries._with(
            np.concatenate([entries._codes[at:].take(p._codes) for at, p in zip(firsts, coded)])
        )


@kernel
def _number_entries(data: U8, starts: I64, ends: I64, slots: I64, first_rows: I64, codes: U8) -> int:
    """Return the number of entries, or -1 as soon as the rows prove too long or too many.

    A slot holds a row's bytes and its length in two words, and then its code + 1. So this is several times
    quicker than a StringTable, which compares text of any length.
    """
    count = 0
    for row in range(len(starts)):
        size = ends[row] - starts[row]
        if size > _LONGEST_ENTRY:
            return -1
        low = load_bytes(data, starts[row], size)
        high = (load_bytes(data, starts[row] + 8, size - 8) if size > 8 else 0) << 4 | size
        slot = mix(low ^ 0x2D358DCCAA6C78A5, high ^ 0x4B33A62ED433D4A3) & (1 << _SLOT_BITS) - 1
        while slots[3 * slot + 2] and (slots[3 * slot] ^ low) | (slots[3 * slot + 1] ^ high):
            slot = slot + 1 & (1 << _SLOT_BITS) - 1
        if not slots[3 * slot + 2]:
            if count == _MOST_ENTRIES:
                return -1
            slots[3 * slot], slots[3 * slot + 1], slots[3 * slot + 2] = low, high, count + 1
            first_rows[count] = row
            count += 1
        codes[row] = slots[3 * slot + 2] - 1
    return count


def _coded(text: Text) -> CodedText | None:
    slots, first_rows = np.zeros(3 << _SLOT_BITS, np.int64), np.empty(_MOST_ENTRIES, np.int64)
    codes = np.empty(len(text), np.uint8)
    if (count := _number_entries(text.data, text.starts, text.ends, slots, first_rows, codes)) < 0:
        return None
    entries = text.take(first_rows[:count]).suffixed(b"")
    return CodedText(entries, codes, int(entries.lengths().max(initial=0)) + 8)


def few_distinct(keys: Column) -> tuple[I64, I64] | None:
    """A row of each distinct key, and each row's place among those.

    It is several times quicker than encoding every key, but works only if each field has few values.
    """
    if len(keys) < FEWEST_ROWS:
        return None
    numbers, combinations = np.zeros(len(keys), np.int64), 1
    fields: Sequence[Any] = keys.fields if type(keys) is Tuples else [keys]
    for field in fields:
        if isinstance(field, Text) and (coded := field if isinstance(field, CodedText) else _coded(field)):
            combinations *= len(coded._entries)
            _append_codes(coded._codes, len(coded._entries), numbers)
        elif field.kind is int:
            lowest, bits = range_of(field.array)
            if (combinations := combinations << bits) <= len(keys):
                _append_integers(field.array, lowest, bits, numbers)
        else:
            return None
        if combinations > len(keys):
            return None
    places, first_rows = np.zeros((2, combinations), np.int64)
    return first_rows[: _renumber(numbers, places, first_rows)], numbers


@kernel
def _append_codes(codes: U8, base: int, numbers: I64) -> int:
    for row in range(len(numbers)):
        numbers[row] = numbers[row] * base + codes[row]
    return 0


@kernel
def _append_integers(integers: I64, lowest: int, bits: int, numbers: I64) -> int:
    for row in range(len(numbers)):
        numbers[row] = numbers[row] << bits | integers[row] - lowest
    return 0


@kernel
def _renumber(numbers: I64, places: I64, first_rows: I64) -> int:
    """Number them from 0 in the order in which they first occur, and return how many there are."""
    count = 0
    for row in range(len(numbers)):
        if not places[numbers[row]]:
            first_rows[count] = row
            count = places[numbers[row]] = count + 1
        numbers[row] = places[numbers[row]] - 1
    return count
