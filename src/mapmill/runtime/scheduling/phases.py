"""The phases of a step: map, merge, reduce and write."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from mapmill.model.counters import Counters
from mapmill.model.errors import InputError, JobError
from mapmill.model.events import Notice, StepFinished
from mapmill.model.options import Options
from mapmill.model.records import record
from mapmill.runtime.output.destinations import Destination
from mapmill.runtime.output.folder import Folder
from mapmill.runtime.output.part_writer import PartWriter
from mapmill.runtime.output.parts import MAIN_OUTPUT, Layouts, Part, Parts
from mapmill.runtime.output.staging import StagedFile
from mapmill.runtime.planning.plan import Plan, StepPlan
from mapmill.runtime.scheduling import splitting
from mapmill.runtime.scheduling.one_large_file import DecodingTasks
from mapmill.runtime.scheduling.scheduler import Scheduler
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.tasks.attempt import TaskResult, check_rejections
from mapmill.runtime.tasks.map_task import MapTask
from mapmill.runtime.tasks.reduce_task import ReduceTask
from mapmill.runtime.tasks.running import Task, is_outage
from mapmill.runtime.tasks.write_task import WriteTask
from mapmill.shuffle.ranges import KeySample, merge_samples, sample_size
from mapmill.shuffle.runs import Run, forget_blocks_before
from mapmill.shuffle.spool import Stored
from mapmill.storage.changes import check_unchanged, side_files_now
from mapmill.storage.listing import InputFile


@record(frozen=False)
class Progress:
    """What the steps so far have produced. The journal saves it between steps, for --resume."""

    #: One entry for each step that has started.
    counters: list[Counters] = field(default_factory=list)
    #: The last finished step's output, until the next step takes it.
    pairs: dict[Part, list[Chunk]] = field(default_factory=dict)
    side_parts: dict[Part, list[Chunk]] = field(default_factory=dict)
    #: The layouts of the side outputs, and of the current step's main output.
    layouts: Layouts = field(default_factory=Layouts)

    @property
    def is_durable(self) -> bool:
        """Whether every chunk is in a scratch file, and so would outlive the driver."""
        parts = (*self.pairs.values(), *self.side_parts.values())
        return all(isinstance(chunk.ref, Stored) for chunks in parts for chunk in chunks)


class PhaseRunner:
    """Cuts each phase of a step into tasks, has the scheduler run them, and gathers their results.

    Results are taken in task order. So runs, chunks, layouts and side outputs come in the same order
    whichever task finishes first.
    """

    def __init__(
        self, plan: Plan, scheduler: Scheduler, files: Sequence[InputFile], options: Options
    ) -> None:
        self._plan, self._scheduler, self._files, self._options = plan, scheduler, files, options
        self._side_files = side_files_now(path for step in plan.steps for path in step.files.values())
        saved = (scheduler.journal.find(f"steps{step.number}") for step in reversed(plan.steps[:-1]))
        self.progress: Progress = next(filter(None, saved), Progress())
        #: How many steps an earlier run had finished.
        self.steps_done = len(self.progress.counters)
        #: The counters, added up over all steps.
        self.total = Counters()
        self._written_by_reducers: dict[Part, StagedFile] = {}
        self.tallies = Counters()
        for number, counters in enumerate(self.progress.counters):
            self.total.merge(counters)
            scheduler.emit(StepFinished(number, counters))

    def run(self, step: StepPlan, destination: Destination | None = None) -> Parts:
        """Run the step up to its last phase, and start that. Its parts arrive as its tasks finish."""
        self.progress.counters.append(Counters())
        self.progress.layouts.pop(MAIN_OUTPUT, None)
        sample: KeySample = []
        results = self._start_map(step, sample)
        if step.parts:
            runs = _gather_runs(step, results, sample)
            self._merge(step, runs)
            write = self._write_in_reducers(step, destination)
            tasks = splitting.reduce_tasks(self._plan, step, runs, sample, write)
            results = self._start(tasks)
            if not self._plan.limits.on_cluster:
                results = _freeing_runs(results, tasks, runs)
        return self._parts(step, results)

    def _write_in_reducers(self, step: StepPlan, destination: Destination | None) -> WriteTask | None:
        """How reduce tasks write their own parts, if they may. That saves a trip through scratch."""
        # Staged files do not outlive their run. A reducer in Python is slow, so --resume needs its work.
        if not (self._plan.limits.on_cluster and isinstance(destination, Folder)) or step.reducer.in_python:
            return None
        writer = PartWriter(self._plan, step, self._options.compress, Layouts())
        return self._write_task(step, writer, destination) if writer.can_write_while_reducing else None

    def _write_task(self, step: StepPlan, writer: PartWriter, folder: Folder) -> WriteTask:
        """A write task that has no parts yet."""
        return WriteTask(
            step.number, 0, (), self._options.compress, writer.layouts, folder.staging, folder.label
        )

    def _start_map(self, step: StepPlan, sample: KeySample) -> Iterator[TaskResult]:
        def start(tasks: Sequence[MapTask]) -> Iterator[TaskResult]:
            return self._start(
                splitting.SamplingTasks(tasks, sample, sample_size(step.parts)) if step.total_order else tasks
            )

        split_size = self._options.split_size
        if step.number > 0:
            parts, self.progress.pairs = list(self.progress.pairs.values()), {}
            return start(splitting.tasks_for_pairs(self._plan, step, parts, split_size))
        with self._blaming_changed_inputs():
            scans, limit = self._scan_inputs(), self._options.limit
            tasks = splitting.tasks_for_files(self._plan, self._files, split_size, scans, limit)
            decoding = DecodingTasks(self._plan, tasks)
            results = decoding.deleting_pieces(start(decoding))

        def then_check_inputs() -> Iterator[TaskResult]:
            with self._blaming_changed_inputs():
                yield from results
            check_unchanged(self._files)

        return then_check_inputs()

    def _scan_inputs(self) -> dict[int, list[Any]]:
        """On a cluster, run a split phase if some input must be read in order to cut it."""
        scans: dict[int, list[Any]] = {}
        if self._plan.limits.on_cluster and not self._options.limit:
            tasks = splitting.split_tasks(self._plan, self._files, self._options.split_size)
            for result in self._start(tasks) if tasks else ():
                for file_number, summary in result.scans:
                    scans.setdefault(file_number, []).extend(summary)
        return scans

    @contextlib.contextmanager
    def _blaming_changed_inputs(self) -> Iterator[None]:
        """If a record fails and its file has changed during the run, report the change instead."""
        try:
            yield
        except (InputError, JobError) as error:
            if not is_outage(error):
                check_unchanged(self._files)
            raise

    def _merge(self, step: StepPlan, runs: list[Run]) -> None:
        """Merge neighbouring runs, in place, until a reduce task can read all that are left."""
        while groups := splitting.runs_to_merge(self._plan, step, runs):
            tasks, merged = splitting.merge_tasks(self._plan, step, groups), [Run() for _ in groups]
            for result, (group, _) in zip(self._start(tasks), tasks.items):
                merged[group] += result.runs[0]
            runs[: sum(map(len, groups))] = merged

    def _parts(self, step: StepPlan, results: Iterator[TaskResult]) -> Parts:
        """The step's main output, and after the job's last step, the side outputs of all steps."""
        entries = (entry for result in results for entry in result.parts.items())
        for part, of_part in groupby(entries, itemgetter(0)):
            yield part, (chunk for _, chunks in of_part for chunk in chunks)
        check_unchanged(self._side_files)
        self._scheduler.emit(StepFinished(step.number, self.progress.counters[-1]))
        if self._plan.is_last(step):
            yield from self.progress.side_parts.items()

    def _start(self, tasks: Sequence[Task]) -> Iterator[TaskResult]:
        step = self._plan.steps[tasks[0].step]
        return (self._take(step, result) for result in self._scheduler.start(tasks))

    def _take(self, step: StepPlan, result: TaskResult) -> TaskResult:
        """Add a task's counters, side outputs and layouts to the job's."""
        self.progress.counters[-1].merge(result.counters)
        self.total.merge(result.counters)
        self.tallies.merge(result.tallies)
        for warning in result.warnings:
            self._scheduler.emit(Notice(warning))
        check_rejections(self.total, self._plan.max_bad_records, result.last_rejection)
        for part in [part for part in result.parts if part.output != MAIN_OUTPUT]:
            self.progress.side_parts.setdefault(part, []).extend(result.parts.pop(part))
        self._written_by_reducers |= result.files
        for output, layout in result.layouts.items():
            self.progress.layouts.add(output, layout, self._plan.format_of(step, output == MAIN_OUTPUT))
        return result

    def write(self, step: StepPlan, parts: Parts, destination: Destination) -> None:
        """Hand the parts to the destination, ready for its commit."""
        layouts = self.progress.layouts
        if not self._plan.is_last(step):  # A kept step's folder has no side outputs.
            layouts = Layouts({name: layout for name, layout in layouts.items() if name == MAIN_OUTPUT})
        writer = PartWriter(self._plan, step, self._options.compress, layouts)
        parts, names = writer.in_writing_order(parts), []
        if not (self._plan.limits.on_cluster and isinstance(destination, Folder)):
            destination.note_files(list(map(writer.name, destination.add_all(parts, writer))))
            return
        batches = splitting.batches_of_parts(self._plan, [(part, list(chunks)) for part, chunks in parts])
        write = self._write_task(step, writer, destination)
        tasks = [replace(write, number=number, parts=batch) for number, batch in enumerate(batches)]
        written = [result.files for result in self._scheduler.start(tasks)] if tasks else []
        for files in self._written_by_reducers, *written:
            for part, file in files.items():
                destination.accept(writer.name(part), file)
                names.append(writer.name(part))
        destination.note_files(names)

    def checkpoint(self, step: StepPlan, pairs: dict[Part, list[Chunk]]) -> None:
        """Keep a finished step's pairs for the next step, and delete the files that they came from."""
        journal, scratch = self._scheduler.journal, self._plan.scratch
        self.progress.pairs = pairs
        if is_saved := self.progress.is_durable and any(pairs.values()):
            journal.save(f"steps{step.number}", self.progress)
        journal.forget_tasks()
        scratch.remove(f"runs{step.number}")
        if is_saved:  # Otherwise --resume would have to start from the pairs of the step before.
            scratch.remove(f"pairs{step.number - 1}")


def _freeing_runs(
    results: Iterator[TaskResult], tasks: splitting.SpanTasks[ReduceTask], runs: list[Run]
) -> Iterator[TaskResult]:
    """Let go of what has been reduced, so that the output can take its memory."""
    for result, (_, (_, end)) in zip(results, tasks.items):
        for run in runs:
            forget_blocks_before(run, end)
        yield result


def _gather_runs(step: StepPlan, results: Iterator[TaskResult], sample: KeySample) -> list[Run]:
    """Wait for the map tasks. For a total order, their samples of keys are merged into `sample`."""
    runs: list[Run] = []
    for result in results:
        runs += result.runs
        if result.sample:
            sample[:] = merge_samples([sample, result.sample], sample_size(step.parts))
    return runs
