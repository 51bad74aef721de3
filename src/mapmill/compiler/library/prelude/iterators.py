"""The functions of `itertools`."""

from __future__ import annotations

from typing import Any

from mapmill.compiler.library.prelude.primitives import (
    MISSING,
    as_int,
    as_tuple,
    is_constant,
    same_item,
    unset,
    unsure,
)


def chain_(first: Any, second: Any, third: Any = (), /) -> Any:
    yield from first
    yield from second
    yield from third


def _accumulate(items: Any, function: Any, initial: Any) -> Any:
    total, is_first = unset() if initial is None else initial, initial is None
    if not is_first:
        yield total
    for item in items:
        total = item if is_first else total + item if function is None else function(total, item)
        is_first = False
        yield total


def accumulate_(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    return _accumulate(iter(iterable), func, initial)


def from_iterable_(parts: Any, /) -> Any:
    return (item for part in parts for item in part)


def _islice(items: Any, start: Any, stop: Any) -> Any:
    if stop is None or max(start, stop) > 0:
        for place, item in enumerate(items):
            if place >= start and (stop is None or place < stop):
                yield item
            if stop is not None and place + 1 >= max(start, stop):
                return


def islice_(items: Any, first: Any, stop: Any = MISSING, /) -> Any:
    start, stop = (0, first) if stop is MISSING else (first, stop)
    if start >> 0 < 0 or (stop is not None and stop >> 0 < 0):
        raise ValueError
    return _islice(iter(items), start, stop)


def _pairwise(items: Any) -> Any:
    previous = unset()
    is_first = True
    for item in items:
        if not is_first:
            yield previous, item
        previous, is_first = item, False


def pairwise_(items: Any, /) -> Any:
    return _pairwise(iter(items))


def _combinations(pool: Any, size: Any) -> Any:
    places, spare = list(range(min(size, len(pool)))), len(pool) - size
    while spare >= 0:
        yield as_tuple([pool[place] for place in places])
        last = size - 1
        while last >= 0 and places[last] == last + spare:
            last -= 1
        if last < 0:
            return
        first = places[last] + 1 - last
        for later in range(last, size):
            places[later] = first + later


def combinations_(iterable: Any, r: Any) -> Any:
    pool = list(iterable)
    n = len(pool)
    if as_int(r) < 0:
        raise ValueError
    if not is_constant(r) or not 2 <= r <= 3:
        return _combinations(pool, as_int(r))
    if r == 2:
        return ((pool[i], pool[j]) for i in range(n) for j in range(i + 1, n))
    return ((pool[i], pool[j], pool[k]) for i in range(n) for j in range(i + 1, n) for k in range(j + 1, n))


def permutations_(iterable: Any, r: Any) -> Any:
    pool = list(iterable)
    n = len(pool)
    if as_int(r) == 2:
        return ((pool[i], pool[j]) for i in range(n) for j in range(n) if i != j)
    if r != 3:
        unsure("only permutations of two or three are compiled")
    places = ((i, j, k) for i in range(n) for j in range(n) for k in range(n) if i != j != k != i)
    return ((pool[i], pool[j], pool[k]) for i, j, k in places)


def product_(first: Any, second: Any = MISSING, third: Any = MISSING, /, *, repeat: Any = 1) -> Any:
    xs = list(first)
    if as_int(repeat) == 2 and second is MISSING:
        return ((x, y) for x in xs for y in xs)
    if second is MISSING or repeat != 1:
        unsure("only products of two or three are compiled")
    ys = list(second)
    if third is MISSING:
        return ((x, y) for x in xs for y in ys)
    zs = list(third)
    return ((x, y, z) for x in xs for y in ys for z in zs)


def _groups(items: Any, key: Any) -> Any:
    """As in Python, a group takes its items from the source only when it is asked for them."""
    item = item_key = unset()
    is_waiting = has_ended = False
    number = 0

    def advance() -> Any:
        nonlocal item, item_key, is_waiting, has_ended
        for item in items:
            item_key, is_waiting = item if key is None else key(item), True
            return
        has_ended = True

    def group(own_key: Any, own_number: Any) -> Any:
        nonlocal is_waiting
        while own_number == number:
            if not is_waiting:
                advance()
            if has_ended or not same_item(own_key, item_key):
                return
            is_waiting = False
            yield item

    advance()
    while not has_ended:
        group_key = item_key
        yield group_key, group(group_key, number)
        number += 1
        while not has_ended and (not is_waiting or same_item(group_key, item_key)):
            advance()


def groupby_(iterable: Any, key: Any = None) -> Any:
    return _groups(iter(iterable), key)


def _taken_while(test: Any, items: Any) -> Any:
    for item in items:
        if not test(item):
            return
        yield item


def takewhile_(test: Any, items: Any, /) -> Any:
    return _taken_while(test, iter(items))


def _dropped_while(test: Any, items: Any) -> Any:
    is_dropping = True
    for item in items:
        is_dropping = is_dropping and bool(test(item))
        if not is_dropping:
            yield item


def dropwhile_(test: Any, items: Any, /) -> Any:
    return _dropped_while(test, iter(items))


def zipped_strictly(rows: Any, first: Any, *others: Any) -> Any:
    count = 0
    for row in rows:
        yield row
        count += 1
    if len(first) != count or any(len(other) != count for other in others):
        unsure("a strict zip gets lists of different lengths")


def repeat_(item: Any, times: Any = MISSING, /) -> Any:
    return (item for _ in range(1 << 62 if times is MISSING else as_int(times)))


def starmap_(function: Any, rows: Any, /) -> Any:
    return (function(*row) for row in rows)


def _zipped_longest(first: Any, second: Any, fill: Any) -> Any:
    while True:
        x, y, ended = fill, fill, 2
        for x in first:  # noqa: B007
            ended -= 1
            break
        for y in second:  # noqa: B007
            ended -= 1
            break
        if ended == 2:
            return
        yield x, y


def zip_longest_(first: Any, second: Any, /, *, fillvalue: Any = None) -> Any:
    return _zipped_longest(iter(first), iter(second), fillvalue)


def compress_(data: Any, selectors: Any) -> Any:
    return (item for item, is_wanted in zip(data, selectors) if is_wanted)


def filterfalse_(test: Any, items: Any, /) -> Any:
    return (item for item in items if not (item if test is None else test(item)))


def combinations_with_replacement_(iterable: Any, r: Any) -> Any:
    pool = list(iterable)
    if as_int(r) != 2:
        unsure("only pairs are compiled for combinations_with_replacement")
    return ((pool[i], pool[j]) for i in range(len(pool)) for j in range(i, len(pool)))
