"""The column for rows of several kinds, such as a few odd rows among many that are alike."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from mapmill.columns.base import Column, narrowed, own, row_numbers
from mapmill.kernels.intrinsics import prefetch
from mapmill.kernels.kernel import I64, kernel


@kernel
def _number_rows(tags: I64, counts: I64, positions: I64) -> int:
    """Give each row its place among the rows with its tag. `counts` arrives zeroed."""
    for row in range(len(tags)):
        positions[row] = counts[tags[row]]
        counts[tags[row]] = positions[row] + 1
    return 0


@kernel
def _take_rows(tags: I64, positions: I64, rows: I64, taken: I64, bounds: I64, wanted: I64) -> int:
    """Fill `taken` with the rows' tags, and `wanted` with their positions, one tag after another.

    `bounds` arrives zeroed, with one entry to spare, and is left with each tag's bounds in `wanted`.
    """
    for i in range(len(rows)):
        prefetch(tags, rows[min(i + 48, len(rows) - 1)])
        if not 0 <= rows[i] < len(tags):
            return 0
        taken[i] = tags[rows[i]]
        bounds[taken[i] + 2] += 1
    for tag in range(2, len(bounds)):
        bounds[tag] += bounds[tag - 1]
    for i in range(len(rows)):
        prefetch(positions, rows[min(i + 48, len(rows) - 1)])
        at = bounds[taken[i] + 1]
        wanted[at], bounds[taken[i] + 1] = positions[rows[i]], at + 1
    return 1


@kernel
def _count_tags_before(tags: I64, rows: I64, counts: I64, out: I64) -> int:
    """For each tag, and then each of the ascending `rows`: how many rows before it have that tag."""
    done = 0
    for i in range(len(rows)):
        while done < min(rows[i], len(tags)):
            counts[tags[done]] += 1
            done += 1
        for tag in range(len(counts)):
            out[tag * len(rows) + i] = counts[tag]
    return 0


class Mixed(Column):
    """Row i is variants[tags[i]][positions[i]], as in Arrow's dense union.

    Each variant holds exactly the rows that bear its tag, in their order. The constructor rearranges the
    variants if they do not. An operation whose rows all come from one variant returns a column of that kind.
    """

    def __init__(self, tags: I64, positions: I64, variants: Sequence[Column]) -> None:
        if len(tags) != len(positions) or (len(tags) and not 0 <= tags.min() <= tags.max() < len(variants)):
            raise ValueError("Mixed needs a position and the number of a variant for each row")
        self.tags = np.ascontiguousarray(tags, np.int64)
        self.variants = list(variants)
        if sum(map(len, variants)) != len(tags) or (positions != self.positions).any():
            self.variants = [variant.take(positions[tags == tag]) for tag, variant in enumerate(variants)]

    @classmethod
    def of(cls, tags: I64, variants: Sequence[Column]) -> Any:
        """From variants that hold their rows in order. Empty ones go, and Mixed ones are taken apart."""
        if any(isinstance(variant, Mixed) for variant in variants):
            flat_tags, flat = np.empty(len(tags), np.int64), list[Column]()
            for tag, variant in enumerate(variants):
                flat_tags[tags == tag] = len(flat) + (variant.tags if isinstance(variant, Mixed) else 0)
                flat += variants_of(variant)
            tags, variants = flat_tags, flat
        used = [variant for variant in variants if len(variant)] or [variants[0]]
        if len(used) == 1:
            return used[0]
        if len(used) < len(variants):
            tags = (np.cumsum([len(variant) > 0 for variant in variants]) - 1).take(tags)
        mixed = cls.__new__(cls)
        mixed.tags, mixed.variants = np.ascontiguousarray(tags, np.int64), used
        return mixed

    @functools.cached_property
    def positions(self) -> I64:
        positions = np.empty(len(self), np.int64)
        _number_rows(self.tags, np.zeros(len(self.variants), np.int64), positions)
        return positions

    def __len__(self) -> int:
        return len(self.tags)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (narrowed(self.tags), self.variants)

    @property
    def kind(self) -> object:
        return {Mixed: [variant.kind for variant in self.variants]}

    def take(self, rows: I64) -> Any:
        rows, bounds = row_numbers(rows), np.zeros(len(self.variants) + 2, np.int64)
        tags, wanted = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
        if not _take_rows(self.tags, self.positions, rows, tags, bounds, wanted):
            return self.take(np.arange(len(self)).take(rows))  # NumPy counts from the end, or raises.
        each = zip(self.variants, pairwise(bounds.tolist()))
        return self.of(tags, [variant.take(wanted[start:stop]) for variant, (start, stop) in each])

    def slice(self, start: int, stop: int) -> Any:
        tags, variants = self.tags[start:stop], []
        for tag, variant in enumerate(self.variants):
            count = int(np.count_nonzero(is_its := tags == tag))
            if start == 0 or stop == len(self) or not count:  # This saves working out the positions.
                first = len(variant) - count if start else 0
            else:
                first = int(self.positions[start + is_its.argmax()])
            variants.append(variant.slice(first, first + count))
        return self.of(tags, variants)

    def pack(self) -> Any:
        return self.of(own(self.tags), [variant.pack() for variant in self.variants])

    def value_at(self, row: int) -> Any:
        return self.variants[self.tags[row]].value_at(int(self.positions[row]))

    def to_list(self) -> list[Any]:
        values: list[Any] = self.per_row(lambda each: np.fromiter(each.to_list(), object), object).tolist()
        return values

    def per_row(self, compute: Callable[[Any], Any], dtype: Any = np.int64) -> Any:
        """An array in the order of the rows, from a function that gives an array for a variant."""
        result = np.empty(len(self), dtype)
        for tag, variant in enumerate(self.variants):
            result[np.flatnonzero(self.tags == tag)] = compute(variant)
        return result

    def arranged(self, joined: Column) -> Any:
        """A column that has a row for each row of each variant in turn, in the order of this one's rows."""
        firsts = np.cumsum([0, *map(len, self.variants)])
        return joined.take(firsts.take(self.tags) + self.positions)

    def sizes(self) -> I64:
        sizes: I64 = self.per_row(lambda variant: variant.sizes()) + 16
        return sizes

    def counts_before(self, rows: I64) -> I64:
        """For each variant, and each of these ascending rows: how many of its rows come before that one."""
        counts = np.empty((len(self.variants), len(rows)), np.int64)
        _count_tags_before(self.tags, rows, np.zeros(len(self.variants), np.int64), counts.ravel())
        return counts

    def bytes_before(self, rows: I64) -> I64:
        each = zip(self.variants, self.counts_before(rows))
        return sum((variant.bytes_before(its) for variant, its in each), 16 * rows)

    @property
    def nbytes(self) -> int:
        return sum(variant.nbytes for variant in self.variants) + 16 * len(self)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Any:
        variants = [alike[0].concat(alike) for alike in zip(*(part.variants for part in parts))]
        return cls.of(np.concatenate([part.tags for part in parts]), variants)


def variants_of(values: Column) -> list[Column]:
    return values.variants if isinstance(values, Mixed) else [values]
