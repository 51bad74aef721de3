"""The lists that a cogroup reducer gets. If the last is too long for memory, it streams from scratch."""

from __future__ import annotations

import contextlib
import functools
from collections import UserList
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from mapmill.columns import Column, Tuples, cut_by_size
from mapmill.columns.building import from_list, snapshot
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.shuffle.spool import Ref, Spool, load

_BYTES_AT_ONCE = 256 << 10


def lists_by_key(sides: Tuples, attempt: TaskAttempt) -> Iterator[tuple[Any, ...]]:
    """The rows of `apart`'s result as Python values, which are made a few at a time."""
    for start, stop in cut_by_size(sides.sizes(), _BYTES_AT_ONCE):
        *earlier, last = (piece := sides.slice(start, stop)).fields
        if stop - start == 1 and last.nbytes > attempt.limits.long_group_bytes:
            yield (*(side.items.to_list() for side in earlier), LongList([last.items], attempt))
        else:
            yield from piece.to_list()


class LongList(UserList[Any]):
    """Acts as a list, so that a reducer that works on a small key also works on a large one.

    Loops, `len` and `in` take little memory. Anything else, such as an index, loads all the values.
    """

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

    def _stream(self) -> Iterator[Any]:
        attributes, done = vars(self), 0
        for number in range(len(self._blocks)):
            if is_own := number not in self._in_use:
                self._in_use[number] = self._block(number)
            for value in (values := self._in_use[number]):
                yield value
                done += 1
                if "data" in attributes:  # The loop has loaded the list, and may change it as it goes on.
                    yield from islice(self.data, done, None)
                    return
            if is_own:
                if any(snapshot(value) is not value for value in values):  # The loop may have changed them.
                    with self._attempt.inside_a_step(), self._new_spool() as spool:
                        [self._blocks[number]] = spool.keep([from_list(values)], 0)
                del self._in_use[number]

    @functools.cached_property
    def data(self) -> list[Any]:  # type: ignore[override]
        blocks = (self._in_use.get(number) or self._block(number) for number in range(len(self._blocks)))
        return [value for block in blocks for value in block]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """This satisfies isinstance, and makes slices and sums real lists."""
        return list

    def __len__(self) -> int:
        return len(self.data) if "data" in vars(self) else self._length

    def __iter__(self) -> Iterator[Any]:
        return iter(self.data) if "data" in vars(self) else self._stream()

    def __contains__(self, value: object) -> bool:
        return value in iter(self)

    def copy(self) -> Any:
        return self.data.copy()

    __copy__ = copy

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (self.data,)
