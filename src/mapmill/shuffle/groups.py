"""From merged blocks to what a reducer takes: whole groups, or a stream for one too large to hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from mapmill.columns import Column, Lists, concat, distinct, runs
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.runs import Block, one_group


@dataclass(frozen=True)
class LongGroup:
    key: Column  # One row.
    #: Read them before the next group is asked for; any left are skipped.
    parts: Iterator[Column]


def whole_groups(blocks: Iterable[Block], ordering: Ordering, long_bytes: int) -> Iterator[Block | LongGroup]:
    grouped = (_join_neighbours(block, ordering) for block in blocks)
    current = next(grouped, None)

    def continues(group: bytes) -> bool:
        return current is not None and current.position(0, ordering, of_group=True)[1] == group

    def rest_of(group: bytes) -> Iterator[Column]:
        nonlocal current
        while current is not None and continues(group):
            head, tail = current.groups.slice(0, 1).items, current.slice(1, len(current))
            yield head
            current = tail or next(grouped, None)

    while current is not None:
        block, last = current, len(current) - 1
        current = next(grouped, None)
        group = block.position(last, ordering, of_group=True)[1]
        if not continues(group):
            yield block
            continue
        if last:
            yield block.slice(0, last)
        key, rest = block.keys.slice(last, last + 1), rest_of(group)
        parts = [block.groups.slice(last, last + 1).items]
        size = parts[0].nbytes
        for part in rest:
            parts.append(part)
            if (size := size + part.nbytes) > long_bytes:
                yield LongGroup(key, chain(parts, rest))
                for _ in rest:
                    pass
                break
        else:
            yield Block(key, one_group(concat(parts)))


def _join_neighbours(block: Block, ordering: Ordering) -> Block:
    """Under group_by, make one group of the keys that agree in their first fields."""
    if not ordering.group_by:
        return block
    bounds = runs(distinct(ordering.group_keys(block.keys))[1])
    return Block(block.keys.take(bounds[:-1]), Lists(block.groups.offsets.take(bounds), block.groups.items))
