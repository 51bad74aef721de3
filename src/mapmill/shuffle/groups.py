"""Turn merged blocks into a reducer's input: whole groups, or a stream for a group too large to hold."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from mapmill.columns import Column, Lists, Nulls, concat, distinct, runs
from mapmill.columns.base import offsets_of
from mapmill.model.records import record
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.runs import RunBlock, one_group


@record
class LongGroup:
    """One key whose values are too large for memory, and are therefore read in parts."""

    key: Column  # This column has exactly one row.
    #: Read the parts before asking for the next group. Parts that are still unread by then are skipped.
    parts: Iterator[Column]


def whole_groups(
    blocks: Iterable[RunBlock], ordering: Ordering, long_bytes: int
) -> Iterator[RunBlock | LongGroup]:
    """Rejoin groups that continue across blocks. A group over `long_bytes` comes out as a LongGroup."""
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
            yield RunBlock(key, one_group(concat(parts)))


def from_counts(counted: Iterable[RunBlock | LongGroup], long_bytes: int) -> Iterator[RunBlock | LongGroup]:
    """In place of each key's partial counts, as many values of None as they add up to."""
    most = long_bytes // Nulls(1).nbytes
    for each in counted:
        whole = RunBlock(each.key, one_group(concat([*each.parts]))) if isinstance(each, LongGroup) else each
        offsets = offsets_of(whole.groups.items.array).take(whole.groups.offsets)
        for block in RunBlock(whole.keys, Lists.unchecked(offsets, Nulls(int(offsets[-1])))).cut(long_bytes):
            if len(block) > 1 or (count := len(block.groups.items)) <= most:
                yield block
            else:
                yield LongGroup(block.keys, map(Nulls, [most] * (count // most) + [count % most]))


def _join_neighbours(block: RunBlock, ordering: Ordering) -> RunBlock:
    """With `group_by`, join neighbouring keys that agree in their first fields into one group."""
    if not ordering.group_by:
        return block
    bounds = runs(distinct(ordering.group_keys(block.keys))[1])
    return RunBlock(
        block.keys.take(bounds[:-1]), Lists(block.groups.offsets.take(bounds), block.groups.items)
    )
