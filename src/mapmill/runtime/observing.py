"""Keep a little of what passes through a task, for the trace and the report.

Invariant: what a task keeps is bounded, however large its records are, and observing never fails a job.
"""

from __future__ import annotations

import heapq
import inspect
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from mapmill.columns import Column
from mapmill.columns.kernel import I64
from mapmill.formats.base import Piece, Records
from mapmill.model.counters import FRAMEWORK, MAP_SKIPPED_RECORDS
from mapmill.model.description import Step, is_stage, name_of
from mapmill.model.events import Detail, Mapped, Observations, Sample, StageOutline, StepOutline
from mapmill.runtime.plan import StepPlan, is_ready
from mapmill.runtime.scope import Scope
from mapmill.shuffle.ready import Join
from mapmill.shuffle.runs import Block

#: How many records, pairs or groups a task keeps, and how many of a step's map tasks keep any.
SHOWN = 60
#: How many of one record's pairs, or of one key's values.
_SHOWN_OF_EACH = 16
_HOTTEST = 10


def detail_wanted(listeners: Iterable[object]) -> Detail:
    wanted = Detail(0)
    for listener in listeners:
        wanted |= Detail(getattr(listener, "observes", 0))
    return wanted


def outline(step: Step, planned: StepPlan) -> StepOutline:
    combines_by_itself = is_ready(step.reducer) and not isinstance(step.reducer, Join)
    combiner = step.reducer if step.combiner is None and combines_by_itself else step.combiner
    return StepOutline(
        [_outline_stage(mapper) for mapper in step.mappers if mapper is not None],
        None if combiner is None or not step.parts else _outline_stage(combiner),
        None if step.reducer is None else _outline_stage(step.reducer),
        is_ready(step.reducer),
        planned.reducer.independent,
        step.parts,
        step.sort_values,
        step.group_by,
    )


def _outline_stage(stage: Any) -> StageOutline:
    # The docstring of any other callable, such as a partial, is its type's and says nothing of this job.
    doc = stage.__doc__ if is_stage(stage) or inspect.isroutine(stage) else None
    return StageOutline(name_of(stage), " ".join(inspect.cleandoc(doc or "").split("\n\n")[0].split()))


class _ShortRepr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 72
        self.maxtuple = self.maxlist = self.maxdict = 8
        self.maxlevel = 4

    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to write a very long integer.
        return super().repr_int(x, level) if x.bit_length() < 2000 else f"<int of {x.bit_length():,} bits>"


_SHORT = _ShortRepr()


def _text(value: Any) -> str:
    text = _SHORT.repr(value)
    return text if len(text) <= 200 else f"{text[:197]}..."


def _keeps_records(seen: Observations) -> bool:
    return bool(seen.detail & Detail.RECORDS)


def _note_pairs(kept: list[str], keys: Column, values: Column, most: int) -> None:
    if (room := most - len(kept)) > 0:
        kept += map(_text, zip(keys[:room], values[:room]))


class MapWatch:
    """Notes which pairs come from each of a map task's first records."""

    def __init__(self, scope: Scope, task: int, pieces: Sequence[Any], flush: Callable[[], None]) -> None:
        """`flush` passes on, by way of `note`, all pairs that have been yielded so far."""
        self._flush, self._counters, seen = flush, scope.counters, scope.seen
        self._kept = seen.mapped if seen else []
        self._room = SHOWN if seen and _keeps_records(seen) and task < SHOWN else 0
        self._current: Mapped | None = None
        if seen and isinstance(pieces[0], Piece):
            seen.source = _name_files(pieces)

    def hook(self, name: str) -> None:
        """The pairs that follow come from setup or cleanup."""
        self._watch(Mapped(f"{name}()", is_record=False) if self._room > 0 else None)

    def batches(self, records: Records) -> Iterator[Records]:
        """The records, one at a time for as long as they are watched."""
        watched = max(min(self._room, len(records)), 0)
        for row in range(watched):
            self._watch(entry := Mapped(_text((records.keys[row], records.values[row]))))
            self._keep(entry)
            skipped = self._counters[FRAMEWORK][MAP_SKIPPED_RECORDS]
            yield records.slice(row, row + 1)
            entry.skipped = self._counters[FRAMEWORK][MAP_SKIPPED_RECORDS] > skipped
        if watched < len(records):
            self._watch(None)
            yield records.slice(watched, len(records)) if watched else records

    def note(self, keys: Column, values: Column) -> None:
        if entry := self._current:
            if not entry.is_record and not entry.total:  # A hook is worth a line only if it yields.
                self._keep(entry)
            _note_pairs(entry.first, keys, values, _SHOWN_OF_EACH)
            entry.total += len(keys)

    def _watch(self, entry: Mapped | None) -> None:
        if self._current:
            self._flush()
        self._current = entry

    def _keep(self, entry: Mapped) -> None:
        self._kept.append(entry)
        self._room -= 1


def _name_files(pieces: Sequence[Piece]) -> str:
    first, last = pieces[0], pieces[-1]
    if (files := last.file_number - first.file_number + 1) > 2:
        return f"{files:,} files, {first.file.label} to {last.file.label}"
    start = f"{first.file.label} from byte {first.start:,}" if first.start else first.file.label
    return f"{start} and {last.file.label}" if files == 2 else start


def note_run(seen: Observations | None, block: Block) -> None:
    if seen:
        seen.run_keys += len(block)


def note_combined(seen: Observations | None, block: Block) -> None:
    if seen and _keeps_records(seen):
        head = block.groups[:SHOWN]
        _note_pairs(seen.combined, block.keys.take(head.parents()[:SHOWN]), head.items, SHOWN)


def note_groups(seen: Observations | None, block: Block, lengths: I64) -> None:
    """`lengths` are the groups' full sizes; `block` may hold only the start of a long one."""
    if seen is None:
        return
    for row in range(min(SHOWN - len(seen.groups), len(block)) if _keeps_records(seen) else 0):
        values = block.groups[row : row + 1].items[:_SHOWN_OF_EACH]
        seen.groups.append(Sample(_text(block.keys[row]), list(map(_text, values)), int(lengths[row])))
    to_beat = seen.hottest[-1][0] if len(seen.hottest) == _HOTTEST else 0
    if len(rows := np.flatnonzero(lengths > to_beat)):
        rows = rows[np.argsort(-lengths[rows], kind="stable")[:_HOTTEST]]
        candidates = zip(lengths[rows].tolist(), map(_text, block.keys.take(rows)))
        seen.hottest = heapq.nlargest(_HOTTEST, [*seen.hottest, *candidates], key=itemgetter(0))


def note_reduced(seen: Observations | None, keys: Column, values: Column) -> None:
    if seen:
        seen.reduced_bytes += keys.nbytes + values.nbytes
        _note_pairs(seen.reduced, keys, values, SHOWN if _keeps_records(seen) else 0)
