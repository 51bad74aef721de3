"""Cut the sorted order into ranges.

Ranges let several cores reduce one partition, and they give each part its keys under a total order.
"""

from __future__ import annotations

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from mapmill.columns import Column, distinct, hash_strings
from mapmill.shuffle.merge import Span
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.runs import INDEXED_KEY_BYTES, Position, Run

#: The (scrambled hash, encoded key) entries with the lowest hashes, lowest first. These are the same keys
#: however the input was split, so the parts do not depend on the workers or on memory.
KeySample = list[tuple[int, bytes]]


def sample_size(reducers: int) -> int:
    return min(100 * reducers, 100_000)


def sample_keys(keys: Column, ordering: Ordering, size: int) -> KeySample:
    encoded = ordering.encode(distinct(ordering.group_keys(keys))[0])
    hashes = hash_strings(encoded).astype(np.uint64)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        hashes = (hashes ^ (hashes >> np.uint64(31))) * np.uint64(multiplier)
    kept = min(size, len(hashes)) - 1
    rows = np.flatnonzero(hashes <= np.partition(hashes, kept)[kept])
    return [
        (hashed, key[:INDEXED_KEY_BYTES]) for hashed, key in zip(hashes[rows].tolist(), encoded.take(rows))
    ]


def merge_samples(samples: Iterable[KeySample], size: int) -> KeySample:
    return heapq.nsmallest(size, {entry for sample in samples for entry in sample})


def partition_spans(reducers: int, sample: KeySample | None) -> list[Span]:
    """The range of each part: its own partition or, given a sample, an equal share of the distinct keys."""
    if sample is None:
        return list(pairwise((partition, b"") for partition in range(reducers + 1)))
    keys = sorted(key for _, key in sample) or [b""]
    cuts = [(0, keys[len(keys) * part // reducers]) for part in range(1, reducers)]
    return list(pairwise([(0, b""), *cuts, (1, b"")]))


class RangeCutter:
    """Cuts a range into pieces of about `size` bytes. It reads only the runs' indexes, never their data."""

    def __init__(self, runs: Sequence[Run], size: int) -> None:
        self._cuts: list[Position] = []
        passed = 0
        for first, block_size in heapq.merge(*(((b.first, b.size) for b in run) for run in runs)):
            if passed >= size and self._cuts[-1:] != [first]:
                self._cuts.append(first)
                passed = 0
            passed += block_size

    def cut(self, span: Span) -> Iterator[Span]:
        low, high = span
        return pairwise(
            [low, *self._cuts[bisect_right(self._cuts, low) : bisect_left(self._cuts, high)], high]
        )
