"""Merge sorted runs into one stream of sorted blocks.

Invariant: equal keys come out in run order, so the result does not depend on which task finished first.
Limit: about one block of every run is in memory at once, so `groups_to_merge` limits the number of runs.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mapmill.columns import Lists, concat
from mapmill.columns import runs as stretches
from mapmill.columns.building import lists_in_order
from mapmill.columns.ops.grouping import ranks
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.partition import order_by_partition
from mapmill.shuffle.runs import INDEXED_KEY_BYTES, BlockRef, Position, Run, RunBlock
from mapmill.shuffle.spool import Disk, load

Span = tuple[Position, Position]


class _Cursor:
    """The read position in one run: the blocks that are loaded, and those that are still on disk."""

    def __init__(self, run: Run, disk: Disk, ordering: Ordering, span: Span | None) -> None:
        self.unread, self.blocks = deque(run), deque[RunBlock]()
        self._disk, self._ordering, self._span = disk, ordering, span

    def fill(self, quota: int) -> None:
        while self.unread and (room := quota - sum(block.nbytes for block in self.blocks)) > 0:
            wanted = []
            while self.unread and room > 0:
                wanted.append(self.unread.popleft())
                room -= wanted[-1].size
            loaded = load(self._disk, [entry.ref for entry in wanted])
            following = [*wanted[1:], self.unread[0] if self.unread else None]
            self.blocks += filter(len, map(self._clip, loaded, wanted, following))

    def _clip(self, block: RunBlock, entry: BlockRef, following: BlockRef | None) -> RunBlock:
        """The block's rows within the span. For most blocks, the index shows that all of them are."""
        if self._span is None:
            return block
        (low, high), start, stop = self._span, 0, len(block)
        if entry.first < low:
            start = self._rows_before(block, low, bisect_left, of_group=True)
        if not following or following.first >= high or len(following.first[1]) == INDEXED_KEY_BYTES:
            stop = self._rows_before(block, high, bisect_left, of_group=True)
        return block.slice(start, stop)

    def _rows_before(
        self, block: RunBlock, bound: Position, bisect: Callable[..., int], of_group: bool
    ) -> int:
        def position(row: int) -> Position:
            return block.position(row, self._ordering, of_group)

        if position(len(block) - 1) < bound:
            return len(block)
        return 0 if position(0) > bound else bisect(range(len(block)), bound, key=position)

    def last(self) -> Position:
        return self.blocks[-1].position(len(self.blocks[-1]) - 1, self._ordering)

    def take(self, bound: Position | None, inclusive: bool) -> Iterator[RunBlock]:
        """Remove and yield the loaded rows that lie before `bound`, or all of them if it is None."""
        bisect = bisect_right if inclusive else bisect_left
        while self.blocks:
            block = self.blocks.popleft()
            rows = len(block) if bound is None else self._rows_before(block, bound, bisect, of_group=False)
            if rows:
                yield block.slice(0, rows)
            if rows < len(block):
                self.blocks.appendleft(block.slice(rows, len(block)))
                return


def merge_runs(
    runs: Sequence[Run], disk: Disk, ordering: Ordering, chunk_bytes: int, span: Span | None = None
) -> Iterator[RunBlock]:
    """Yield sorted blocks, each with distinct keys. A block's last key may continue in the next block.

    If `span` is given, only that range of the sorted order is merged.
    """
    cursors = [_Cursor(run, disk, ordering, span) for run in runs]
    while cursors := [cursor for cursor in cursors if cursor.unread or cursor.blocks]:
        for cursor in cursors:
            cursor.fill(max(chunk_bytes // len(cursors), 1))
        # `bound` is the lowest key up to which an unfinished run is loaded, so every key before it is in
        # memory. The run that sets the bound may have more values for that very key. Later runs therefore
        # hold that key back, which keeps equal keys in run order.
        unfinished = [(cursor.last(), i) for i, cursor in enumerate(cursors) if cursor.unread]
        bound, limiting = min(unfinished) if unfinished else (None, 0)
        blocks = [block for i, cursor in enumerate(cursors) for block in cursor.take(bound, i <= limiting)]
        if blocks:
            yield blocks[0] if len(blocks) == 1 else _regroup(blocks, ordering)


def _regroup(blocks: Sequence[RunBlock], ordering: Ordering) -> RunBlock:
    keys = concat([block.keys for block in blocks])
    numbered = [block.partitions for block in blocks if block.partitions is not None]
    partitions = np.concatenate(numbered) if numbered else None
    if partitions is None or partitions.min() == partitions.max():
        order, bounds = ordering.sort(keys, list(map(len, blocks)))
    else:
        order, bounds = ordering.sort(keys)
        key_numbers = Lists(bounds, keys).parents().take(ranks(order))
        order = order_by_partition(partitions, order)
        bounds = stretches(key_numbers.take(order), partitions.take(order))
    firsts = order.take(bounds[:-1])
    if sum(len(block.groups.items) for block in blocks) == len(keys):  # Each key has one value.
        merged = Lists[Any].unchecked(bounds, concat([block.groups.items for block in blocks]).take(order))
    else:
        groups = lists_in_order([block.groups for block in blocks], order)
        merged = Lists.unchecked(groups.offsets.take(bounds), groups.items)
    return RunBlock(keys.take(firsts), merged, None if partitions is None else partitions.take(firsts))


def groups_to_merge(runs: Sequence[Run], most: int, fan_in: int) -> list[Sequence[Run]]:
    """Choose which runs to merge first, so that at most `most` runs remain.

    The result is as few and as small groups of neighbouring runs as possible, none larger than `fan_in`.
    """
    width = min(fan_in, -(-len(runs) // most))
    if width < 2:
        return []
    needed = -(-(len(runs) - most) // (width - 1))
    return [runs[start : start + width] for start in range(0, len(runs), width)][:needed]
