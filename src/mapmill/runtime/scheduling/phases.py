"""Take a planned job through its steps: map, merge and reduce, then the next."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

from mapmill.model.counters import Counters
from mapmill.model.errors import InputError, JobError
from mapmill.model.events import StepFinished
from mapmill.runtime.output.parts import MAIN_OUTPUT, Layouts, Part
from mapmill.runtime.planning.plan import Plan, StepPlan
from mapmill.runtime.scheduling import splitting
from mapmill.runtime.scheduling.scheduler import Scheduler
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.tasks.attempt import TaskResult, check_rejections
from mapmill.runtime.tasks.running import Task, is_outage
from mapmill.shuffle.ranges import KeySample, merge_samples, sample_size
from mapmill.shuffle.runs import Run
from mapmill.shuffle.spool import Stored
from mapmill.storage.changes import check_unchanged, side_files_now
from mapmill.storage.listing import InputFile

PartStream = Iterator[tuple[Part, Iterator[Chunk]]]


@dataclass
class Progress:
    """What the steps so far have left. The journal keeps it between steps."""

    counters: list[Counters] = field(default_factory=list)
    pairs: dict[Part, list[Chunk]] = field(default_factory=dict)
    side_parts: dict[Part, list[Chunk]] = field(default_factory=dict)
    #: Of the side outputs, and of the current step's main output.
    layouts: Layouts = field(default_factory=Layouts)

    @property
    def durable(self) -> bool:
        parts = (*self.pairs.values(), *self.side_parts.values())
        return all(isinstance(chunk.ref, Stored) for chunks in parts for chunk in chunks)


class PhaseRunner:
    def __init__(self, plan: Plan, scheduler: Scheduler, files: Sequence[InputFile], split_size: int) -> None:
        self._plan, self._scheduler, self._files, self._split_size = plan, scheduler, files, split_size
        self._side_files = side_files_now(path for step in plan.steps for path in step.files.values())
        saved = (scheduler.journal.find(f"steps{step.number}") for step in reversed(plan.steps[:-1]))
        self.progress: Progress = next(filter(None, saved), Progress())
        self.total = Counters()
        for number, counters in enumerate(self.progress.counters):
            self.total.merge(counters)
            scheduler.emit(StepFinished(number, counters))

    def run(self, keep_step: Callable[[StepPlan, dict[Part, list[Chunk]]], None]) -> PartStream:
        """The job's parts, the main output first. Read each part's chunks before asking for the next."""
        progress, scratch, journal = self.progress, self._plan.scratch, self._scheduler.journal
        for step in self._plan.steps[len(progress.counters) : -1]:
            progress.pairs = {part: list(chunks) for part, chunks in self._run_step(step)}
            keep_step(step, progress.pairs)
            if saved := progress.durable and any(progress.pairs.values()):
                journal.save(f"steps{step.number}", progress)
            journal.forget_tasks()
            scratch.remove(f"runs{step.number}")
            if saved:
                scratch.remove(f"pairs{step.number - 1}")
        yield from self._run_step(self._plan.steps[-1])
        yield from ((part, iter(chunks)) for part, chunks in progress.side_parts.items())

    def _run_step(self, step: StepPlan) -> PartStream:
        self.progress.counters.append(Counters())
        self.progress.layouts.pop(MAIN_OUTPUT, None)
        pieces = (entry for result in self._last_phase(step) for entry in result.parts.items())
        for part, entries in groupby(pieces, itemgetter(0)):
            yield part, (chunk for _, chunks in entries for chunk in chunks)
        check_unchanged(self._side_files)
        self._scheduler.emit(StepFinished(step.number, self.progress.counters[-1]))

    def _last_phase(self, step: StepPlan) -> Iterator[TaskResult]:
        """The results of the phase that writes the step's output."""
        runs: list[Run] = []
        sample: KeySample = []
        for result in self._map_files() if step.number == 0 else self._map_pairs(step):
            runs += result.runs
            sample = (
                merge_samples([sample, result.sample], sample_size(step.parts)) if result.sample else sample
            )
            if not step.parts:
                yield result
        if step.parts:
            while groups := splitting.runs_to_merge(self._plan, step, runs):
                merges, merged = splitting.merge_tasks(self._plan, step, groups), [Run() for _ in groups]
                for result, (group, _) in zip(self._run_phase(merges), merges.items):
                    merged[group] += result.runs[0]
                runs[: sum(map(len, groups))] = merged
            yield from self._run_phase(splitting.reduce_tasks(self._plan, step, runs, sample))

    def _map_files(self) -> Iterator[TaskResult]:
        try:
            yield from self._run_phase(splitting.tasks_for_files(self._plan, self._files, self._split_size))
        except (InputError, JobError) as error:
            if not is_outage(error):
                check_unchanged(self._files)  # A change may be what spoiled the record.
            raise
        check_unchanged(self._files)

    def _map_pairs(self, step: StepPlan) -> Iterator[TaskResult]:
        parts, self.progress.pairs = list(self.progress.pairs.values()), {}
        return self._run_phase(splitting.tasks_for_pairs(self._plan, step, parts, self._split_size))

    def _run_phase(self, tasks: Sequence[Task]) -> Iterator[TaskResult]:
        for result in self._scheduler.run(tasks):
            self.progress.counters[-1].merge(result.counters)
            check_rejections(
                self.total.merge(result.counters), self._plan.max_bad_records, result.last_rejection
            )
            for part in [part for part in result.parts if part.output != MAIN_OUTPUT]:
                self.progress.side_parts.setdefault(part, []).extend(result.parts.pop(part))
            for output, layout in result.layouts.items():
                output_format = self._plan.format_of(self._plan.steps[tasks[0].step], output == MAIN_OUTPUT)
                self.progress.layouts.add(output, layout, output_format)
            yield result
