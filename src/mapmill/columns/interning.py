"""A hash table that numbers distinct strings in order of first appearance."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapmill.columns.intrinsics import append_bytes, load_bytes, mix, prefetch, shared_prefix
from mapmill.columns.kernel import I64, U8, kernel
from mapmill.columns.strings import Bytes, Strings

_SEED, _MULTIPLIER = 0x2D358DCCAA6C78A5, 0x4B33A62ED433D4A3
_SHORT = 15  # A string up to this long is its own fingerprint, so it is never compared again.
_STRIDE = 128  # Rows hashed, and their slots prefetched, before any is looked up.
_CODE = (1 << 32) - 1


@kernel
def _intern(
    data: U8,
    starts: I64,
    ends: I64,
    slots: I64,
    shift: int,
    prints: I64,
    arena: U8,
    offsets: I64,
    count: int,
    pending: I64,
    codes: I64,
    new_rows: I64,
) -> int:
    """A slot is 31 bits of hash above code + 1. `prints` has two words of fingerprint per code."""
    known, last_slot, base = count, len(slots) - 1, 0
    while base < len(starts):
        stride = min(_STRIDE, len(starts) - base)
        for i in range(stride):
            at, length = starts[base + i], ends[base + i] - starts[base + i]
            head = load_bytes(data, at, length)
            tail = load_bytes(data, at + 8, min(length - 8, 7)) | min(length, _SHORT + 1) << 56
            if length > _SHORT:
                done = 8
                while done < length:
                    tail = mix(tail ^ load_bytes(data, at + done, length - done) ^ _SEED, _MULTIPLIER)
                    done += 8
                tail |= 1 << 62
            hashed = mix(mix(head ^ _SEED, _MULTIPLIER) ^ tail, _MULTIPLIER) & 0x7FFFFFFF
            prefetch(slots, hashed >> shift)
            pending[3 * i], pending[3 * i + 1], pending[3 * i + 2] = head, tail, hashed
        for i in range(stride):
            row = base + i
            head, tail, hashed = pending[3 * i], pending[3 * i + 1], pending[3 * i + 2]
            at, length, slot = starts[row], ends[row] - starts[row], hashed >> shift
            while True:
                code = (slots[slot] & _CODE) - 1
                if code < 0:
                    code = count
                    slots[slot] = hashed << 32 | (code + 1)
                    prints[2 * code], prints[2 * code + 1] = head, tail
                    offsets[code + 1] = append_bytes(arena, offsets[code], data, at, length)
                    new_rows[code - known] = row
                    count += 1
                    break
                if slots[slot] >> 32 == hashed and prints[2 * code] == head and prints[2 * code + 1] == tail:
                    if length <= _SHORT:
                        break
                    stored = offsets[code]
                    same_length = offsets[code + 1] - stored == length
                    if same_length and shared_prefix(arena, stored, data, at, length) == length:
                        break
                slot = (slot + 1) & last_slot
            codes[row] = code
        base += stride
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
    """An array with room for `needed` entries and the same first `used`."""
    if needed <= len(array):
        return array
    larger = np.empty(max(needed, 2 * len(array)), array.dtype)
    larger[:used] = array[:used]
    return larger


class StringTable:
    def __init__(self) -> None:
        self._count = 0
        self._bits = 1
        self._slots = np.zeros(2, np.int64)
        self._prints = np.empty(0, np.int64)
        self._arena = np.empty(0, np.uint8)
        self._offsets = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return self._count

    @property
    def nbytes(self) -> int:
        return self._slots.nbytes + int(self._offsets[self._count]) + 24 * self._count

    def add(self, strings: Strings) -> tuple[I64, I64]:
        """Each row's code, and the rows that brought a new string."""
        known, most = self._count, self._count + len(strings)
        if 3 * most > 2 * len(self._slots):
            self._bits = (most * 3 // 2).bit_length()
            old, self._slots = self._slots, np.zeros(1 << self._bits, np.int64)
            _rehash(old, self._slots, 31 - self._bits)
        used = int(self._offsets[known])
        self._arena = grown(self._arena, used, used + strings.total_length() + 32)
        self._prints = grown(self._prints, 2 * known, 2 * most)
        self._offsets = grown(self._offsets, known + 1, most + 1)
        codes, new_rows = np.empty(len(strings), np.int64), np.empty(len(strings), np.int64)
        pending = np.empty(3 * min(_STRIDE, len(strings)), np.int64)
        table = self._slots, 31 - self._bits, self._prints, self._arena, self._offsets
        self._count = _intern(
            strings.data, strings.starts, strings.ends, *table, known, pending, codes, new_rows
        )
        return codes, new_rows[: self._count - known]

    def strings(self, kind: type[Strings] | None = None) -> Strings:
        """The distinct strings, by code."""
        return (kind or Bytes).from_offsets(self._arena, self._offsets[: self._count + 1])
