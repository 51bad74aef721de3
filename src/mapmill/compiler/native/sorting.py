"""One stable sort for keys of every type.

A key is a row of fields, and a field is two words. Text has its address and size. Anything else has a number
that is ordered as it is, and a negative word for its kind. Fields of unlike kinds leave the sort unsettled.
"""

from __future__ import annotations

from mapmill.compiler.native.memory import UNSETTLED, allocate
from mapmill.compiler.native.text import compare
from mapmill.kernels.intrinsics import load_word, store_word
from mapmill.kernels.kernel import U8, helper

_SHORT_RUN = 8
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
def sort_keys(memory: U8, keys: int, count: int, key_bytes: int, stride: int, is_reversed: int) -> int:
    """The address of the keys' addresses, in sorted order. Keys lie `stride` bytes apart."""
    order, size, sign = allocate(memory, 16 * count), 8 * count, -1 if is_reversed else 1
    if order < 0:
        return UNSETTLED
    spare = order + size
    for i in range(count):
        key, place = keys + i * stride, order + 8 * i
        while place > order + 8 * (i - i % _SHORT_RUN):
            found = _order_of(memory, load_word(memory, place - 8), key, key_bytes)
            if found == _UNORDERED:
                return UNSETTLED
            if sign * found <= 0:
                break
            store_word(memory, place, load_word(memory, place - 8))
            place -= 8
        store_word(memory, place, key)
    run = 8 * _SHORT_RUN
    while run < size:
        for start in range(0, size, 2 * run):
            middle, end = order + min(start + run, size), order + min(start + 2 * run, size)
            left, right = order + start, middle
            for to in range(spare + start, spare + end - order, 8):
                takes_right = left == middle
                if left < middle and right < end:
                    found = _order_of(memory, load_word(memory, left), load_word(memory, right), key_bytes)
                    if found == _UNORDERED:
                        return UNSETTLED
                    takes_right = sign * found > 0
                store_word(memory, to, load_word(memory, right if takes_right else left))
                left, right = left + 8 - 8 * takes_right, right + 8 * takes_right
        order, spare, run = spare, order, 2 * run
    return order
