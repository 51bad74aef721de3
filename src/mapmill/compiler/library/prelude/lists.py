"""Lists, and tuples of any length."""

from __future__ import annotations

from typing import Any

from mapmill.compiler.library.prelude.iterators import from_iterable_
from mapmill.compiler.library.prelude.primitives import (
    MISSING,
    as_int,
    as_list,
    as_text,
    as_tuple,
    is_list,
    is_tuple,
    members,
    mix_hash,
    same_item,
    shorten,
    unsure,
)
from mapmill.compiler.library.prelude.sets import set_copy, set_intersection, set_update


def list_(items: Any = MISSING, /) -> Any:
    return [] if items is MISSING else [item for item in items]


def tuple_(items: Any = (), /) -> Any:
    return items if is_tuple(items) else as_tuple(list(items))


def slice_of_tuple(items: Any, start: Any, stop: Any, step: Any) -> Any:
    return as_tuple(slice_of_list(items, start, stop, step))


def concatenated_tuples(first: Any, second: Any) -> Any:
    return as_tuple(concatenated(first, second))


def repr_of_tuple(items: Any) -> Any:
    return "(" + ", ".join([repr(item) for item in items]) + (",)" if len(items) == 1 else ")")


def mixed_hashes(items: Any) -> Any:
    hashed = 0
    for item in items:
        hashed = mix_hash(hashed, item)
    return hashed


def summed_hashes(items: Any) -> Any:
    return sum(mix_hash(0, item) for item in members(items)) & 0x7FFFFFFF


def spread_zip(rows: Any) -> Any:
    table = [as_list(row) if is_list(row) else list(row) for row in list(rows)]
    sizes = [len(row) for row in table]
    return (_column(table, sizes, place) for place in range(min(sizes, default=0)))


def _column(table: Any, sizes: Any, place: Any) -> Any:
    if any(len(row) != size for row, size in zip(table, sizes)):
        unsure("a list changes its length during a loop over it")
    return as_tuple([row[place] for row in table])


def spread_chain(parts: Any) -> Any:
    return from_iterable_(list(parts))


def spread_union(first: Any, others: Any) -> Any:
    result = set_copy(first)
    for other in others:
        set_update(result, other)
    return result


def list_of_texts(items: Any) -> Any:
    return [as_text(item) for item in list(items)]


def list_copy(items: Any) -> Any:
    return list(items)


def list_extend(items: Any, more: Any, /) -> None:
    if is_list(more):
        more = list(more)  # It may be the same list.
    for item in more:
        items.append(item)


def list_pop(items: Any, place: Any = -1, /) -> Any:
    item = items[place]
    for later in range(place % len(items) + 1, len(items)):
        items[later - 1] = items[later]
    shorten(items, len(items) - 1)
    return item


def list_insert(items: Any, place: Any, item: Any, /) -> None:
    place = max(place + len(items), 0) if as_int(place) < 0 else min(place, len(items))
    items.append(item)
    for later in range(len(items) - 1, place, -1):
        items[later] = items[later - 1]
    items[place] = item


def list_index(items: Any, wanted: Any, /) -> Any:
    for place, item in enumerate(items):
        if same_item(item, wanted):
            return place
    raise ValueError


def list_remove(items: Any, wanted: Any, /) -> None:
    items.pop(items.index(wanted))


def list_count(items: Any, wanted: Any, /) -> Any:
    return sum(1 for item in items if same_item(item, wanted))


def list_reverse(items: Any) -> None:
    for place in range(len(items) // 2):
        items[place], items[~place] = items[~place], items[place]


def list_clear(items: Any) -> None:
    shorten(items, 0)


def concatenated(first: Any, second: Any) -> Any:
    result = list(first)
    for item in second:
        result.append(item)
    return result


def repeated(items: Any, times: Any) -> Any:
    return [item for _ in range(times) for item in items]


def repeated_tuple(items: Any, times: Any) -> Any:
    return as_tuple(repeated(items, times))


def slice_bound(bound: Any, default: Any, length: Any, least: Any) -> Any:
    if bound is None:
        return default
    return max(bound + length, least) if bound >> 0 < 0 else min(bound, length + least)


def slice_of_list(items: Any, start: Any, stop: Any, step: Any) -> Any:
    length, step = len(items), 1 if step is None else step >> 0
    first, last, least = (0, length, 0) if step > 0 else (length - 1, -1, -1)
    places = range(slice_bound(start, first, length, least), slice_bound(stop, last, length, least), step)
    return [items[place] for place in places]


def set_slice(items: Any, start: Any, stop: Any, new: Any) -> None:
    length = len(items)
    start, stop = slice_bound(start, 0, length, 0), slice_bound(stop, length, length, 0)
    new, rest = list(new), items[max(start, stop) :]
    if len(items) != length:
        unsure("a list changes while a slice of it is set")
    shorten(items, start)
    for item in new:
        items.append(item)
    for item in rest:
        items.append(item)


def equal_lists(first: Any, second: Any) -> Any:
    return len(first) == len(second) and all(same_item(a, b) for a, b in zip(first, second))


def first_difference(first: Any, second: Any) -> Any:
    """Two things that are ordered as the lists are."""
    for a, b in zip(first, second):
        if not same_item(a, b):
            return a, b
    return len(first), len(second)


def spread_intersection(first: Any, others: Any) -> Any:
    result, others = first, list(others)
    for other in others:
        result = set_intersection(result, other)
    return result if others else set_copy(first)


def first_and_others(items: Any) -> Any:
    if not (items := list(items)):
        unsure("a method of sets gets no set")
    return items[0], items[1:]


def item_of(container: Any, key: Any) -> Any:
    return container[key]


def copy_(x: Any) -> Any:
    if type(x) is not list and type(x) is not dict:
        unsure("copying is compiled only for a list or a dict")
    return x.copy()
