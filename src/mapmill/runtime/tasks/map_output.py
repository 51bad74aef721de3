"""The map side of the shuffle: combine, partition and sort a task's pairs into runs."""

from __future__ import annotations

from dataclasses import replace

from mapmill.columns import Column
from mapmill.model import counters
from mapmill.runtime.output.parts import MAIN_OUTPUT, Part
from mapmill.runtime.tasks import sampling
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.runtime.tasks.collector import Collector
from mapmill.runtime.tasks.combiner_check import CombinerCheck, is_worth_checking
from mapmill.runtime.tasks.external_sort import ExternalSort
from mapmill.runtime.tasks.partitioning import partitioner_for
from mapmill.runtime.tasks.stage_runner import StageRunner
from mapmill.shuffle.aggregates import Aggregate, Count, Folds, Top
from mapmill.shuffle.buffer import GroupBuffer
from mapmill.shuffle.groups import LongGroup, whole_groups
from mapmill.shuffle.ranges import merge_samples, sample_keys, sample_size
from mapmill.shuffle.runs import Run, RunBlock, write_blocks
from mapmill.shuffle.spool import Stored
from mapmill.usercode.effects import effects_of

#: Reduce tasks begin where blocks do. A short run has short blocks, so that a slow reducer gets every core.
_BLOCKS_IN_A_RUN, _SMALLEST_BLOCK = 24, 16 << 10
#: Merging blocks with unlike values has a fixed cost that a compiled reducer would spend its time on.
_SMALLEST_BLOCK_OF_A_JOIN = 128 << 10
#: A job's own combiner gets a task's pairs in lots of this many. Float addition is not associative, so the
#: cuts must not depend on the memory budget, or on how the values happen to be stored.
COMBINER_LOT = 1 << 20


class MapOutputBuffer:
    """Takes a map task's pairs, and writes a sorted run whenever its buffer is full.

    If the job has a combiner of its own, the pairs are first grouped in fixed lots and passed through it.
    """

    def __init__(self, attempt: TaskAttempt, task: int) -> None:
        self._attempt, self._task, self._finishing = attempt, task, False
        step, limit = attempt.step, attempt.limits.buffer_bytes
        self._aggregate: Aggregate | None = step.reducer.load() if step.reducer.is_aggregate else None
        if isinstance(self._aggregate, Top) and self._aggregate.key is not None:
            self._aggregate.key_is_pure = not effects_of(self._aggregate.key).obstacle
        if step.reducer.folds:
            self._aggregate = Folds(step.reducer.folds)
        elif step.reducer.only_counts:
            self._aggregate = Count()
        own_combiner = step.combiner
        if (
            step.combiner
            and step.combiner.is_aggregate
            and (not self._aggregate or step.combiner.name == step.reducer.name)
        ):
            self._aggregate, own_combiner = step.combiner.load(), None
        self._combiner = own_combiner
        self._check = CombinerCheck(step) if task == 0 and is_worth_checking(step) else None
        partition = partitioner_for(attempt, task) if step.parts > 1 and not step.total_order else None
        limit //= 2 if own_combiner else 1
        self._runs = GroupBuffer(self._write_run, limit, step.ordering, self._aggregate, partition)
        self._lots, self._room = 0, COMBINER_LOT
        self._lot = ExternalSort(attempt, step.ordering, limit) if own_combiner else None

    def add(self, keys: Column, values: Column) -> None:
        _count_output(self._attempt, keys, values)
        if self._check:
            self._check.add(keys, values)
        if self._combiner or self._aggregate:
            self._attempt.count(counters.COMBINE_INPUT_RECORDS, len(keys))
        if not self._lot:
            self._add_to_run(keys, values)
            return
        while len(keys) >= self._room:
            self._lot.add(keys[: self._room], values[: self._room])
            keys, values = keys[self._room :], values[self._room :]
            self._combine_lot()
        if len(keys):
            self._lot.add(keys, values)
            self._room -= len(keys)

    def finish(self) -> None:
        if self._room < COMBINER_LOT:
            self._combine_lot()
        self._finishing = True
        self._runs.flush()
        if self._check and (warning := self._check.warning()):
            self._attempt.result.warnings.append(warning)

    def _add_to_run(self, keys: Column, values: Column) -> None:
        self._runs.add(keys, self._aggregate.create(values) if self._aggregate else values)

    def _combine_lot(self) -> None:
        assert self._combiner and self._lot
        attempt, limits = self._attempt, self._attempt.limits
        collector = Collector(self._add_to_run, sorts_keys=True, whole_records=False)
        by_whole_key = replace(attempt.step.ordering, group_by=None)
        with StageRunner(
            self._combiner, attempt.context("m", self._task), attempt, collector, self._lots
        ) as runner:
            for groups in whole_groups(
                self._lot.drain(), by_whole_key, limits.whole_group_bytes(bool(self._combiner.compiled_as))
            ):
                for batch in [groups] if isinstance(groups, LongGroup) else groups.cut(limits.batch_bytes):
                    runner.reduce(batch)
        self._lots, self._room = self._lots + 1, COMBINER_LOT

    def _write_run(self, slabs: list[RunBlock]) -> None:
        attempt, step = self._attempt, self._attempt.step
        run_bytes = sum(slab.nbytes for slab in slabs)
        block_bytes = attempt.limits.block_size(run_bytes, step.parts)
        if not attempt.limits.counts_requests:
            is_quick_join = step.reducer.cogroups and not step.reducer.in_python
            smallest = _SMALLEST_BLOCK_OF_A_JOIN if is_quick_join else _SMALLEST_BLOCK
            block_bytes = min(max(run_bytes // _BLOCKS_IN_A_RUN, smallest), block_bytes)
        attempt.result.runs.append([entry for slab in slabs for entry in self._write_slab(slab, block_bytes)])
        attempt.result.spills += not self._finishing
        attempt.count(counters.REDUCE_SHUFFLE_BYTES, run_bytes)

    def _write_slab(self, groups: RunBlock, block_bytes: int) -> Run:
        attempt, step, result = self._attempt, self._attempt.step, self._attempt.result
        records = len(groups.groups.items)
        if self._combiner or self._aggregate:
            attempt.count(counters.COMBINE_OUTPUT_RECORDS, records)
        if attempt.observations:
            sampling.note_run(attempt, groups, bool(self._combiner or self._aggregate))
        if step.total_order:
            size = sample_size(step.parts)
            result.sample = merge_samples(
                [result.sample, sample_keys(groups.keys, step.ordering, size)], size
            )
        entries = write_blocks(groups, step.ordering, attempt.run_spool, block_bytes)
        attempt.count(counters.SPILLED_RECORDS, records if isinstance(entries[0].ref, Stored) else 0)
        return entries


class MapOnlyOutput:
    """Takes the pairs of a step that has no reducers, and writes them to the part for their piece."""

    def __init__(self, attempt: TaskAttempt) -> None:
        self._attempt = attempt

    def start_part(self, number: int) -> None:
        self._part = Part(MAIN_OUTPUT, "m", number)
        self._attempt.result.parts[self._part] = []  # A piece with no pairs gets an empty part.

    def add(self, keys: Column, values: Column) -> None:
        _count_output(self._attempt, keys, values)
        self._attempt.write(self._part, keys, values)

    def finish(self) -> None:
        pass


def _count_output(attempt: TaskAttempt, keys: Column, values: Column) -> None:
    attempt.count(counters.MAP_OUTPUT_RECORDS, len(keys))
    attempt.count(counters.MAP_OUTPUT_BYTES, keys.nbytes + values.nbytes)
