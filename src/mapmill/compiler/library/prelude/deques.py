"""The methods of `collections.deque`."""

from __future__ import annotations

from typing import Any

from mapmill.compiler.library.prelude.primitives import (
    as_int,
    drop_first,
    is_overfull,
    new_deque,
    to_change,
    unsure,
)


def deque_(iterable: Any = (), maxlen: Any = None) -> Any:
    if maxlen is not None and as_int(maxlen) < 0:
        raise ValueError
    deque_extend(queue := new_deque(1 << 62 if maxlen is None else maxlen), iterable)
    return queue


def deque_append(queue: Any, item: Any, /) -> None:
    (items := to_change(queue)).append(item)
    if is_overfull(queue):
        drop_first(items)


def deque_appendleft(queue: Any, item: Any, /) -> None:
    if len(queue) > 256:  # Every item has to move, so the interpreter would be faster.
        unsure("appendleft is compiled only for a short deque")
    (items := to_change(queue)).insert(0, item)
    if is_overfull(queue):
        items.pop()


def deque_extend(queue: Any, more: Any, /) -> None:
    for item in more:
        deque_append(queue, item)


def deque_pop(queue: Any) -> Any:
    return to_change(queue).pop()


def deque_popleft(queue: Any) -> Any:
    item = queue[0]
    drop_first(to_change(queue))
    return item


def deque_clear(queue: Any) -> None:
    to_change(queue).clear()
