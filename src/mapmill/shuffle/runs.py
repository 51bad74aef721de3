"""Sorted runs: keys in order of (partition, key), each with its values, cut into blocks.

Invariant: blocks have a bounded size. A key whose values do not fit in one block continues in the next.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from mapmill.columns import Column, Lists, cut_by_size
from mapmill.kernels.kernel import I64
from mapmill.model.records import record
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.spool import Ref, Spool

#: A place in the sorted order: a partition and an encoded key.
Position = tuple[int, bytes]
#: The index keeps this much of a key, so that long keys do not fill the driver's memory.
INDEXED_KEY_BYTES = 128
_STRETCHES_IN_A_BLOCK = 64
_FIRST = attrgetter("first")


@record
class RunBlock:
    """Consecutive keys of a sorted run, each with its values. This is the unit that is stored and loaded."""

    keys: Column
    groups: Lists[Any]
    #: Each key's partition, or None if all keys are in partition 0.
    partitions: I64 | None = None

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.groups.nbytes

    def slice(self, start: int, stop: int) -> RunBlock:
        if (start, stop) == (0, len(self)):
            return self
        partitions = None if self.partitions is None else self.partitions[start:stop]
        return RunBlock(self.keys.slice(start, stop), self.groups.slice(start, stop), partitions)

    def position(self, row: int, ordering: Ordering, of_group: bool = False) -> Position:
        key = self.keys.value_at(row)
        partition = 0 if self.partitions is None else int(self.partitions[row])
        return partition, ordering.encode_one(ordering.group_key(key) if of_group else key)

    def cut(self, size: int) -> Iterator[RunBlock]:
        """Cut into blocks of about `size` bytes, keeping all of a key's values together."""
        if self.nbytes <= size:
            yield self
            return
        # Measuring every key would take as long as sorting them, so stretches of keys are tried first.
        for step in max(len(self) * size // (_STRETCHES_IN_A_BLOCK * self.nbytes), 1), 1:
            rows = np.append(np.arange(0, len(self), step), len(self))
            sizes = np.diff(self.keys.bytes_before(rows) + self.groups.bytes_before(rows))
            if step == 1 or sizes.max() <= size // 4:
                break
        for start, stop in cut_by_size(sizes, size):
            yield self.slice(int(rows[start]), int(rows[stop]))

    def cut_values(self, size: int) -> Iterator[RunBlock]:
        """Cut into blocks of about `size` bytes. A key with more than that is repeated in several blocks."""
        for block in self.cut(size):
            if len(block) > 1 or block.nbytes <= size:
                yield block
                continue
            values = block.groups.items
            for start, stop in cut_by_size(values.sizes(), size):
                yield RunBlock(block.keys, one_group(values.slice(start, stop)), block.partitions)


def one_group(values: Column) -> Lists[Any]:
    return Lists(np.array([0, len(values)]), values)


class BlockRef(NamedTuple):
    """An entry in a run's index: where a block starts in the sorted order, and where it is kept."""

    #: The position of the block's first group, cut to INDEXED_KEY_BYTES.
    first: Position
    size: int
    ref: Ref


Run = list[BlockRef]


def write_blocks(whole: RunBlock, ordering: Ordering, spool: Spool, block_bytes: int) -> Run:
    """Cut sorted groups into blocks, keep them in the spool, and return their index entries."""
    blocks = list(whole.cut_values(block_bytes))
    sizes = [block.nbytes for block in blocks]
    # Each slice adds its own offsets, which take up to 16 bytes for a key.
    refs = spool.keep(blocks, sum(sizes) + 16 * len(whole))
    firsts = (block.position(0, ordering, of_group=True) for block in blocks)
    return [
        BlockRef((p, key[:INDEXED_KEY_BYTES]), size, ref) for (p, key), size, ref in zip(firsts, sizes, refs)
    ]


def _first_block_for(run: Run, low: Position) -> int:
    return max(bisect_left(run, low, key=_FIRST) - 1, 0)


def blocks_between(run: Run, low: Position, high: Position) -> Run:
    """The blocks that may hold a group from `low` up to, but not including, `high`."""
    return run[_first_block_for(run, low) : bisect_left(run, high, key=_FIRST)]


def forget_blocks_before(run: Run, low: Position) -> None:
    """Take out the blocks that hold no group from `low` on. That frees those which are in memory."""
    del run[: _first_block_for(run, low)]
