"""Dicts and counters."""

from __future__ import annotations

from typing import Any

from mapmill.compiler.library.prelude.primitives import (
    as_int,
    empty_like,
    is_mapping,
    new_container,
    same_item,
)


def dict_update(table: Any, more: Any = (), /) -> None:
    if is_mapping(more):
        for key, value in more.items():
            table[key] = value
    else:
        for key, value in more:
            table[key] = value


def dict_spread(table: Any, more: Any) -> None:
    if not is_mapping(more):
        raise TypeError
    dict_update(table, more)


def fromkeys_(keys: Any, value: Any = None, /) -> Any:
    return {key: value for key in keys}


def dict_(items: Any = (), /) -> Any:
    dict_update(table := {}, items)  # type: ignore[var-annotated]
    return table


def OrderedDict_(items: Any = (), /) -> Any:
    dict_update(table := new_container("OrderedDict"), items)
    return table


def dict_copy(table: Any) -> Any:
    dict_update(copy := empty_like(table), table)
    return copy


def dict_setdefault(table: Any, key: Any, default: Any = None, /) -> Any:
    if key not in table:
        table[key] = default
    return table[key]


def dict_clear(table: Any) -> None:
    for key in list(table):
        del table[key]


def equal_dicts(first: Any, second: Any) -> Any:
    return len(first) == len(second) and all(
        k in second and same_item(v, second[k]) for k, v in first.items()
    )


def Counter_(items: Any = (), /) -> Any:
    counter_update(counts := new_container("Counter"), items)
    return counts


def counter_update(counts: Any, items: Any, /) -> None:
    if not is_mapping(items):
        for item in items:
            counts[item] = counts.get(item, 0) + 1
    elif counts:
        for item, count in items.items():
            counts[item] = count + counts.get(item, 0)
    else:
        dict_update(counts, items)


def counter_subtract(counts: Any, items: Any, /) -> None:
    if is_mapping(items):
        for item, count in items.items():
            counts[item] -= count
    else:
        for item in items:
            counts[item] -= 1


def counter_elements(counts: Any) -> Any:
    return (item for item, count in counts.items() for _ in range(count))


def combined_counts(first: Any, second: Any, adds: Any) -> Any:
    result = empty_like(first)
    for item, count in first.items():
        if (total := count + second[item] if adds else count - second[item]) > 0:
            result[item] = total
    for item, count in second.items():
        if item not in first and (count > 0 if adds else count < 0):
            result[item] = count if adds else 0 - count
    return result


def change_counts(counts: Any, more: Any, adds: Any) -> Any:
    for item, count in list(more.items()):
        counts[item] = counts[item] + count if adds else counts[item] - count
    for item in [item for item, count in counts.items() if not count > 0]:
        del counts[item]
    return counts


def counter_most_common(counts: Any, n: Any = None) -> Any:
    if n is not None and as_int(n) < 1:
        return []
    ranked = sorted(counts.items(), key=lambda pair: pair[1], reverse=True)
    return ranked if n is None else ranked[:n]


def counter_total(counts: Any) -> Any:
    return sum(counts.values())


def common_counts(first: Any, second: Any) -> Any:
    result = empty_like(first)
    for item, count in first.items():
        if (least := count if count < second[item] else second[item]) > 0:
            result[item] = least
    return result


def greatest_counts(first: Any, second: Any) -> Any:
    result = empty_like(first)
    for item, count in first.items():
        if (most := second[item] if count < second[item] else count) > 0:
            result[item] = most
    for item, count in second.items():
        if item not in first and count > 0:
            result[item] = count
    return result
