"""Keep a little of what passes through a task, for the trace and the report."""

from __future__ import annotations

import heapq
from operator import itemgetter
from typing import Any

import numpy as np

from mapmill.columns import Column
from mapmill.model.events import Observations
from mapmill.shuffle.runs import Block

#: Of each kind of thing, a task keeps one more than a trace shows, so the trace can tell that it is cut.
SHOWN = 41
HOTTEST = 10


def note_pairs(kept: list[tuple[Any, Any]], keys: Column, values: Column) -> None:
    if (room := SHOWN - len(kept)) > 0:
        kept += zip(keys[:room], values[:room])


def note_combined(seen: Observations | None, block: Block) -> None:
    if seen:
        head = block.groups[:SHOWN]
        note_pairs(seen.combined, block.keys.take(head.parents()[:SHOWN]), head.items)


def note_groups(seen: Observations | None, block: Block, lengths: Any) -> None:
    """`lengths` are the groups' full sizes; `block` may hold only the start of a long one."""
    if seen is None:
        return
    for row in range(min(SHOWN - len(seen.groups), len(block))):
        first_values = block.groups[row : row + 1].items[:SHOWN].to_list()
        seen.groups.append((block.keys[row], first_values, int(lengths[row])))
    rows = np.argsort(-lengths, kind="stable")[:HOTTEST]
    candidates = zip(lengths[rows].tolist(), block.keys.take(rows))
    seen.hottest = heapq.nlargest(HOTTEST, [*seen.hottest, *candidates], key=itemgetter(0))
