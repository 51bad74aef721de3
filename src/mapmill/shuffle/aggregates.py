"""The built-in aggregates: reducers such as Sum and Max that start their work on the map side.

Each aggregate's `reduce` defines its result, and `reduce_batch` computes the same result faster for common
columns. The map side combines values only when grouping cannot change the result. Float addition is not
associative, so floats are added once, in input order, on the reduce side.
"""

from __future__ import annotations

import heapq
import operator
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np

from mapmill.columns import (
    Column,
    Dates,
    Datetimes,
    Lists,
    Nulls,
    Numbers,
    Objects,
    Strings,
    Text,
    Timedeltas,
    Tuples,
    join_lists,
)
from mapmill.columns.arrays import UnwritableError
from mapmill.columns.ops.formatting import field_bytes
from mapmill.columns.ops.grouping import ADD, GREATEST, LEAST
from mapmill.model.errors import BadRecordError, UsageError, brief
from mapmill.model.stages import Reducer
from mapmill.model.step import check_whole_number
from mapmill.shuffle.folding import add_floats, contending_floats, fold_integers
from mapmill.shuffle.ordering import VALUE_ORDER, Ordering, sort_within


class Aggregate(Reducer):
    """A reducer whose work can start on the map side.

    `create` turns each mapped value into a state, such as (total, count) for a mean. The map side may
    shrink a key's states by `folds` or `merge`, and `reduce` receives whatever states remain. The result is
    the same however the states were grouped on the way.
    """

    independent_keys = True
    #: The operation that folds integer states into one. Tuple states have an operation for each field.
    folds: tuple[int, ...] = ()
    #: Whether it may be the combiner of any reducer. That needs states that look like the mapper's values.
    combines_for_others = False

    def create(self, values: Column) -> Column:
        """Turn the mapper's values into states."""
        return values

    def merge(self, groups: Lists[Any]) -> Lists[Any]:
        """Return fewer states that give the same result. This is used for states that cannot be folded."""
        return groups


class Folds(Aggregate):
    """The map side's part of a job's own reducer, which is known to do no more with its values than this."""

    def __init__(self, folds: tuple[int, ...]) -> None:
        self.folds = folds


def _add_up(values: Iterator[Any]) -> Any:
    """Like sum(), but integers are added separately, because the map side may already have added some."""
    whole = 0

    def others() -> Iterator[Any]:
        nonlocal whole
        for value in values:
            # NumPy's integers would overflow silently, so they are added as Python's.
            if type(value) is int or isinstance(value, bool | np.bool_ | np.integer):
                whole += int(value)
            else:
                yield value

    rest = others()
    for first in rest:
        if first is None or isinstance(first, str | bytes | tuple | list):
            raise BadRecordError(f"cannot add up {brief(first)}: yield a number, such as int(text)")
        total = sum(chain([first], rest)) if isinstance(first, float) else reduce(operator.add, rest, first)
        return total + whole if whole else total
    return whole


def _sums(groups: Lists[Any]) -> Numbers | None:
    return add_floats(groups) if groups.items.kind is float else fold_integers(groups, ADD)


def _ones(count: int) -> Numbers:
    return Numbers(np.ones(count, np.int64))


class Sum(Aggregate):
    """Each key's total."""

    folds = (ADD,)
    combines_for_others = True

    def create(self, values: Column) -> Column:
        is_bool = isinstance(values, Numbers) and values.kind is bool
        return Numbers(np.asarray(values, np.int64)) if is_bool else values

    def reduce(self, key: Any, values: Iterator[Any]) -> Iterable[tuple[Any, Any]]:
        yield key, _add_up(values)

    def reduce_batch(self, keys: Column, groups: Lists[Any]) -> Any:
        return [(keys, sums)] if (sums := _sums(groups)) else NotImplemented


class Count(Sum):
    """How many values each key has."""

    combines_for_others = False

    def create(self, values: Column) -> Column:
        return _ones(len(values))


class Mean(Aggregate):
    """The mean of each key's values."""

    folds = (ADD, ADD)

    def create(self, values: Column) -> Column:
        return Tuples(Sum().create(values), _ones(len(values)))

    def reduce(self, key: Any, values: Iterator[Any]) -> Iterable[tuple[Any, Any]]:
        count = 0

        def totals() -> Iterator[Any]:
            nonlocal count
            for total, weight in values:
                count += weight
                yield total

        yield key, _add_up(totals()) / count

    def reduce_batch(self, keys: Column, groups: Lists[Tuples]) -> Any:
        totals, counts = (_sums(Lists(groups.offsets, field)) for field in groups.items.fields)
        if not totals or not counts:
            return NotImplemented
        if totals.kind is int and totals.magnitude() > 2**53:  # Python divides these without rounding first.
            return [(keys, list(map(operator.truediv, totals, counts)))]
        return [(keys, Numbers(totals.array / counts.array))]


def _totally_ordered(values: Column) -> bool:
    if isinstance(values, Tuples):
        return all(map(_totally_ordered, values.fields))
    if isinstance(values, Numbers):
        return not np.isnan(values.array).any()
    return isinstance(values, Strings | Dates | Datetimes | Timedeltas)


class _Extreme(Aggregate):
    combines_for_others = True
    pick: Callable[..., Any]

    def merge(self, groups: Lists[Any]) -> Lists[Any]:
        if groups.items.kind is float:
            return contending_floats(groups, self.folds[0])
        return Lists.singles(best) if (best := self._best(groups)) else groups

    def _best(self, groups: Lists[Any]) -> Column | None:
        if groups.items.kind is float:
            contenders = contending_floats(groups, self.folds[0])
            return contenders.items.take(contenders.offsets[:-1])
        if not _totally_ordered(groups.items):
            return None
        if best := fold_integers(groups, self.folds[0]):
            return best
        ranked = sort_within(groups, Ordering(descending=self.folds[0] == GREATEST))
        firsts: Column = ranked.items.take(ranked.offsets[:-1]).pack()
        return firsts

    def reduce(self, key: Any, values: Iterator[Any]) -> Iterable[tuple[Any, Any]]:
        yield key, self.pick(values)

    def reduce_batch(self, keys: Column, groups: Lists[Any]) -> Any:
        return [(keys, best)] if (best := self._best(groups)) else NotImplemented


class Min(_Extreme):
    """Each key's least value."""

    folds, pick = (LEAST,), min


class Max(_Extreme):
    """Each key's greatest value."""

    folds, pick = (GREATEST,), max


class Join(Aggregate):
    """Each key's values as one string, each written as the output would show it."""

    def __init__(self, sep: str) -> None:
        if not isinstance(sep, str):
            raise UsageError(f"Join needs a str to put between the values, not {brief(sep)}")
        self.sep = sep

    def reduce(self, key: Any, values: Iterator[Any]) -> Iterable[tuple[Any, Any]]:
        # Invalid Unicode is passed through, so that the output format can refuse or replace it.
        separator, joined = self.sep.encode(), bytearray(field_bytes(next(values), "surrogatepass"))
        for value in values:
            joined += separator + field_bytes(value, "surrogatepass")
        yield key, joined.decode(errors="surrogatepass")

    def reduce_batch(self, keys: Column, groups: Lists[Any]) -> Any:
        if isinstance(groups.items, Objects | Nulls):
            return NotImplemented
        try:
            joined = join_lists(groups, self.sep)
        except (UnwritableError, UnicodeEncodeError):
            return NotImplemented
        return [(keys, joined)] if isinstance(joined, Text) else NotImplemented


class Top(Aggregate):
    """Each key's n largest values, largest first, as one pair each. Values are compared as keys are."""

    def __init__(self, n: int) -> None:
        check_whole_number("Top's n", n, 1)
        self.n = n

    def merge(self, groups: Lists[Any]) -> Lists[Any]:
        if not _totally_ordered(groups.items):
            return groups
        ranked = sort_within(groups, Ordering(descending=True))
        starts = ranked.offsets[:-1]
        return Lists.from_ranges(ranked.items, starts, np.minimum(ranked.offsets[1:], starts + self.n)).pack()

    def reduce(self, key: Any, values: Iterator[Any]) -> Iterable[tuple[Any, Any]]:
        return [(key, value) for value in heapq.nlargest(self.n, values, key=VALUE_ORDER.encode_one)]

    def reduce_batch(self, keys: Column, groups: Lists[Any]) -> Any:
        if not _totally_ordered(groups.items):
            return NotImplemented
        top = self.merge(groups)
        return [(keys.take(top.parents()), top.items)]
