"""A hash table that numbers distinct strings in order of first appearance."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapmill.columns.strings import Bytes, Strings
from mapmill.kernels.intrinsics import append_bytes, load_four_words, mix, prefetch, shared_prefix
from mapmill.kernels.kernel import I64, U8, helper, kernel

_SEEDS = 0x2D358DCCAA6C78A5, 0x4B33A62ED433D4A3, 0x4D5A2DA51DE1AA47, 0x589965CC75374CC3
_AHEAD = 8  # Memory is prefetched this many rows before each step of a lookup needs it.
_CODE = (1 << 32) - 1


@helper
def hash_bytes(data: U8, at: int, end: int) -> int:
    """A 31-bit hash. Strings of up to 32 bytes are hashed without any branch on their length."""
    hashed = end - at
    while True:
        a, b, c, d = load_four_words(data, at, end - at)
        hashed = mix(a ^ _SEEDS[0], b ^ _SEEDS[1] ^ hashed) ^ mix(c ^ _SEEDS[2], d ^ _SEEDS[3])
        at += 32
        if at >= end:
            return mix(hashed, _SEEDS[0]) & 0x7FFFFFFF


@kernel
def _intern(
    data: U8,
    starts: I64,
    ends: I64,
    slots: I64,
    shift: int,
    arena: U8,
    offsets: I64,
    count: int,
    codes: I64,
    new_rows: I64,
) -> int:
    """A slot holds 31 bits of hash above code + 1. Until a row is looked up, `codes` holds its hash."""
    known, last_slot, lead = count, len(slots) - 1, 4 * _AHEAD
    for row in range(min(len(starts), lead)):
        codes[row] = hash_bytes(data, starts[row], ends[row])
    for row in range(len(starts)):
        if row + lead < len(starts):
            codes[row + lead] = hash_bytes(data, starts[row + lead], ends[row + lead])
            prefetch(slots, codes[row + lead] >> shift)
            prefetch(offsets, slots[codes[row + 2 * _AHEAD] >> shift] & _CODE)
            prefetch(arena, offsets[max((slots[codes[row + _AHEAD] >> shift] & _CODE) - 1, 0)])
        at, length, hashed = starts[row], ends[row] - starts[row], codes[row]
        slot = hashed >> shift
        while True:
            code = (slots[slot] & _CODE) - 1
            if code < 0:
                code = count
                slots[slot] = hashed << 32 | (code + 1)
                offsets[code + 1] = append_bytes(arena, offsets[code], data, at, length)
                new_rows[code - known] = row
                count += 1
                break
            if slots[slot] >> 32 == hashed:
                stored = offsets[code]
                same_length = offsets[code + 1] - stored == length
                if same_length and shared_prefix(arena, stored, data, at, length) == length:
                    break
            slot = (slot + 1) & last_slot
        codes[row] = code
    return count


@kernel
def _rehash(old: I64, slots: I64, shift: int) -> int:
    for i in range(len(old)):
        if old[i]:
            slot = old[i] >> (32 + shift)
            while slots[slot]:
                slot = (slot + 1) & (len(slots) - 1)
            slots[slot] = old[i]
    return 0


def grown(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    """Grow an array to `needed` entries, keeping the first `used`. Spare room takes no memory until
    written.
    """
    if needed <= len(array):
        return array
    larger = np.empty(max(needed, 4 * len(array)), array.dtype)
    larger[:used] = array[:used]
    return larger


class StringTable:
    """Gives each distinct string a code: 0 for the first that it sees, 1 for the next, and so on."""

    def __init__(self) -> None:
        self._count = 0
        self._bits = 1
        self._slots = np.zeros(2, np.int64)
        self._arena = np.empty(0, np.uint8)
        self._offsets = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + int(self._offsets[self._count]) + 8 * self._count

    def add(self, strings: Strings) -> tuple[I64, I64]:
        """Return each row's code, and the rows whose string was not yet in the table."""
        known, most = self._count, self._count + len(strings)
        if 3 * most > 2 * len(self._slots):
            self._bits = (most * 3 // 2).bit_length()
            old, self._slots = self._slots, np.zeros(1 << self._bits, np.int64)
            _rehash(old, self._slots, 31 - self._bits)
        used = int(self._offsets[known])
        self._arena = grown(self._arena, used, used + strings.total_length() + 32)
        self._offsets = grown(self._offsets, known + 1, most + 1)
        codes, new_rows = np.empty(len(strings), np.int64), np.empty(len(strings), np.int64)
        table = self._slots, 31 - self._bits, self._arena, self._offsets
        self._count = _intern(strings.data, strings.starts, strings.ends, *table, known, codes, new_rows)
        return codes, new_rows[: self._count - known]

    def strings(self, kind: type[Strings] | None = None) -> Strings:
        """The distinct strings, by code."""
        return (kind or Bytes).from_offsets(self._arena, self._offsets[: self._count + 1])
