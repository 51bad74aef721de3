"""Group pairs by key within one task, using scratch files if they do not fit in memory."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from mapmill.columns import Column
from mapmill.model import counters
from mapmill.runtime.scratch.read_ahead import ReadAhead
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.shuffle.buffer import GroupBuffer
from mapmill.shuffle.merge import Span, groups_to_merge, merge_runs
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.runs import Run, RunBlock, write_blocks
from mapmill.shuffle.spool import Stored


class ExternalSort:
    """Gives the same keys and values in the same order, however much memory there is."""

    def __init__(self, attempt: TaskAttempt, ordering: Ordering, memory: int) -> None:
        self._attempt, self._ordering = attempt, ordering
        self._runs: list[Run] = []
        self._buffer = GroupBuffer(self._spill, memory, ordering)

    def add(self, keys: Column, values: Column) -> None:
        self._attempt.check_cancelled()
        self._buffer.add(keys, values)

    def _spill(self, slabs: list[RunBlock]) -> None:
        spool, size = self._attempt.run_spool, self._attempt.limits.block_bytes
        self._runs.append(
            [entry for slab in slabs for entry in write_blocks(slab, self._ordering, spool, size)]
        )

    def drain(self) -> Iterator[RunBlock]:
        """The pairs added since the last call, sorted. A block's last key may continue in the next block."""
        attempt, limits = self._attempt, self._attempt.limits
        if not self._runs:
            yield from self._buffer.drain()
            return
        self._buffer.flush()
        runs, self._runs = self._runs, []
        attempt.run_spool.close()
        while groups := groups_to_merge(runs, limits.fan_in, limits.fan_in):
            runs[: sum(map(len, groups))] = [
                merge_into_one(group, self._ordering, attempt) for group in groups
            ]
            attempt.run_spool.close()
        yield from merged_blocks(runs, self._ordering, attempt)


def merged_blocks(
    runs: Sequence[Run], ordering: Ordering, attempt: TaskAttempt, span: Span | None = None
) -> Iterator[RunBlock]:
    """Merge runs within the attempt's limits, reading ahead if scratch is on another machine."""
    scratch, limits = attempt.plan.scratch, attempt.limits
    if not limits.counts_requests:
        yield from merge_runs(runs, scratch, ordering, limits.merge_bytes, span)
        return
    with contextlib.closing(ReadAhead(scratch, runs, limits.read_ahead_bytes)) as disk:
        yield from merge_runs(runs, disk, ordering, limits.merge_bytes, span)


def merge_into_one(
    runs: Sequence[Run], ordering: Ordering, attempt: TaskAttempt, span: Span | None = None
) -> Run:
    merged: Run = []
    for block in merged_blocks(runs, ordering, attempt, span):
        attempt.check_cancelled()
        packed = RunBlock(block.keys.pack(), block.groups.pack(), block.partitions)
        merged += write_blocks(packed, ordering, attempt.run_spool, attempt.limits.block_bytes)
        attempt.count(
            counters.SPILLED_RECORDS, len(block.groups.items) if isinstance(merged[-1].ref, Stored) else 0
        )
    return merged
