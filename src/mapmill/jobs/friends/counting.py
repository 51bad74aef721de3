"""Kernels that rank, look up and count people, in hash tables small enough for the processor's caches.

People are first turned into integers. Most sort keys fit in 8 bytes, and such a key is used as the
integer itself, which saves hashing and comparing text.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mapmill.columns import Lists, Numbers, Text, concat, distinct, ranks, sort_order
from mapmill.kernels.intrinsics import load_bytes, mix, swap_bytes
from mapmill.kernels.kernel import I64, U8, helper, kernel

_FREE = -1  # A sort key starts with an ASCII character, so no person's number is negative.
_EXCLUDED = -(2**62)  # A count that starts here never becomes positive.


@kernel
def _load_keys(data: U8, starts: I64, ends: I64, numbers: I64) -> int:
    """Read each row's bytes as a big-endian number. Returns 0 if some row has more than 8 bytes."""
    for row in range(len(starts)):
        if ends[row] - starts[row] > 8:
            return 0
        numbers[row] = swap_bytes(load_bytes(data, starts[row], ends[row] - starts[row]))
    return 1


def numbered(*columns: Text) -> list[I64]:
    """A number for each row, which is equal, in any of the columns, exactly where the sort keys are equal.

    Padding a short key with zeros is safe, because no name contains a NUL.
    """
    numbers = [np.empty(len(keys), np.int64) for keys in columns]
    if all(_load_keys(keys.data, keys.starts, keys.ends, out) for keys, out in zip(columns, numbers)):
        return numbers
    return np.split(distinct(concat(columns))[1], np.cumsum(list(map(len, columns[:-1]))))


def _table_for(people: int) -> I64:
    return np.empty(4 * people + 8, np.int64)


@helper
def _clear(slots: I64, people: int) -> int:
    """Empty a table that is large enough for so many people, and return its size less one, as a mask."""
    size = 8
    while size < 2 * people:
        size *= 2
    for slot in range(size):
        slots[slot] = _FREE
    return size - 1


@helper
def _slot_of(slots: I64, mask: int, person: int) -> int:
    slot = mix(person, 0x2D358DCCAA6C78A5) >> 20 & mask
    while (slots[slot] != person) & (slots[slot] != _FREE):
        slot = (slot + 1) & mask
    return slot


@kernel
def _find_distinct(people: I64, slots: I64, slot_codes: I64, codes: I64, first_rows: I64) -> int:
    mask, found = _clear(slots, len(people)), 0
    for row in range(len(people)):
        slot = _slot_of(slots, mask, people[row])
        if slots[slot] == _FREE:
            slots[slot], slot_codes[slot], first_rows[found] = people[row], found, row
            found += 1
        codes[row] = slot_codes[slot]
    return found


def ranked(keys: Text) -> tuple[Text, I64]:
    """The distinct sort keys in order, and each row's rank among them."""
    people, codes, rows = np.empty((3, len(keys)), np.int64)
    if _load_keys(keys.data, keys.starts, keys.ends, people):
        slots = _table_for(len(people))
        rows = rows[: _find_distinct(people, slots, np.empty_like(slots), codes, rows)]
        unique, order = keys.take(rows), people.take(rows).argsort()
    else:
        unique, codes = distinct(keys)
        order = sort_order(unique)
    return unique.take(order).pack(), ranks(order).take(codes)


@kernel
def _find_members(offsets: I64, people: I64, set_offsets: I64, members: I64, slots: I64, found: U8) -> int:
    for user in range(len(offsets) - 1):
        mask = _clear(slots, set_offsets[user + 1] - set_offsets[user])
        for i in range(set_offsets[user], set_offsets[user + 1]):
            slots[_slot_of(slots, mask, members[i])] = members[i]
        for i in range(offsets[user], offsets[user + 1]):
            found[i] = slots[_slot_of(slots, mask, people[i])] != _FREE
    return 0


def are_among(lists: Lists[Numbers], sets: Lists[Numbers]) -> Any:
    """For each item of `lists`, whether the same row of `sets` has it."""
    found, slots = np.empty(len(lists.items), np.uint8), _table_for(sets.lengths().max())
    _find_members(lists.offsets, lists.items.array, sets.offsets, sets.items.array, slots, found)
    return found.view(np.bool_)


@kernel
def _find_most_frequent(
    users: I64,
    offsets: I64,
    people: I64,
    known_offsets: I64,
    known: I64,
    wanted: int,
    slots: I64,
    totals: I64,
    histogram: I64,
    bounds: I64,
    rows: I64,
    counts: I64,
) -> int:
    """`totals` and `histogram` must be all zeros, and are all zeros again afterwards."""
    kept = bounds[0] = 0
    for user in range(len(users)):
        first, last = known_offsets[user], known_offsets[user + 1]
        mask = _clear(slots, offsets[user + 1] - offsets[user] + last - first + 1)
        for i in range(first, last + 1):
            person = known[i] if i < last else users[user]
            slot = _slot_of(slots, mask, person)
            slots[slot], totals[slot] = person, _EXCLUDED
        # Count each candidate. The first time that one is seen, note their row, and their slot in `counts`.
        found = kept
        for i in range(offsets[user], offsets[user + 1]):
            slot = _slot_of(slots, mask, people[i])
            slots[slot], rows[found], counts[found] = people[i], i, slot
            found += totals[slot] == 0
            totals[slot] += 1
        # Find the least count that is still among the `wanted` highest.
        least = 1
        for i in range(kept, found):
            count = counts[i] = totals[counts[i]]
            histogram[count] += 1
            least = max(least, count)
        ahead, highest = histogram[least], least
        while least > 1 and ahead < wanted:
            least -= 1
            ahead += histogram[least]
        # Keep only the candidates who reach it.
        for i in range(bounds[user], found):
            count = counts[kept] = counts[i]
            rows[kept] = rows[i]
            kept += count >= least
        bounds[user + 1] = kept
        for slot in range(mask + 1):
            totals[slot] = 0
        for count in range(highest + 1):
            histogram[count] = 0
    return kept


def most_frequent(
    users: I64, candidates: Lists[Numbers], known: Lists[Numbers], wanted: int
) -> tuple[Lists[Numbers], I64]:
    """For each user, the `wanted` most frequent candidates, and all who tie with the last of them.

    The user and the people in their `known` list are left out. Returns the chosen people as rows of
    `candidates.items`, in no particular order, and how often each occurs.
    """
    slots = _table_for((candidates.lengths() + known.lengths()).max() + 1)
    totals, histogram = np.zeros((2, len(slots)), np.int64)
    bounds, (rows, counts) = (
        np.empty(len(users) + 1, np.int64),
        np.empty((2, len(candidates.items)), np.int64),
    )
    lists = candidates.offsets, candidates.items.array, known.offsets, known.items.array
    kept = _find_most_frequent(users, *lists, wanted, slots, totals, histogram, bounds, rows, counts)
    return Lists(bounds, Numbers(rows[:kept])), counts[:kept]
