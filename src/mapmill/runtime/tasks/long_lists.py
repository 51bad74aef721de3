"""The lists that a cogroup reducer gets. If the last is too long for memory, it streams from scratch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from mapmill.columns import Column, Tuples, cut_by_size
from mapmill.columns.building import from_list, snapshot
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.shuffle.spool import Ref, Spool, load
from mapmill.usercode.looping import only_loops_over_last

_BYTES_AT_ONCE = 256 << 10


def lists_by_key(sides: Tuples, attempt: TaskAttempt) -> Iterator[tuple[Any, ...]]:
    """The rows of `apart`'s result as Python values, which are made a few at a time."""
    for start, stop in cut_by_size(sides.sizes(), _BYTES_AT_ONCE):
        *earlier, last = (piece := sides.slice(start, stop)).fields
        if stop - start == 1 and last.nbytes > attempt.limits.long_group_bytes:
            yield (*(side.items.to_list() for side in earlier), LongList([last.items], attempt))
        else:
            yield from piece.to_list()


def taking_lists(reduce: Callable[..., Any]) -> Callable[[Any, tuple[Any, ...]], Any]:
    """Calls a cogroup reducer. If it could tell a LongList from a list, it gets a list."""

    def call(key: Any, lists: tuple[Any, ...]) -> Any:
        if type(lists[-1]) is LongList and not only_loops_over_last(reduce):
            return reduce(key, *lists[:-1], lists[-1].to_list())
        return reduce(key, *lists)

    return call


class LongList:
    """Stands in for a list, for a reducer that only loops over it or takes its length."""

    def __init__(self, parts: Iterable[Column], attempt: TaskAttempt) -> None:
        self._attempt, self._length = attempt, 0
        self._blocks: list[Ref] = []
        #: The blocks in which a loop stands or has stopped. Every other loop must see the same objects.
        self._in_use: dict[int, list[Any]] = {}
        with attempt.inside_a_step(), self._new_spool() as spool:
            for part in parts:
                cuts = cut_by_size(part.sizes(), _BYTES_AT_ONCE)
                self._blocks += spool.keep([part.slice(*cut).pack() for cut in cuts], 0)
                self._length += len(part)

    def _new_spool(self) -> contextlib.closing[Spool]:
        return contextlib.closing(Spool(self._attempt.plan.scratch, f"runs{self._attempt.step.number}", None))

    def _block(self, number: int) -> list[Any]:
        with self._attempt.inside_a_step():
            self._attempt.check_cancelled()
            values: list[Any] = load(self._attempt.plan.scratch, [self._blocks[number]])[0].to_list()
        return values

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        for number in range(len(self._blocks)):
            if is_own := number not in self._in_use:
                self._in_use[number] = self._block(number)
            yield from (values := self._in_use[number])
            if is_own:
                if any(snapshot(value) is not value for value in values):  # The loop may have changed them.
                    with self._attempt.inside_a_step(), self._new_spool() as spool:
                        [self._blocks[number]] = spool.keep([from_list(values)], 0)
                del self._in_use[number]

    def to_list(self) -> list[Any]:
        return [value for number in range(len(self._blocks)) for value in self._block(number)]
