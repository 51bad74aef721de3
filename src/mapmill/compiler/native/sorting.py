"""One stable sort for keys of every type.

A key is a row of fields, and a field is two words. Text has its address and size. Anything else has a number
that is ordered as it is, and a negative word for its kind. Fields of unlike kinds leave the sort unsettled.

Keys are sorted by one number each, their rank, which comes from the first field. Those that tie get new ranks
from their next bytes or their next field, and are sorted again.
"""

from __future__ import annotations

from mapmill.compiler.native.memory import TOP, UNSETTLED, allocate
from mapmill.kernels.intrinsics import (
    leading_zeros,
    load_bytes,
    load_word,
    shared_prefix,
    shift_down,
    store_word,
    swap_bytes,
)
from mapmill.kernels.kernel import U8, helper, rare_helper

#: The bytes of what is sorted in a key's place: its rank and its address.
_ENTRY = 16
_SIGN = -(2**63)
_FEW, _MOST_DIGIT_BITS = 20, 11
#: A text's rank has this many of its bytes, and then how many there are, or one more if it goes on.
_RANKED_BYTES = 7
#: Each level of ties takes room on the stack.
_DEEPEST = 200


@helper
def _put_entry(memory: U8, to: int, rank: int, key: int) -> int:
    store_word(memory, to, rank)
    return store_word(memory, to + 8, key)


@helper
def _insertion_sort(memory: U8, first: int, end: int) -> int:
    for entry in range(first + _ENTRY, end, _ENTRY):
        rank, key, at = load_word(memory, entry), load_word(memory, entry + 8), entry
        while at > first and load_word(memory, at - _ENTRY) > rank:
            _put_entry(memory, at, load_word(memory, at - _ENTRY), load_word(memory, at - 8))
            at -= _ENTRY
        _put_entry(memory, at, rank, key)
    return 0


@rare_helper
def _sort_by_rank(memory: U8, first: int, end: int, spare: int) -> int:
    """A radix sort from the highest bit in which any ranks differ. `spare` has room for the entries."""
    if end - first <= _FEW * _ENTRY:
        return _insertion_sort(memory, first, end)
    differing = 0
    for entry in range(first, end, _ENTRY):
        differing |= load_word(memory, entry) ^ load_word(memory, first)
    if not differing:
        return 0
    bits = min(63 - leading_zeros((end - first) // _ENTRY), _MOST_DIGIT_BITS)
    shift, mask = max(64 - leading_zeros(differing) - bits, 0), (1 << bits) - 1
    places = allocate(memory, 8 << bits)
    if places < 0:
        return UNSETTLED
    for digit in range(mask + 1):
        store_word(memory, places + 8 * digit, 0)
    for entry in range(first, end, _ENTRY):
        place = places + 8 * (shift_down(load_word(memory, entry) ^ _SIGN, shift) & mask)
        store_word(memory, place, load_word(memory, place) + _ENTRY)
    to = first
    for place in range(places, places + 8 * (mask + 1), 8):
        size = load_word(memory, place)
        store_word(memory, place, to)
        to += size
    for offset in range(0, end - first, 8):
        store_word(memory, spare + offset, load_word(memory, first + offset))
    for entry in range(spare, spare + end - first, _ENTRY):
        rank = load_word(memory, entry)
        place = places + 8 * (shift_down(rank ^ _SIGN, shift) & mask)
        to = load_word(memory, place)
        _put_entry(memory, to, rank, load_word(memory, entry + 8))
        store_word(memory, place, to + _ENTRY)
    start = first
    for digit in range(mask + 1 if shift else 0):
        stop = load_word(memory, places + 8 * digit)
        if stop - start > _FEW * _ENTRY and _sort_by_rank(memory, start, stop, spare) < 0:
            return UNSETTLED
        start = stop
    store_word(memory, TOP, places)
    return _insertion_sort(memory, first, end) if shift else 0  # Only the short stretches are still unsorted.


@helper
def _rank_by_field(memory: U8, first: int, end: int, field: int, done: int, flip: int) -> int:
    """Rank by the text's bytes from `done` on, or by the number. Returns whether the kinds are alike."""
    first_kind, are_alike = min(load_word(memory, load_word(memory, first + 8) + field + 8), 0), True
    for entry in range(first, end, _ENTRY):
        at = load_word(memory, entry + 8) + field
        rank, kind = load_word(memory, at), load_word(memory, at + 8)
        if kind >= 0:
            leading = swap_bytes(load_bytes(memory, rank + done, min(kind - done, _RANKED_BYTES)))
            rank = (leading | min(kind - done, _RANKED_BYTES + 1)) ^ _SIGN
        are_alike &= min(kind, 0) == first_kind
        store_word(memory, entry, rank ^ flip)
    return are_alike


@rare_helper
def _sort_from(
    memory: U8, first: int, end: int, spare: int, field: int, done: int, key_bytes: int, flip: int, depth: int
) -> int:
    """Sort entries whose keys agree before this field, and in `done` bytes of it."""
    if depth > _DEEPEST or not _rank_by_field(memory, first, end, field, done, flip):
        return UNSETTLED
    if _sort_by_rank(memory, first, end, spare) < 0:
        return UNSETTLED
    is_text = load_word(memory, load_word(memory, first + 8) + field + 8) >= 0
    while first < end and (is_text or field + 16 < key_bytes):
        rank, stop = load_word(memory, first), first + _ENTRY
        while stop < end and load_word(memory, stop) == rank:
            stop += _ENTRY
        goes_on = is_text and (rank ^ flip) & 255 > _RANKED_BYTES
        next_field, next_done = field if goes_on else field + 16, done + _RANKED_BYTES if goes_on else 0
        if stop - first > _ENTRY and next_field < key_bytes:
            next_done += _shared_bytes(memory, first, stop, field, next_done) if goes_on else 0
            if _sort_from(memory, first, stop, spare, next_field, next_done, key_bytes, flip, depth + 1) < 0:
                return UNSETTLED
        first = stop
    return 0


@helper
def _shared_bytes(memory: U8, first: int, end: int, field: int, done: int) -> int:
    """How many bytes from `done` on are the same in all of these texts."""
    key = load_word(memory, first + 8) + field
    model, shared = load_word(memory, key) + done, load_word(memory, key + 8) - done
    for entry in range(first + _ENTRY, end, _ENTRY):
        key = load_word(memory, entry + 8) + field
        limit = min(shared, load_word(memory, key + 8) - done)
        if not (shared := shared_prefix(memory, model, memory, load_word(memory, key) + done, limit)):
            break
    return shared


@helper
def sort_keys(memory: U8, keys: int, count: int, key_bytes: int, stride: int, is_reversed: int) -> int:
    """The address of an entry for each key, in sorted order. Keys lie `stride` bytes apart."""
    order, size = allocate(memory, 2 * _ENTRY * count), _ENTRY * count
    if order < 0:
        return UNSETTLED
    for i in range(count):
        _put_entry(memory, order + _ENTRY * i, 0, keys + i * stride)
    flip = -1 if is_reversed else 0
    if count > 1 and _sort_from(memory, order, order + size, order + size, 0, 0, key_bytes, flip, 0) < 0:
        return UNSETTLED
    return order
