"""Merge runs: into fewer runs, or into groups for the reducer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from mapmill.columns import Column, Lists, Tuples, concat
from mapmill.columns.ops.key_encoding import UnusableKeyError
from mapmill.model import counters
from mapmill.model.errors import JobError, brief
from mapmill.model.records import record
from mapmill.runtime.output.parts import MAIN_OUTPUT, Part
from mapmill.runtime.tasks import sampling
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.runtime.tasks.collector import Collector
from mapmill.runtime.tasks.external_sort import ExternalSort, merge_into_one, merged_blocks
from mapmill.runtime.tasks.key_kinds import note_matches
from mapmill.runtime.tasks.long_lists import LongList
from mapmill.runtime.tasks.part_stream import PartStream
from mapmill.runtime.tasks.stage_runner import StageRunner
from mapmill.runtime.tasks.write_task import WriteTask
from mapmill.shuffle.cogroup import apart
from mapmill.shuffle.groups import LongGroup, from_counts, whole_groups
from mapmill.shuffle.merge import Span
from mapmill.shuffle.ordering import VALUE_ORDER, sort_within
from mapmill.shuffle.runs import Run, RunBlock, one_group
from mapmill.usercode import tracebacks


@record
class MergeTask:
    phase: ClassVar[str] = "merge"
    partition: ClassVar[None] = None

    step: int
    number: int
    runs: Sequence[Run]
    span: Span | None = None

    def run(self, attempt: TaskAttempt) -> None:
        attempt.result.runs.append(merge_into_one(self.runs, attempt.step.ordering, attempt, self.span))


@record
class ReduceTask:
    """One partition, or one range of its keys."""

    phase: ClassVar[str] = "reduce"

    step: int
    number: int
    partition: int
    span: Span
    runs: Sequence[Run]
    #: If given, the task writes its part file in this way, instead of leaving chunks in scratch.
    write: WriteTask | None = field(default=None, repr=False)
    #: On a cluster, about how many bytes it reduces.
    size: int = field(default=0, repr=False)

    def run(self, attempt: TaskAttempt) -> None:
        part = Part(MAIN_OUTPUT, "r", self.partition)
        attempt.result.parts[part] = []
        with PartStream(self.write, part, attempt) if self.write else contextlib.nullcontext():
            self._reduce(part, attempt)

    def _reduce(self, part: Part, attempt: TaskAttempt) -> None:
        step, limits = attempt.step, attempt.limits
        for name in (
            counters.REDUCE_INPUT_GROUPS,
            counters.REDUCE_INPUT_RECORDS,
            counters.REDUCE_OUTPUT_RECORDS,
        ):
            attempt.count(name, 0)

        def emit(keys: Column, values: Column) -> None:
            attempt.count(counters.REDUCE_OUTPUT_RECORDS, len(keys))
            if attempt.observations:
                sampling.note_reduced(attempt, keys, values)
            attempt.write(part, keys, values)

        collector = Collector(emit, sorts_keys=False, whole_records=False)
        merged = merged_blocks(self.runs, step.ordering, attempt, self.span)
        context, copy_number = attempt.context("r", self.partition), self.number * step.reducer.independent
        with StageRunner(step.reducer, context, attempt, collector, copy_number) as runner:
            long_bytes = limits.whole_group_bytes(bool(step.reducer.compiled_as))
            grouped = whole_groups(merged, step.ordering, long_bytes)
            for groups in from_counts(grouped, long_bytes) if step.reducer.only_counts else grouped:
                if isinstance(groups, LongGroup):
                    _reduce_long_group(groups, runner, attempt)
                    continue
                # Compiled code makes no objects for a batch, so it gains nothing from a small one.
                for batch in [groups] if step.reducer.compiled_as else groups.cut(limits.batch_bytes):
                    _reduce_batch(batch, runner, attempt)


def _reduce_batch(batch: RunBlock, runner: StageRunner, attempt: TaskAttempt) -> None:
    if attempt.step.sort_values and not attempt.step.reducer.cogroups:
        batch = _with_sorted_values(batch)
    attempt.count(counters.REDUCE_INPUT_GROUPS, len(batch))
    attempt.count(counters.REDUCE_INPUT_RECORDS, len(batch.groups.items))
    if attempt.observations:
        sampling.note_groups(attempt, batch, batch.groups.lengths())
    if attempt.step.reducer.cogroups:
        sides = apart(batch.groups, list(attempt.step.mappers)).fields
        note_matches(attempt.step, batch.keys, [side.lengths() > 0 for side in sides], attempt.result.tallies)
        runner.cogroup(batch.keys, Tuples(*(_in_order(batch.keys, side, attempt) for side in sides)))
    else:
        runner.reduce(batch)


def _in_order(keys: Column, side: Lists[Any], attempt: TaskAttempt) -> Lists[Any]:
    """One input's values for each key, sorted if the job asks for that."""
    if not attempt.step.sort_values or not len(side.items):
        return side
    return _with_sorted_values(RunBlock(keys, side)).groups


def _with_sorted_values(batch: RunBlock) -> RunBlock:
    try:
        return RunBlock(batch.keys, sort_within(batch.groups))
    except UnusableKeyError as error:
        if len(batch) == 1:
            raise JobError(
                tracebacks.describe(f"sort_values failed at the key {brief(batch.keys[0])}", error)
            ) from None
    for row in range(len(batch)):  # Finds the key to name.
        _with_sorted_values(batch.slice(row, row + 1))
    raise AssertionError("some group holds the value that could not be sorted")


def _reduce_long_group(group: LongGroup, runner: StageRunner, attempt: TaskAttempt) -> None:
    length, head = 0, None

    def counted(parts: Iterator[Column]) -> Iterator[Column]:
        nonlocal length, head
        with attempt.inside_a_step():
            for part in parts:
                length, head = length + len(part), head or part[: sampling.SHOWN].pack()
                yield part

    if attempt.step.reducer.cogroups:
        runner.cogroup_one(group.key, _long_lists(group.key, parts := counted(group.parts), attempt))
    else:
        parts = counted(_sort_on_disk(group.parts, attempt) if attempt.step.sort_values else group.parts)
        runner.reduce(LongGroup(group.key, parts))
    for _ in parts:  # Values that the reducer left unread are counted too.
        pass
    attempt.check_failure()
    assert head is not None
    attempt.count(counters.REDUCE_INPUT_GROUPS, 1)
    attempt.count(counters.REDUCE_INPUT_RECORDS, length)
    sampling.note_groups(attempt, RunBlock(group.key, one_group(head)), np.array([length]))


def _long_lists(key: Column, parts: Iterator[Column], attempt: TaskAttempt) -> tuple[Any, ...]:
    """A cogroup reducer's lists for one long group. The last goes to scratch, and the others are held."""
    names, held = list(attempt.step.mappers), []

    def of_last_input() -> Iterator[Column]:
        for part in parts:
            *earlier, last = apart(one_group(part), names).fields
            held.append([side.items.pack() for side in earlier])
            if len(last.items):
                yield last.items

    last = LongList(
        _sort_on_disk(of_last_input(), attempt) if attempt.step.sort_values else of_last_input(), attempt
    )
    lists = *(_in_order(key, one_group(concat(side)), attempt).items.to_list() for side in zip(*held)), last
    note_matches(attempt.step, key, list(map(bool, lists)), attempt.result.tallies)
    return lists


def _sort_on_disk(parts: Iterator[Column], attempt: TaskAttempt) -> Iterator[Column]:
    """Sort one key's values with the shuffle itself, each value being its own key."""
    sort = ExternalSort(attempt, VALUE_ORDER, attempt.limits.buffer_bytes // 2)
    for values in parts:
        sort.add(values, values)
    for block in sort.drain():
        yield block.groups.items
