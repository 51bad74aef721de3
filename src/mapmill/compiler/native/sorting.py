"""One stable sort for keys of every type.

A key is a row of fields, and a field is two words. Text has its address and size. Anything else has a number
that is ordered as it is, and a negative word for its kind. Fields of unlike kinds leave the sort unsettled.
"""

from __future__ import annotations

from mapmill.compiler.native.memory import UNSETTLED, allocate
from mapmill.compiler.native.text import compare
from mapmill.kernels.intrinsics import load_bytes, load_word, shift_down, store_word, swap_bytes
from mapmill.kernels.kernel import U8, helper

#: The bytes of what is sorted in a key's place: a rank, taken from its first field, and its address.
_ENTRY = 16
_UNORDERED = -(1 << 62)


@helper
def _order_of(memory: U8, left: int, right: int, key_bytes: int) -> int:
    for field in range(0, key_bytes, 16):
        a, a_kind = load_word(memory, left + field), load_word(memory, left + field + 8)
        b, b_kind = load_word(memory, right + field), load_word(memory, right + field + 8)
        if a_kind > 0 and b_kind > 0 and memory[a] != memory[b]:
            return int(memory[a] - memory[b])
        if a_kind == 1 and b_kind == 1:
            continue
        if a_kind >= 0 and b_kind >= 0:
            if order := compare(memory, a, a_kind, b, b_kind):
                return order
        elif a_kind != b_kind:
            return _UNORDERED
        elif a != b:
            return -1 if a < b else 1
    return 0


@helper
def _write_entries(memory: U8, order: int, keys: int, count: int, stride: int, is_reversed: int) -> int:
    """Each key's rank and address. Where two ranks differ, they are in the order of their keys."""
    first_kind, are_alike = min(load_word(memory, keys + 8), 0), True
    for i in range(count):
        key = keys + i * stride
        rank, kind = load_word(memory, key), load_word(memory, key + 8)
        if kind >= 0:
            rank = shift_down(swap_bytes(load_bytes(memory, rank, kind)), 1)
        are_alike &= min(kind, 0) == first_kind
        store_word(memory, order + _ENTRY * i, ~rank if is_reversed else rank)
        store_word(memory, order + _ENTRY * i + 8, key)
    for i in range(0 if are_alike else count):
        store_word(memory, order + _ENTRY * i, 0)
    return are_alike and first_kind < 0


@helper
def _copy_entry(memory: U8, to: int, entry: int) -> int:
    rank, key = load_word(memory, entry), load_word(memory, entry + 8)
    store_word(memory, to, rank)
    return store_word(memory, to + 8, key)


@helper
def _merge(memory: U8, to: int, left: int, middle: int, end: int, key_bytes: int, sign: int) -> int:
    """With no `key_bytes`, the ranks say all."""
    right = middle
    while left < middle and right < end:
        takes_right = int(load_word(memory, right) < load_word(memory, left))
        if key_bytes and load_word(memory, right) == load_word(memory, left):
            found = _order_of(memory, load_word(memory, left + 8), load_word(memory, right + 8), key_bytes)
            if found == _UNORDERED:
                return UNSETTLED
            takes_right = int(sign * found > 0)
        _copy_entry(memory, to, left + (right - left & -takes_right))  # A branch here would be mispredicted.
        to, left, right = to + _ENTRY, left + _ENTRY - _ENTRY * takes_right, right + _ENTRY * takes_right
    rest = left if left < middle else right
    for offset in range(0, middle - left + end - right, _ENTRY):
        _copy_entry(memory, to + offset, rest + offset)
    return 0


@helper
def sort_keys(memory: U8, keys: int, count: int, key_bytes: int, stride: int, is_reversed: int) -> int:
    """The address of an entry for each key, in sorted order. Keys lie `stride` bytes apart."""
    order, size, sign = allocate(memory, 2 * _ENTRY * count), _ENTRY * count, -1 if is_reversed else 1
    if order < 0:
        return UNSETTLED
    if _write_entries(memory, order, keys, count, stride, is_reversed) and key_bytes == 16:
        key_bytes = 0
    spare, run = order + size, _ENTRY
    while run < size:
        for start in range(0, size, 2 * run):
            middle, end = order + min(start + run, size), order + min(start + 2 * run, size)
            if _merge(memory, spare + start, order + start, middle, end, key_bytes, sign) < 0:
                return UNSETTLED
        order, spare, run = spare, order, 2 * run
    return order
