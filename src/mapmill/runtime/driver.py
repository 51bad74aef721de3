"""One run of a job, from its arguments to its committed output."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mapmill import storage
from mapmill.columns import classes
from mapmill.formats.base import InputFormat, OutputFormat, ReadSettings
from mapmill.model import events
from mapmill.model.counters import Counters
from mapmill.model.errors import DamagedScratchError, JobError, UsageError
from mapmill.model.options import Options
from mapmill.model.step import Step
from mapmill.runtime.backends.executor import Executor, JobRequirements, LocalExecutor
from mapmill.runtime.console import Console
from mapmill.runtime.interrupts import Interrupts
from mapmill.runtime.output.destinations import Destination, Printed
from mapmill.runtime.output.part_writer import EncodingWriter, PartWriter
from mapmill.runtime.output.parts import MAIN_OUTPUT, Layouts, Part
from mapmill.runtime.output.rename_commit import RenamedFolder
from mapmill.runtime.planning import memory
from mapmill.runtime.planning.plan import Plan, StepPlan, apply_options, plan_step
from mapmill.runtime.planning.vectorized import vectorize_steps
from mapmill.runtime.scheduling.journal import Journal
from mapmill.runtime.scheduling.phases import PhaseRunner
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.summary import closing_events
from mapmill.runtime.tasks import sampling, stdout
from mapmill.runtime.tasks.running import is_outage
from mapmill.storage.compression import codec_of
from mapmill.storage.listing import InputFile, copy_stream, list_inputs
from mapmill.usercode.files import interactive_sources, standard_library_first
from mapmill.usercode.library_settings import stop_if_importing
from mapmill.usercode.shipping import Shipper

#: Finds a job's input files. Any that it has to make go in the scratch folder.
Source = Callable[[ScratchFolder], list[InputFile]]

_SMALL_INPUT = 1 << 20


@dataclass(frozen=True)
class Summary:
    counters: Counters
    steps: list[Counters]
    output_format: OutputFormat
    layouts: Layouts


def destination_for(output: str, overwrite: bool) -> Destination:
    if not (output := storage.checked(output)):
        raise UsageError("the output's name is empty")
    if output == "-":
        return Printed()
    if storage.has_renames(output):
        return RenamedFolder(output, overwrite)
    from mapmill.runtime.output.copy_commit import CopiedFolder

    return CopiedFolder(output, overwrite)


def arguments_as_source(arguments: Sequence[str]) -> Source:
    def save_stream(scratch: ScratchFolder, argument: str) -> str:
        name, copy = scratch.create("input")
        with copy:
            copy_stream(argument, copy)
        return scratch.file(name)

    checked = list(map(storage.checked, arguments))
    return lambda scratch: list_inputs(checked, functools.partial(save_stream, scratch))


class Driver:
    def __init__(self, steps: Sequence[Step], destination: Destination, options: Options) -> None:
        self._destination, self._options = destination, options
        self._interrupts = Interrupts()
        self._listeners: list[Callable[[events.Event], None]] = [Console(options.quiet), *options.listeners]
        self._steps = apply_options(steps, options, self._emit)
        if options.cluster is not None and options.scratch is None and destination.path:
            # The output's place is the one that every worker is sure to reach.
            self._scratch = ScratchFolder.choose(storage.split(destination.path)[0], destination.path, True)
        else:
            self._scratch = ScratchFolder.choose(options.scratch, destination.path or "-")

    def _emit(self, event: events.Event) -> None:
        if isinstance(event, events.TaskFinished):
            self._interrupts.check()
        for listener in self._listeners:
            listener(event)

    def run(self, source: Source) -> Summary:
        stop_if_importing()
        try:
            with self._interrupts, contextlib.ExitStack() as self._cleanup:
                self._cleanup.enter_context(stdout.switched())
                self._cleanup.enter_context(standard_library_first())
                self._cleanup.push(lambda _, error, __: self._leave_scratch(error))
                summary = self._run(source)
        except BaseException as error:
            self._emit(events.JobFailed(str(error) if isinstance(error, Exception) else "interrupted"))
            raise
        for event in closing_events(
            self._plan.steps, summary.steps, summary.counters, self._destination.label
        ):
            self._emit(event)
        return summary

    def _leave_scratch(self, error: BaseException | None) -> None:
        can_go_on = is_outage(error) or isinstance(error, DamagedScratchError)
        if can_go_on and self._journal and self._journal.is_started:
            self._scratch.release()
            self._emit(events.Notice("finished tasks are kept: run the job again with --resume"))
        else:
            self._scratch.remove_all()

    def _run(self, source: Source) -> Summary:
        self._journal: Journal | None = None
        memory.check_budget(self._options)
        self._kept = self._kept_step_folders(self._options.overwrite or self._options.resume)
        try:
            return self._execute(self._prepare(source))
        except storage.StoreError as error:
            raise JobError(f"a store did not answer: {error.strerror}") from None
        finally:
            self._interrupts.start_cleaning_up()

    def _prepare(self, source: Source) -> JobRequirements:
        options, outputs = self._options, [self._destination, *self._kept]
        for output in outputs:
            output.check()
        files = source(self._scratch)
        is_small = sum(file.size * (4 if codec_of(file.name) else 1) for file in files) < _SMALL_INPUT
        shipper = Shipper()
        runnable = vectorize_steps(self._steps, options, is_small, self._emit, files)
        steps = [plan_step(number, *both, shipper) for number, both in enumerate(zip(self._steps, runnable))]
        for step in steps if self._kept else steps[-1:]:
            step.output_format.check_codec(options.compress)
        self._cleanup.enter_context(classes.using(shipper.classes))
        # Workers share one seed for hash(); this process has another.
        workers_only = options.task_timeout is not None or shipper.contents.calls_hash
        needs_processes = workers_only or any(step.in_python for step in steps)
        used: list[InputFormat | OutputFormat] = [
            *steps[0].input_formats.values(),
            *(step.output_format for step in steps),
        ]
        arrow_bytes = memory.ARROW * any(each.uses_arrow for each in used)
        needs = JobRequirements(
            self._steps,
            files,
            outputs,
            needs_processes,
            workers_only,
            is_small,
            arrow_bytes,
            shipper.contents,
        )
        self._executor = self._open_executor()
        self._cleanup.callback(self._executor.close)
        limits = self._executor.limits(needs)
        for output in outputs:
            self._cleanup.callback(output.abort)
            output.begin(files, [path for step in steps for path in step.files.values()])
        self._plan = Plan(
            steps,
            limits,
            self._scratch,
            ReadSettings(options.encoding, options.errors, options.skip_header),
            tuple(file.name for file in files),
            tuple(file.address for file in files),
            options.max_bad_records,
            self._destination.takes_files,
            sampling.detail_wanted(options.listeners),
            interactive_sources(),
            None if storage.is_url(self._destination.path or "") else self._destination.path,
            shipper.settings,
            bool(self._kept),
        )
        return needs

    def _open_executor(self) -> Executor:
        if self._options.cluster is None:
            return LocalExecutor(self._options, self._emit)
        from mapmill.runtime.backends.dask.cluster import DaskExecutor

        return DaskExecutor(self._options, self._emit)

    def _execute(self, needs: JobRequirements) -> Summary:
        self._journal = journal = self._open_journal(needs)
        self._cleanup.callback(journal.close)
        plan, scheduler = self._executor.start(needs, replace(self._plan, scratch=self._scratch), journal)
        self._cleanup.callback(scheduler.backend.close)
        if self._is_resumed:
            from mapmill.runtime.scheduling.resuming import drop_damaged_work

            drop_damaged_work(plan, scheduler)
        self._plan, last = plan, plan.steps[-1]
        titles, size = [step.title for step in plan.steps], sum(file.size for file in needs.files)
        limits, outlines = plan.limits, list(map(sampling.outline, self._steps, plan.steps))
        self._emit(events.JobStarted(titles, len(needs.files), size, limits.workers, limits.budget, outlines))
        phases = PhaseRunner(plan, scheduler, needs.files, self._options.split_size)
        layouts = phases.progress.layouts
        writer = PartWriter(plan, last.output_format, self._options.compress, layouts)
        parts = phases.run(functools.partial(self._keep_step, layouts))
        self._executor.write(last, writer.in_writing_order(parts), writer, self._destination)
        self._destination.commit()
        return Summary(phases.total, phases.progress.counters, last.output_format, layouts)

    def _open_journal(self, needs: JobRequirements) -> Journal:
        options, plan = self._options, self._plan

        @functools.cache
        def digest() -> bytes:
            from mapmill.usercode.fingerprint import fingerprint

            if any(file.version is None for file in needs.files):  # Nothing shows that it is unchanged.
                return os.urandom(32)
            settings = replace(
                options, resume=False, overwrite=False, quiet=False, listeners=(), cluster=None
            )
            limits = plan.limits if options.cluster is None else None  # A cluster's workers come and go.
            side_files = [path for step in plan.steps for path in step.files.values()]
            return fingerprint((self._steps, settings, limits, repr(needs.files)), side_files)

        def can_resume(earlier: bytes) -> bool:
            from mapmill.usercode.fingerprint import still_holds

            return still_holds(earlier, digest())

        if options.resume or (not needs.is_small and any(step.in_python for step in plan.steps)):
            digest()  # Now, in case the user edits their code while it runs.
        adopted = self._scratch.clear_dead_runs(can_resume if options.resume else None)
        self._is_resumed = adopted is not None
        if adopted:
            self._cleanup.callback(storage.remove_folder, self._scratch.path)
            self._scratch = adopted
        elif options.resume:
            for folder in self._kept_step_folders(options.overwrite):  # They are not a killed run's.
                folder.check()
            self._emit(
                events.Notice("no unfinished run has the same job, inputs and settings; starting afresh")
            )
        return Journal(self._scratch, digest, self._is_resumed)

    def _kept_step_folders(self, replaces: bool) -> list[Destination]:
        if (folder := self._options.keep_steps) is None:
            return []
        if self._destination.path and storage.holds(self._destination.path, storage.checked(folder)):
            raise UsageError("--keep-steps needs a folder outside the output")
        return [
            destination_for(storage.join(folder, f"step-{n}"), replaces) for n in range(1, len(self._steps))
        ]

    def _keep_step(self, layouts: Layouts, step: StepPlan, parts: dict[Part, list[Chunk]]) -> None:
        if self._kept:
            own = Layouts({output: layout for output, layout in layouts.items() if output == MAIN_OUTPUT})
            writer = EncodingWriter(self._plan, step.output_format, self._options.compress, own)
            self._executor.write(
                step, writer.in_writing_order(parts.items()), writer, self._kept[step.number]
            )
            self._kept[step.number].commit()
