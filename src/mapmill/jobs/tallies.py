"""Kernels over each user's list of people, given as places among a batch's names."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapmill.columns import Lists, Numbers
from mapmill.columns.kernel import I64, U8, kernel


@kernel
def _find_members(offsets: I64, places: I64, set_offsets: I64, members: I64, owners: I64, found: U8) -> int:
    for user in range(len(offsets) - 1):
        for i in range(set_offsets[user], set_offsets[user + 1]):
            owners[members[i]] = user
        for i in range(offsets[user], offsets[user + 1]):
            found[i] = owners[places[i]] == user
    return 0


@kernel
def _tally(offsets: I64, places: I64, totals: I64, bounds: I64, kept: I64, counts: I64) -> int:
    found = bounds[0] = 0
    for user in range(len(offsets) - 1):
        for i in range(offsets[user], offsets[user + 1]):
            place = kept[found] = places[i]
            found += totals[place] == 0
            totals[place] += 1
        for i in range(bounds[user], found):
            counts[i], totals[kept[i]] = totals[kept[i]], 0
        bounds[user + 1] = found
    return found


def are_among(lists: Lists[Numbers], sets: Lists[Numbers], names: int) -> Any:
    """For each item of `lists`, whether the same row of `sets` has it."""
    found = np.empty(len(lists.items), np.uint8)
    _find_members(lists.offsets, lists.items.array, sets.offsets, sets.items.array, np.full(names, -1), found)
    return found.view(np.bool_)


def tally(lists: Lists[Numbers], names: int) -> tuple[Lists[Numbers], I64]:
    """Each row's distinct items, and how often each is there."""
    bounds, (kept, counts) = np.empty(len(lists) + 1, np.int64), np.empty((2, len(lists.items)), np.int64)
    found = _tally(lists.offsets, lists.items.array, np.zeros(names, np.int64), bounds, kept, counts)
    return Lists(bounds, Numbers(kept[:found])), counts[:found]
