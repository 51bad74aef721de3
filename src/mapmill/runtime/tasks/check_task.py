"""Read back what an earlier run left in scratch, to see whether --resume can trust it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import ClassVar

from mapmill.model.errors import DamagedScratchError
from mapmill.model.records import record
from mapmill.runtime.scratch.paging import Page
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.shuffle.spool import Stored, load, read_checked

#: The counter that a task raises if it finds damage.
DAMAGED = "Damaged scratch files"
_BYTES_AT_ONCE = 4 << 20


@record
class CheckTask:
    phase: ClassVar[str] = "check"
    partition: ClassVar[None] = None
    step: ClassVar[int] = 0

    number: int
    #: All in one file, in order.
    refs: Sequence[Stored]

    def run(self, attempt: TaskAttempt) -> None:
        try:
            _check(self.refs, attempt)
        except DamagedScratchError:
            attempt.count(DAMAGED, 1)


def _check(refs: Sequence[Stored], attempt: TaskAttempt) -> None:
    scratch, last = attempt.plan.scratch, refs[-1]
    if scratch.size_of(last.file) < last.offset + last.size:  # A store would refuse to read there.
        raise scratch.damaged(last.file)
    for batch in _batches(refs):
        attempt.check_cancelled()
        for _ in read_checked(scratch, batch):
            pass
    for page in refs:
        if isinstance(page, Page):
            listed = (entry.ref for entry in load(scratch, [page])[0])
            for _, in_file in groupby(listed, attrgetter("file")):
                _check(list(in_file), attempt)


def _batches(refs: Sequence[Stored]) -> Iterator[Sequence[Stored]]:
    start = size = 0
    for stop, ref in enumerate(refs, 1):
        size += ref.size
        if size >= _BYTES_AT_ONCE or stop == len(refs):
            yield refs[start:stop]
            start, size = stop, 0
