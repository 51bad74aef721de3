"""The column for rows of several kinds, such as a few odd rows among many that are alike."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from mapmill.columns.base import Column, narrowed, row_numbers
from mapmill.kernels.kernel import I64


def _positions_in_order(tags: I64, variants: int) -> I64:
    """Each row's place among the rows with its tag."""
    positions = np.empty(len(tags), np.int64)
    for tag in range(variants):
        rows = np.flatnonzero(tags == tag)
        positions[rows] = np.arange(len(rows))
    return positions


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
        """From variants that hold their rows in order. Empty variants are left out."""
        used = [variant for variant in variants if len(variant)] or [variants[0]]
        if len(used) == 1:
            return used[0]
        if len(used) < len(variants):
            tags = (np.cumsum([len(variant) > 0 for variant in variants]) - 1).take(tags)
        mixed = cls.__new__(cls)
        mixed.tags, mixed.variants = tags.astype(np.int64, copy=False), used
        return mixed

    @functools.cached_property
    def positions(self) -> I64:
        return _positions_in_order(self.tags, len(self.variants))

    def _rows_by_variant(self) -> Iterator[tuple[Column, I64]]:
        return ((variant, np.flatnonzero(self.tags == tag)) for tag, variant in enumerate(self.variants))

    def __len__(self) -> int:
        return len(self.tags)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of, (narrowed(self.tags), self.variants)

    @property
    def kind(self) -> object:
        return {Mixed: [variant.kind for variant in self.variants]}

    def take(self, rows: I64) -> Any:
        tags, positions = self.tags.take(row_numbers(rows)), self.positions.take(rows)
        wanted = (positions.take(np.flatnonzero(tags == tag)) for tag in range(len(self.variants)))
        return self.of(tags, [variant.take(own) for variant, own in zip(self.variants, wanted)])

    def slice(self, start: int, stop: int) -> Any:
        tags, variants = self.tags[start:stop], []
        for tag, variant in enumerate(self.variants):
            count = int(np.count_nonzero(is_its := tags == tag))
            first = int(self.positions[start + is_its.argmax()]) if count else 0
            variants.append(variant.slice(first, first + count))
        return self.of(tags, variants)

    def pack(self) -> Any:
        return self.of(self.tags.copy(), [variant.pack() for variant in self.variants])

    def value_at(self, row: int) -> Any:
        return self.variants[self.tags[row]].value_at(int(self.positions[row]))

    def to_list(self) -> list[Any]:
        values: list[Any] = self.per_row(lambda each: np.fromiter(each.to_list(), object), object).tolist()
        return values

    def per_row(self, compute: Callable[[Column], Any], dtype: Any = np.int64) -> Any:
        """An array in the order of the rows, from a function that gives an array for a variant."""
        result = np.empty(len(self), dtype)
        for variant, rows in self._rows_by_variant():
            result[rows] = compute(variant)
        return result

    def arranged(self, joined: Column) -> Any:
        """A column that has a row for each row of each variant in turn, in the order of this one's rows."""
        firsts = np.cumsum([0, *map(len, self.variants)])
        return joined.take(firsts.take(self.tags) + self.positions)

    def sizes(self) -> I64:
        sizes: I64 = self.per_row(lambda variant: variant.sizes()) + 16
        return sizes

    def bytes_before(self, rows: I64) -> I64:
        before = (each.bytes_before(np.searchsorted(own, rows)) for each, own in self._rows_by_variant())
        return sum(before, 16 * rows)

    @property
    def nbytes(self) -> int:
        return sum(variant.nbytes for variant in self.variants) + 16 * len(self)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Any:
        variants = [alike[0].concat(alike) for alike in zip(*(part.variants for part in parts))]
        return cls.of(np.concatenate([part.tags for part in parts]), variants)


def variants_of(values: Column) -> list[Column]:
    return values.variants if isinstance(values, Mixed) else [values]
