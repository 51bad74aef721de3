"""Try a job's compiled functions on its first records, to see whether threads will do.

Compiled code runs without the GIL, so a job that hardly ever falls back needs no worker processes. The
trial reads no clock, and the only code of the user's that it runs in Python is a `setup` that is proved pure.
So it never shows, and always ends the same.
"""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mapmill.columns import Column, Lists, Numbers, Tuples, classes, column, concat, group
from mapmill.formats.base import InputFormat, Piece, ReadSettings
from mapmill.model.context import Context
from mapmill.model.errors import MapmillError
from mapmill.model.options import Options
from mapmill.model.step import Step
from mapmill.runtime.planning import memory
from mapmill.runtime.planning.plan import StagePlan, StepPlan
from mapmill.runtime.scratch.stored_pairs import StoredPairs, stored_among
from mapmill.storage.listing import InputFile
from mapmill.usercode.effects import effects_of
from mapmill.usercode.files import is_mapmill_stage
from mapmill.usercode.independence import has_hooks

Sample = tuple[Column, Any]
_SAMPLED_FILES, _SAMPLED_RECORDS, _SAMPLED_PAIRS = 256, 4096, 16_384
#: A stage that sees one file at a time gets batches too small for threads if files are smaller.
_SMALLEST_FILES_FOR_THREADS = 256 << 10
#: With each worker's share of falling back below this, threads seldom wait for each other.
_MOST_FALLING_BACK = 0.1


class _NeedsProcessesError(Exception):
    """It may name a stage that is better left to the interpreter, and why."""

    def __init__(self, hopeless: StagePlan | None = None, reason: object = None) -> None:
        self.hopeless, self.reason = hopeless, reason


def tried(
    steps: list[StepPlan], written: Sequence[Step], options: Options, files: Sequence[InputFile]
) -> list[StepPlan]:
    """The steps, with their compiled stages on threads if all of them can be."""
    on_threads = [step.with_stages(_on_threads) for step in steps]
    code = [each for step in written for each in (*step.mappers, step.combiner, step.reducer)]
    # Nothing could stop a function that hangs here, as --task-timeout promises to.
    if any(step.in_python for step in on_threads) or options.task_timeout or options.cluster is not None:
        return steps
    if any(getattr(each, "needs_process", False) for each in code):
        return steps
    are_small = sum(file.size for file in files) < len(files) * _SMALLEST_FILES_FOR_THREADS
    if are_small and not all(mapper.independent for mapper in steps[0].mappers.values()):
        return steps
    try:
        trial = _Trial(options, files)
        sample = trial.reduced(steps[0], written[0], trial.first_pairs(steps[0], written[0]))
        for step, own in zip(steps[1:], written[1:]):
            sample = trial.reduced(step, own, trial.run(step, step.mappers["*"], own.mapper, sample))
    except _NeedsProcessesError as error:
        hopeless, verdict = error.hopeless, f"is interpreted: {error.reason}"

        def unless_hopeless(stage: StagePlan) -> StagePlan:
            return replace(stage, compiled_as="", verdict=verdict) if stage is hopeless else stage

        return [step.with_stages(unless_hopeless) for step in steps]
    return on_threads


def _on_threads(stage: StagePlan) -> StagePlan:
    is_native = (
        stage.compiled_as
        and (stage.is_stateless or stage.has_pure_setup)
        and not stage.code.draws_from_modules
    )
    return replace(stage, in_python=False) if is_native else stage


class _Trial:
    def __init__(self, options: Options, files: Sequence[InputFile]) -> None:
        self._options, self._files = options, files

    def first_pairs(self, step: StepPlan, written: Step) -> Sample | None:
        """What the first step's mappers make of the first records of their inputs, if that is known."""
        routes: dict[tuple[str, str], list[InputFile]] = {}
        for file in self._files:
            reader = "" if isinstance(file, StoredPairs) else step.format_for(file)
            routes.setdefault((step.mapper_for(file), reader), []).append(file)
        code, samples = dict(zip(step.mappers, written.mappers)), []
        for (mapper, reader), files in routes.items():
            records = self._first_records(step.input_formats.get(reader), files[:_SAMPLED_FILES])
            samples.append(self.run(step, step.mappers[mapper], code[mapper], records, files[0]))
        if None in samples:
            return None
        if written.cogroup:  # First records seldom share keys, so each key gets one value from every input.
            by_mapper: Any = {mapper: sample for (mapper, _), sample in zip(routes, samples)}
            keys, sides = zip(*map(by_mapper.get, step.mappers))
            count = min(map(len, keys))
            return keys[0][:count], Tuples(*(Lists.singles(side[:count]) for side in sides))
        all_keys, values = map(concat, zip(*samples))
        return all_keys, values

    def _first_records(self, reader: InputFormat | None, files: Sequence[InputFile]) -> Sample | None:
        options, pieces = self._options, [Piece(file, n, 0, file.size) for n, file in enumerate(files)]
        settings = replace(ReadSettings.of(options), reject=lambda *_: None)
        stored = (records for file in stored_among(files) for records in file.read())
        with contextlib.suppress(MapmillError, OSError):  # The job itself will meet it, and report it.
            for records in filter(len, reader.read(pieces, settings) if reader else stored):
                return records.keys[:_SAMPLED_RECORDS], records.values[:_SAMPLED_RECORDS]
        return None

    def reduced(self, step: StepPlan, written: Step, sample: Sample | None) -> Sample | None:
        """What the rest of a step makes of its mappers' pairs, if that is known."""
        if not step.parts:
            return sample
        if step.combiner and step.combiner.compiled_as:
            sample = self.run(step, step.combiner, written.combiner, sample and group(*sample))
        if step.partitioner and step.partitioner.compiled_as:
            keys = sample and (sample[0], Numbers(np.full(len(sample[0]), step.parts)))
            self.run(step, step.partitioner, written.partitioner, keys)
        if written.reducer is None:
            return sample
        groups = sample if written.cogroup else sample and group(*sample)
        return self.run(step, step.reducer, written.reducer, groups)

    def run(
        self,
        step: StepPlan,
        stage: StagePlan,
        code: Any,
        sample: Sample | None,
        file: InputFile | None = None,
    ) -> Sample | None:
        """What the stage makes of the sample, if that is known."""
        if code is None:
            return sample
        if not stage.compiled_as:
            if sample and stage.is_aggregate and not has_hooks(code):
                aggregate = stage.load()
                if is_mapmill_stage(aggregate):
                    return _aggregated(aggregate, *sample)
            return None
        if sample is None:
            raise _NeedsProcessesError
        from mapmill.compiler.function import HOPELESS
        from mapmill.compiler.program import PAIRS

        context = Context(dict(step.conf), reducers=step.parts, side_output=lambda *_: None)
        if file and not isinstance(file, StoredPairs):
            context = replace(
                context, input_file=file.as_path(), input_name=file.name, input_path=file.address
            )
        with stage.in_use((0, 0)) as copy:
            copy.context = context
            if stage.has_pure_setup:
                _set_up(copy, stage.method)
            function = stage.compiled(copy, step, memory.SMALLEST_BUDGET // 8)
            outcome = next(function.run(*sample))
        weights = (
            sample[1].lengths()
            if stage.method == "reduce" and not stage.cogroups
            else np.ones(len(sample[0]))
        )
        share = weights[outcome.left].sum() / weights[: outcome.records].sum()
        if share > HOPELESS:  # Workers need not spend their time on compiling it.
            reason = outcome.reasons[np.bincount(outcome.reason_numbers, weights[outcome.left]).argmax()]
            # A few odd records at the start, or a few large keys, say little about the rest.
            is_typical = len(outcome.left) > HOPELESS * outcome.records and function.is_dead_end(reason)
            raise _NeedsProcessesError(stage if is_typical else None, reason)
        # Worker processes share one seed for hash(), and so the order of a set of strings.
        if share * (self._options.workers or memory.cores()) > _MOST_FALLING_BACK or function.shows_set_order:
            raise _NeedsProcessesError
        pairs: Any = outcome.rows.get(PAIRS)
        return tuple(pairs[:_SAMPLED_PAIRS].fields) if pairs else None


def _set_up(stage: Any, method: str) -> None:
    try:
        deque(stage.setup() or (), 0)
    except Exception:  # The job itself will meet it, and report it.
        raise _NeedsProcessesError from None
    if effects_of(getattr(stage, method), classes.in_use()).state:
        raise _NeedsProcessesError


def _aggregated(aggregate: Any, keys: Column, groups: Lists[Any]) -> Sample | None:
    with contextlib.suppress(Exception):  # The job itself will meet it, and report it.
        for batch in aggregate.reduce_batch(keys, Lists(groups.offsets, aggregate.create(groups.items))):
            return column(batch[0]), column(batch[1])
    return None
