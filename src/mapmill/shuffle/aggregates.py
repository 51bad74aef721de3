"""The built-in aggregates: reducers such as Sum and Max that start their work on the map side.

Each aggregate's `reduce` defines its result, and `reduce_batch` computes the same result faster for common
columns. The map side combines values only when grouping cannot change the result. Float addition is not
associative, so floats are added once, in input order, on the reduce side.
"""

from __future__ import annotations

import heapq
import operator
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from mapmill.columns import (
    Column,
    Dates,
    Datetimes,
    Dicts,
    Lists,
    Mixed,
    Nulls,
    Numbers,
    Objects,
    Strings,
    Text,
    Timedeltas,
    Tuples,
    concat,
    join_lists,
)
from mapmill.columns.arrays import UnwritableError
from mapmill.columns.building import from_list
from mapmill.columns.ops.formatting import field_bytes
from mapmill.columns.ops.grouping import ADD, GREATEST, LEAST
from mapmill.model.errors import UsageError, brief
from mapmill.model.stages import Reducer
from mapmill.model.step import check_whole_number
from mapmill.shuffle.folding import add_floats, contending_floats, fold_integers
from mapmill.shuffle.ordering import VALUE_ORDER, Ordering, order_within, sort_within
from mapmill.shuffle.totals import add_up, divided

_ORDERED = Strings, Dates, Datetimes, Timedeltas
_RANKED_AT_ONCE = 4096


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


def _sums(groups: Lists[Any]) -> Any:
    """Each group's total, or None if that takes Python."""
    items = groups.items
    if isinstance(items, Tuples):
        fields = [_sums(Lists.unchecked(groups.offsets, field)) for field in items.fields]
        return Tuples(*fields) if fields and all(fields) else None
    if isinstance(items, Lists) and len(items.items) and np.ptp(items.lengths()) == 0:
        return _sums_of_vectors(groups, len(items.items) // len(items))
    return add_floats(groups) if items.kind is float else fold_integers(groups, ADD)


def _sums_of_vectors(groups: Lists[Lists[Any]], width: int) -> Lists[Any] | None:
    """The numbers are put in order of (place in the vector, group), which gives each total a stretch."""
    numbers, vectors = groups.items.items, len(groups.items)
    if not isinstance(numbers, Numbers):
        return None
    starts = np.arange(width)[:, None] * vectors + groups.offsets[:-1]
    by_place = Numbers(numbers.array.reshape(vectors, width).T.ravel())
    if not (sums := _sums(Lists(np.append(starts, len(numbers)), by_place))):
        return None
    return Lists(np.arange(len(groups) + 1) * width, Numbers(sums.array.reshape(width, -1).T.ravel()))


def _leaves(values: Column) -> Iterator[Column]:
    """The columns that tuples, lists and dicts are made of."""
    if isinstance(values, Dicts):
        values = values.rows
    if isinstance(values, Tuples):
        yield from chain.from_iterable(map(_leaves, values.fields))
    elif isinstance(values, Lists | Mixed):
        parts = values.variants if isinstance(values, Mixed) else [values.items]
        yield from chain.from_iterable(map(_leaves, parts))
    else:
        yield values


def _ones(count: int) -> Numbers:
    return Numbers(np.ones(count, np.int64))


class Sum(Aggregate):
    """Each key's total. Tuples, lists and arrays are added item by item."""

    folds = (ADD,)
    combines_for_others = True

    def create(self, values: Column) -> Column:
        is_bool = isinstance(values, Numbers) and values.kind is bool
        return Numbers(np.asarray(values, np.int64)) if is_bool else values

    def merge(self, groups: Lists[Any]) -> Lists[Any]:
        are_integers = all(leaf.kind is int for leaf in _leaves(groups.items))
        return Lists.singles(sums) if are_integers and (sums := _sums(groups)) else groups

    def reduce(self, key: Any, values: Iterator[Any]) -> Iterable[tuple[Any, Any]]:
        yield key, add_up(values)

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

        yield key, divided(add_up(totals()), count)

    def reduce_batch(self, keys: Column, groups: Lists[Tuples]) -> Any:
        totals, counts = (_sums(Lists(groups.offsets, field)) for field in groups.items.fields)
        if not isinstance(totals, Numbers) or not counts:
            return NotImplemented
        if totals.kind is int and totals.magnitude() > 2**53:  # Python divides these without rounding first.
            return [(keys, list(map(operator.truediv, totals, counts)))]
        return [(keys, Numbers(totals.array / counts.array))]


def _totally_ordered(values: Column) -> bool:
    if isinstance(values, Tuples):
        return all(map(_totally_ordered, values.fields))
    if isinstance(values, Numbers):
        return not np.isnan(values.array).any()
    return isinstance(values, _ORDERED)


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
    """Each key's n largest values, largest first, as one pair each. Of equal ones, the earliest come first.

    Values are compared as keys are. With `key`, what that function returns for them is compared instead.
    """

    key: Callable[[Any], Any] | None = None
    #: The engine sets this in the map side's copy, once it has proved it.
    key_is_pure = False

    def __init__(self, n: int, key: Callable[[Any], Any] | None = None) -> None:
        check_whole_number("Top's n", n, 1)
        if key is not None and not callable(key):
            raise UsageError(f"Top's key must be a function, not {brief(key)}")
        self.n, self.key = n, key
        if key is not None:  # This is the user's code, which may keep state.
            self.needs_process, self.independent_keys = True, False

    def merge(self, groups: Lists[Any]) -> Lists[Any]:
        ranks = groups.items if self.key is None else self._ranks_ahead(self.key, groups.items)
        if ranks is None or not _totally_ordered(ranks):
            return groups
        order = Numbers(order_within(Lists(groups.offsets, ranks), Ordering(descending=True)))
        starts = groups.offsets[:-1]
        best = Lists.from_ranges(order, starts, np.minimum(groups.offsets[1:], starts + self.n))
        return Lists(best.offsets, groups.items.take(best.items.array)).pack()

    def _ranks_ahead(self, key: Callable[[Any], Any], values: Column) -> Column | None:
        """The map side may call `key` only if nobody could tell, since `reduce` calls it again."""
        is_plain = all(isinstance(leaf, (*_ORDERED, Numbers, Nulls)) for leaf in _leaves(values))
        if not is_plain or not self.key_is_pure:
            return None
        try:
            pieces = (values[at : at + _RANKED_AT_ONCE] for at in range(0, len(values), _RANKED_AT_ONCE))
            ranks: Column = concat([from_list(list(map(key, piece))) for piece in pieces])
        except Exception:  # `reduce` will meet it too, and can name the key.
            return None
        return ranks

    def reduce(self, key: Any, values: Iterator[Any]) -> Iterable[tuple[Any, Any]]:
        encode, rank = VALUE_ORDER.encode_one, self.key
        best = heapq.nlargest(
            self.n, values, key=encode if rank is None else lambda value: encode(rank(value))
        )
        return [(key, value) for value in best]

    def reduce_batch(self, keys: Column, groups: Lists[Any]) -> Any:
        if self.key is not None or not _totally_ordered(groups.items):
            return NotImplemented
        top = self.merge(groups)
        return [(keys.take(top.parents()), top.items)]
