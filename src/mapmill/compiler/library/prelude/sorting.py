"""Extremes, searching, sorting and heaps."""

from __future__ import annotations

from typing import Any

from mapmill.compiler.library.prelude.primitives import (
    MISSING,
    as_list,
    has_flat_keys,
    members,
    members_to_rank,
    same_item,
    shorten,
    sort_by,
    unset,
    unsure,
)


def _extreme(items: Any, key: Any, default: Any, is_greatest: Any) -> Any:
    best = best_rank = unset()
    is_first = True
    for item in members_to_rank(items) if key is None else items:
        rank = item if key is None else key(item)
        if is_first or (rank > best_rank if is_greatest else rank < best_rank):
            best, best_rank, is_first = item, rank, False
    if is_first:
        if default is MISSING:
            raise ValueError
        return default
    return best


def max_(first: Any, /, *others: Any, key: Any = None, default: Any = MISSING) -> Any:
    if others and default is not MISSING:
        raise TypeError
    if len(others) == 1 and key is None:
        return others[0] if others[0] > first else first
    return _extreme((first, *others) if others else first, key, default, True)


def min_(first: Any, /, *others: Any, key: Any = None, default: Any = MISSING) -> Any:
    if others and default is not MISSING:
        raise TypeError
    if len(others) == 1 and key is None:
        return others[0] if others[0] < first else first
    return _extreme((first, *others) if others else first, key, default, False)


def any_(items: Any, /) -> Any:
    for item in members(items):
        if item:
            return True
    return False


def all_(items: Any, /) -> Any:
    for item in members(items):
        if not item:
            return False
    return True


def has_item(items: Any, wanted: Any) -> Any:
    for item in items:
        if same_item(item, wanted):
            return True
    return False


def reduce_(function: Any, items: Any, initial: Any = MISSING, /) -> Any:
    total, is_first = unset() if initial is MISSING else initial, initial is MISSING
    for item in items:
        total, is_first = item if is_first else function(total, item), False
    if is_first:
        raise TypeError
    return total


def list_sort(items: Any, *, key: Any = None, reverse: Any = False) -> None:
    if key is None:
        _sort(items, items, reverse)
        return
    # As in CPython, the key function finds the list empty.
    held = list(items)
    shorten(items, 0)
    try:
        keys = [key(item) for item in held]
    except BaseException:
        unsure("a key function raises an exception")
    if items:
        unsure("a key function changes the list")
    for item in held:
        items.append(item)
    _sort(items, keys, reverse)


def _sort(items: Any, keys: Any, reverse: Any) -> None:
    if has_flat_keys(keys):
        sort_by(items, keys, reverse)
    else:
        _merge_sort(items, keys, reverse >> 0)


def _merge_sort(items: Any, keys: Any, is_reversed: Any) -> None:
    count, width = len(items), 1
    if not all(same_item(key, key) for key in keys):
        unsure("it sorts a value that differs from itself")
    order, merged = list(range(count)), list(range(count))
    while width < count:
        for start in range(0, count, 2 * width):
            left, right = start, min(start + width, count)
            middle, stop = right, min(start + 2 * width, count)
            for place in range(start, stop):
                is_right = left == middle
                if not is_right and right < stop:
                    low, high = (order[left], order[right]) if is_reversed else (order[right], order[left])
                    is_right = keys[low] < keys[high]
                merged[place] = order[right] if is_right else order[left]
                left, right = left + (not is_right), right + is_right
        order, merged, width = merged, order, 2 * width
    for place, item in enumerate([items[place] for place in order]):
        items[place] = item


def sorted_(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = list(members(items) if key is None else items)
    _sort(result, result if key is None else [key(item) for item in result], reverse)
    return result


def nlargest_(n: Any, iterable: Any, key: Any = None) -> Any:
    if n < 1:
        unsure("it asks for no items")
    return sorted(iterable, key=key, reverse=True)[:n]


def nsmallest_(n: Any, iterable: Any, key: Any = None) -> Any:
    if n < 1:
        unsure("it asks for no items")
    return sorted(iterable, key=key)[:n]


def _bisect(items: Any, wanted: Any, is_right: Any) -> Any:
    low, high = 0, len(items)
    while low < high:
        middle = (low + high) // 2
        if wanted < items[middle] if is_right else not items[middle] < wanted:
            high = middle
        else:
            low = middle + 1
    return low


def bisect_left_(a: Any, x: Any) -> Any:
    return _bisect(a, x, False)


def bisect_right_(a: Any, x: Any) -> Any:
    return _bisect(a, x, True)


def insort_(a: Any, x: Any) -> None:
    a.insert(_bisect(a, x, True), x)


def _sift_towards_root(heap: Any, start: Any, place: Any) -> None:
    while place > start and heap[place] < heap[parent := (place - 1) >> 1]:
        heap[place], heap[parent], place = heap[parent], heap[place], parent


def _sift_towards_leaves(heap: Any, start: Any) -> None:
    place = start
    while (child := 2 * place + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[place], heap[child], place = heap[child], heap[place], child
    _sift_towards_root(heap, start, place)


def heappush_(heap: Any, item: Any, /) -> None:
    as_list(heap).append(item)
    _sift_towards_root(heap, 0, len(heap) - 1)


def heapreplace_(heap: Any, item: Any, /) -> Any:
    least, heap[0] = as_list(heap)[0], item
    _sift_towards_leaves(heap, 0)
    return least


def heappop_(heap: Any, /) -> Any:
    last = as_list(heap).pop()
    return heapreplace_(heap, last) if heap else last


def heappushpop_(heap: Any, item: Any, /) -> Any:
    return heapreplace_(heap, item) if as_list(heap) and heap[0] < item else item


def heapify_(heap: Any, /) -> None:
    for start in range(len(as_list(heap)) // 2 - 1, -1, -1):
        _sift_towards_leaves(heap, start)
