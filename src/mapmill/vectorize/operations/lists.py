"""Operations on lists, sets, tuples, dicts and records."""

from __future__ import annotations

import functools
import sys
from typing import Any

import numpy as np

from mapmill.columns import Column, Dicts, Lists, Numbers, Text, Tuples, order_by_code, sort_order
from mapmill.columns.instances import Instances
from mapmill.kernels.kernel import I64
from mapmill.vectorize.operations import kernels
from mapmill.vectorize.operations.numbers import EXACT_AS_FLOAT, SAFE_TO_ADD
from mapmill.vectorize.operations.table import BOUND, Mask, Partly, Result, operation
from mapmill.vectorize.records import field_names
from mapmill.vectorize.values import Ranges, Same, Sets, admitted, check_items, distinct_rows, typed

_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)
_WIDEST_TUPLE = 64


def index_positions(lengths: I64, index: Any) -> tuple[I64, Mask]:
    """Python's indexes as positions from the start, with 0 for those that lie outside."""
    positions = np.where(index < 0, index + lengths, index)
    outside = (positions < 0) | (positions >= lengths)
    positions[outside] = 0
    return positions, outside


def sliced(starts: I64, ends: I64, start: Any, stop: Any) -> tuple[I64, I64] | None:
    """Each span's [start:stop]. A bound is None, an int or Numbers."""
    if any(isinstance(bound, Numbers) and bound.kind is float for bound in (start, stop)):
        return None
    start, stop = (
        bound.array if isinstance(bound, Numbers) else max(-SAFE_TO_ADD, min(bound, SAFE_TO_ADD))
        for bound in (0 if start is None else start, SAFE_TO_ADD if stop is None else stop)
    )
    if isinstance(start, int) and isinstance(stop, int):
        first, last = np.empty((2, len(starts)), np.int64)
        kernels.cut_spans(starts, ends, start, stop, first, last)
        return first, last
    lengths = ends - starts
    first, last = (
        np.where(at < 0, np.maximum(lengths + at, 0), np.minimum(lengths, at)) for at in (start, stop)
    )
    return starts + first, starts + np.maximum(first, last)


@operation("make_tuple")
def _tuples(*fields: Column) -> Result:
    return Tuples(*fields) if len(fields) <= _WIDEST_TUPLE else None


@operation("getitem", Tuples, (int,))
def _field(tuples: Tuples, index: int) -> Result:
    return tuples.fields[index] if -len(tuples.fields) <= index < len(tuples.fields) else None


@operation("getitem .get", Dicts, (str,))
@operation(".get", Dicts, (str,), Column)
def _named_field(dicts: Dicts, name: str, _: Column | None = None) -> Result:
    return admitted(dicts.field(name)) if name in dicts.names else None


@operation("make_record")
def _records(kind: Same, *given: Column) -> Result:
    # A task has its own copy of the class, which may be less plain than the one that was compiled for.
    fields, names = list(map(typed, given)), field_names(kind.value)
    if not names or not all(isinstance(field, Numbers | Text) for field in fields):
        return None
    rows = Tuples(*fields)
    return Instances(kind.value, rows if issubclass(kind.value, tuple) else Dicts(names, rows))


@operation("getattr", Instances, (str,))
def _attribute(records: Instances, name: str) -> Result:
    if isinstance(records.states, Dicts):
        return _named_field(records.states, name)
    names = field_names(records.of)
    return (
        admitted(records.states.fields[names.index(name)])
        if isinstance(records.states, Tuples) and name in names
        else None
    )


@operation("unpack", Tuples, (int,), (bool,))
def _unpack_tuples(tuples: Tuples, count: int, has_star: bool) -> Result:
    return tuples if len(tuples.fields) == count and not has_star else None


@operation("unpack", Ranges, (int,), (bool,))
def _unpack_lists(lists: Ranges, count: int, has_star: bool) -> Result:
    return Partly(lists, lists.lengths() < count if has_star else lists.lengths() != count)


@operation("items list returned", Ranges)
def _itself(lists: Ranges) -> Result:
    return lists


@operation("len", Ranges)
def _length(lists: Ranges) -> Result:
    return Numbers(lists.lengths())


@operation("bool", Ranges)
def _truth(lists: Ranges) -> Result:
    return Numbers(lists.ends > lists.starts)


@operation("getitem", Ranges, (int,))
def _nth_item(lists: Ranges, index: int) -> Result:
    if abs(index) > len(lists.items) or not len(lists.items):
        return None
    positions = (lists.ends if index < 0 else lists.starts) + index
    outside = positions < lists.starts if index < 0 else positions >= lists.ends
    positions[outside] = 0
    return Partly(lists.items.take(positions), outside)


@operation("getitem", Ranges, Numbers)
def _item(lists: Ranges, index: Numbers) -> Result:
    if index.kind is float or not len(lists.items):
        return None
    positions, outside = index_positions(lists.lengths(), index.array)
    return Partly(lists.items.take(np.where(outside, 0, lists.starts + positions)), outside)


@operation("cut", Ranges, BOUND, BOUND)
@operation("cut", Ranges, BOUND, Numbers)
@operation("cut", Ranges, Numbers, BOUND)
@operation("cut", Ranges, Numbers, Numbers)
def _slice(lists: Ranges, start: Any, stop: Any) -> Result:
    bounds = sliced(lists.starts, lists.ends, start, stop)
    return bounds and Ranges(lists.items, *bounds)


def _counting(starts: Any, lengths: I64) -> Ranges:
    """For each row, so many consecutive integers."""
    check_items(lengths)
    shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return Ranges.of_lengths(lengths, Numbers(np.arange(len(shifts)) + shifts))


@operation("range", Numbers)
@operation("range", Numbers, Numbers)
def _range(*bounds: Numbers) -> Result:
    if any(bound.kind is not int or bound.magnitude() >= SAFE_TO_ADD for bound in bounds):
        return None
    starts = bounds[0].array if len(bounds) == 2 else 0
    return _counting(starts, np.maximum(bounds[-1].array - starts, 0))


@operation("zip")
def _zip(*sides: Any) -> Result:
    if not all(isinstance(side, Ranges) for side in sides):
        return None
    lengths = np.minimum.reduce([side.lengths() for side in sides])
    fields = (Ranges(side.items, side.starts, side.starts + lengths).flat().items for side in sides)
    return Ranges.of_lengths(lengths, Tuples(*fields))


@operation("enumerate", Ranges)
def _enumerate(lists: Ranges) -> Result:
    return _zip(_counting(0, lists.lengths()), lists)


@operation("fold_append", (list,), Ranges)
def _appended(_: list[Any], lists: Ranges) -> Result:
    return lists


@operation("set", Ranges)
@operation("fold_set", (set,), Ranges)
def _set(*arguments: Any) -> Result:
    lists = arguments[-1]
    items = typed(lists.items)
    return Sets(Ranges(items, lists.starts, lists.ends)) if items.kind in (Text, int) else None


def _members(sets: Sets) -> tuple[I64, Column]:
    """The row and the value of each distinct item."""
    flat = sets.lists.flat()
    parents = flat.parents()
    _, rows = distinct_rows([flat.items, Numbers(parents)])
    return parents.take(rows), flat.items.take(rows)


@operation("len", Sets)
def _set_size(sets: Sets) -> Result:
    return Numbers(np.bincount(_members(sets)[0], minlength=len(sets)))


def _sorted_within(parents: I64, items: Column, rows: int) -> Ranges:
    by_value = sort_order(items)
    order, offsets = order_by_code(parents.take(by_value), rows)
    return Ranges.of(offsets, items.take(by_value.take(order)))


@operation("sorted", Sets)
def _sorted_set(sets: Sets) -> Result:
    return _sorted_within(*_members(sets), len(sets))


@operation("sorted", Ranges)
def _sorted(lists: Ranges) -> Result:
    flat = lists.flat()
    items = typed(flat.items)
    return _sorted_within(flat.parents(), items, len(lists)) if isinstance(items, Text | Numbers) else None


def _numbers_in(lists: Ranges) -> Lists[Numbers] | None:
    flat = lists.flat()
    items = typed(flat.items)
    return Lists(flat.offsets, items) if isinstance(items, Numbers) else None


@operation("fold_add", Numbers, Ranges)
def _added(start: Numbers, lists: Ranges, compensated: bool = False) -> Result:
    if (flat := _numbers_in(lists)) is None:
        return None
    items, starts, ends = flat.items, flat.offsets[:-1], flat.offsets[1:]
    if float not in (start.kind, items.kind):
        if start.magnitude() + items.magnitude() * len(items) >= SAFE_TO_ADD:
            return None
        before = np.concatenate([[0], np.cumsum(items.array)])
        totals = Numbers(start.array + before.take(ends) - before.take(starts))
        return Partly(totals, starts == ends) if start.kind is bool else totals
    if start.kind is not float and start.magnitude() > EXACT_AS_FLOAT:
        return None
    sums = start.array.astype(np.float64)
    kernels.add_floats(items.array.astype(np.float64, copy=False), starts, ends, compensated, sums)
    return Partly(Numbers(sums), (starts == ends) | ~np.isfinite(sums))


@operation("sum", Ranges)
def _sum(lists: Ranges) -> Result:
    return _added(Numbers(np.zeros(len(lists), np.int64)), lists, _SUM_IS_COMPENSATED)


def _extreme(pick: np.ufunc, lists: Ranges) -> Partly | None:
    if (flat := _numbers_in(lists)) is None or not len(flat.items):
        return None
    empty, best = flat.lengths() == 0, np.zeros(len(flat), flat.items.array.dtype)
    best[~empty] = pick.reduceat(flat.items.array, flat.offsets[:-1][~empty])
    return Partly(Numbers(best), best == 0 if flat.items.kind is float else empty)  # 0.0 ties with -0.0.


def _extreme_from(pick: np.ufunc, start: Numbers, lists: Ranges) -> Result:
    """The rows in which an item beats the start value."""
    if not (found := _extreme(pick, lists)):
        return None
    best = np.asarray(found.values)
    with np.errstate(all="ignore"):
        beaten = (pick(best, start.array) == best) & (best != start.array)
    return Partly(found.values, found.unsettled | ~beaten)


for _name, _pick in {"min": np.minimum, "max": np.maximum}.items():
    operation(_name, Ranges)(functools.partial(_extreme, _pick))
    operation(f"fold_{_name} fold_{_name}_or_none", Numbers, Ranges)(functools.partial(_extreme_from, _pick))
    operation(f"fold_{_name}_or_none", (type(None),), Ranges)(
        lambda _, lists, pick=_pick: _extreme(pick, lists)
    )
