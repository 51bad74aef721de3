"""A stable sort of strings by their bytes.

Each string becomes one integer: its next few bytes, how many of them exist, and its position.
NumPy sorts those; each group that still ties is then sorted the same way on the following bytes.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mapmill.columns.base import offsets_of, repeated
from mapmill.columns.strings import Strings
from mapmill.kernels.intrinsics import load_bytes, prefetch, shared_prefix, swap_bytes
from mapmill.kernels.kernel import I64, U8, helper, kernel

# In `marks`, a group's first position holds the depth at which it ties, or _SETTLED.
_SAME_GROUP, _SETTLED = -1, -2
_SIGN = -(2**63)
_SMALL, _STACK = 16, 128


@helper
def _layout(count: int) -> tuple[int, int]:
    """How many bits the row number takes for `count` rows, and how many bytes of string fit above it."""
    bits = 3
    while count > 1 << bits:
        bits += 8
    return bits, (59 - bits) >> 3


@helper
def _sort_word(data: U8, at: int, end: int, bits: int, width: int) -> int:
    prefix = swap_bytes(load_bytes(data, at, min(end - at, width)))
    return (prefix ^ _SIGN) | min(end - at, width + 1) << bits


@helper
def _mark_groups(words: I64, low: int, high: int, bits: int, width: int, depth: int, marks: I64) -> int:
    previous = ~(words[low] >> bits)
    for i in range(low, high):
        prefix = words[i] >> bits
        mark = depth + width if (prefix & 15) > width else _SETTLED
        marks[i] = _SAME_GROUP if prefix == previous else mark
        previous = prefix
    return 0


@helper
def _quicksort(words: I64, low: int, high: int, stack: I64) -> int:
    """Sort distinct integers. The partitioning has no branch that the processor could mispredict."""
    top, random = 0, low
    while True:
        while high - low > _SMALL:
            random = (random * 1103515245 + 12345) & 0x7FFFFFFF
            third = (high - low) * 21 >> 6
            pick = low + (random * third >> 31)
            a, b, c = words[pick], words[pick + third], words[pick + 2 * third]
            pivot, middle = max(min(a, b), min(max(a, b), c)), low
            for i in range(low, high):
                word = words[i]
                words[i] = words[middle]
                words[middle] = word
                middle += word < pivot
            if middle - low < high - middle:
                stack[top], stack[top + 1], high = middle, high, middle
            else:
                stack[top], stack[top + 1], low = low, middle, middle
            top += 2
        for i in range(low + 1, high):
            word, j = words[i], i
            while j > low and words[j - 1] > word:
                words[j] = words[j - 1]
                j -= 1
            words[j] = word
        if not top:
            return 0
        top -= 2
        low, high = stack[top], stack[top + 1]


@kernel
def _first_words(data: U8, starts: I64, ends: I64, words: I64) -> int:
    """Fill `words` from the first byte that is not the same in every string, and return its depth."""
    depth: int = ends[0] - starts[0]
    for row in range(len(starts)):
        if not depth:
            break
        depth = shared_prefix(data, starts[0], data, starts[row], min(depth, ends[row] - starts[row]))
    bits, width = _layout(len(starts))
    for row in range(len(starts)):
        words[row] = _sort_word(data, starts[row] + depth, ends[row], bits, width) | row
    return depth


@kernel
def _first_ties(words: I64, depth: int, order: I64, marks: I64) -> int:
    """From sorted first words, fill `order` and mark the groups that tie."""
    bits, width = _layout(len(order))
    for i in range(len(order)):
        order[i] = words[i] & ((1 << bits) - 1)
    return _mark_groups(words, 0, len(order), bits, width, depth, marks)


@kernel
def _break_ties(
    data: U8, starts: I64, ends: I64, sources: I64, words: I64, order: I64, marks: I64, stack: I64
) -> int:
    """Sort each marked group of `order`. Leave the bounds of equal strings in `words`, and count them."""
    total = len(starts)
    low = groups = fetched = 0
    while low < total:
        high = low + 1
        while high < total and marks[high] == _SAME_GROUP:
            high += 1
        if high - low == 1:
            words[groups], groups, low = low, groups + 1, high
            continue
        # Tied rows are still in input order. If the first and the last come from one sorted source, then
        # all of them do, and they are already sorted.
        if len(sources) and sources[order[low]] == sources[order[high - 1]]:
            for i in range(low, high):
                words[groups + i - low] = i
            groups += high - low
            low, fetched = high, max(fetched, high)
            continue
        fetched = max(fetched, low)
        while fetched < min(high + 8, total):
            prefetch(starts, order[min(fetched + 16, total - 1)])
            prefetch(data, starts[order[fetched]])
            fetched += 1
        depth = marks[low]
        if depth == _SETTLED:
            words[groups] = low
            groups += 1
            low = high
            continue
        # Encoded keys have many bytes in common, and each few would otherwise cost a round of sorting.
        first = starts[order[low]] + depth
        shared = ends[order[low]] - first
        for i in range(low + 1, high):
            at = starts[order[i]] + depth
            if not (shared := shared_prefix(data, first, data, at, min(shared, ends[order[i]] - at))):
                break
        depth += shared
        bits, width = _layout(high - low)
        for i in range(low, high):
            row = marks[i] = order[i]
            words[i] = _sort_word(data, starts[row] + depth, ends[row], bits, width) | (i - low)
        _quicksort(words, low, high, stack)
        for i in range(low, high):
            order[i] = marks[low + (words[i] & ((1 << bits) - 1))]
        _mark_groups(words, low, high, bits, width, depth, marks)
    words[groups] = total
    return groups


def sort_strings(strings: Strings, sorted_lengths: Sequence[int] = ()) -> tuple[I64, I64]:
    """The rows in sorted order, and the bounds in that order of each group of equal strings.

    If the rows consist of stretches that are each sorted and distinct, pass their lengths as
    `sorted_lengths` to save work.
    """
    count = len(strings)
    if not count:
        return np.empty(0, np.int64), np.zeros(1, np.int64)
    spans = strings.data, strings.starts, strings.ends
    words, order = np.empty(count + 1, np.int64), np.empty(count, np.int64)
    depth = _first_words(*spans, words)
    words[:count].sort()
    sources = repeated(np.arange(len(sorted_lengths)), offsets_of(np.array(sorted_lengths, np.int64)))
    marks = np.empty(count, np.int64)
    _first_ties(words, depth, order, marks)
    groups = _break_ties(*spans, sources, words, order, marks, np.empty(_STACK, np.int64))
    return order, words[: groups + 1]


def sort_each_stretch(strings: Strings, bounds: I64) -> I64:
    """The rows in the order that sorts the strings between each two bounds among themselves."""
    count = len(strings)
    words, order, marks = np.empty(count + 1, np.int64), np.arange(count), np.full(count + 1, _SAME_GROUP)
    marks[bounds] = 0
    spans = strings.data, strings.starts, strings.ends
    _break_ties(*spans, np.empty(0, np.int64), words, order, marks, np.empty(_STACK, np.int64))
    return order
