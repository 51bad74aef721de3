"""Sets."""

from __future__ import annotations

from typing import Any

from mapmill.compiler.library.prelude.primitives import (
    add_member,
    empty_like,
    follows_set_order,
    forget_order,
    is_mapping,
    is_set,
    members,
    new_container,
)


def set_update(target: Any, items: Any, /) -> None:
    if is_set(items) or is_mapping(items):
        forget_order(target)
    for item in members(items):
        add_member(target, item)


def set_(items: Any = (), /) -> Any:
    set_update(result := new_container("set"), items)
    return result


def frozenset_(items: Any = (), /) -> Any:
    set_update(result := new_container("frozenset"), items)
    return result


def set_copy(source: Any) -> Any:
    set_update(result := empty_like(source), source)
    return result


def set_union(first: Any, second: Any, /) -> Any:
    set_update(result := set_copy(first), second)
    return result


def _in_order_if_it_shows(items: Any) -> Any:
    return items if follows_set_order() else members(items)


def _add_common(result: Any, items: Any, others: Any) -> None:
    for item in _in_order_if_it_shows(items):
        if item in others:
            add_member(result, item)
            if len(result) == len(others):  # CPython takes no more from an iterator.
                return


def set_intersection(first: Any, second: Any, /) -> Any:
    result = empty_like(first)
    if is_set(second) and len(second) > len(first):
        _add_common(result, first, second)
    else:
        _add_common(result, second, first)
    if is_set(second) and len(result) == len(first) == len(second):
        forget_order(result)  # If they are the same set, CPython copies it.
    return result


def set_difference(first: Any, second: Any, /) -> Any:
    result, others = empty_like(first), second if is_set(second) else set(second)
    if not is_set(second) or len(first) >> 2 > len(others):
        forget_order(result)
    for item in _in_order_if_it_shows(first):
        if item not in others:
            add_member(result, item)
    return result


def set_symmetric_difference(first: Any, second: Any, /) -> Any:
    others = set(second)
    return set_union(set_difference(first, others), set_difference(others, first))


def set_clear(target: Any) -> None:
    forget_order(target)
    for item in list(members(target)):
        target.remove(item)


def set_difference_update(target: Any, items: Any, /) -> None:
    forget_order(target)
    for item in list(members(items)):
        target.discard(item)


def set_intersection_update(target: Any, items: Any, /) -> None:
    common = set_intersection(target, items)
    set_clear(target)
    set_update(target, common)


def set_symmetric_difference_update(target: Any, items: Any, /) -> None:
    result = set_symmetric_difference(target, items)
    set_clear(target)
    set_update(target, result)


def set_issubset(first: Any, second: Any, /) -> Any:
    if not is_set(second):
        return len(set_intersection(first, second)) == len(first)
    return all(item in second for item in members(first))


def set_issuperset(first: Any, second: Any, /) -> Any:
    return all(item in first for item in members(second))


def set_isdisjoint(first: Any, second: Any, /) -> Any:
    return not any(item in first for item in members(second))


def equal_sets(first: Any, second: Any) -> Any:
    return len(first) == len(second) and set_issubset(first, second)
