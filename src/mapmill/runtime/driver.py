"""One run of a job, from its arguments to its committed output."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mapmill.columns import kernel
from mapmill.formats import storage
from mapmill.formats.base import OutputFormat, ReadSettings
from mapmill.formats.compression import check_codec, codec_of
from mapmill.formats.listing import InputFile, list_inputs
from mapmill.model import counters, events
from mapmill.model.counters import FRAMEWORK, Counters
from mapmill.model.description import Step
from mapmill.model.errors import MapmillError, UsageError
from mapmill.model.options import Options, show_size
from mapmill.runtime import memory, observing, surroundings
from mapmill.runtime.backends import Backend, InlineAtFirst, Threads
from mapmill.runtime.commit import LocalFolder
from mapmill.runtime.console import Console, counted
from mapmill.runtime.destinations import Destination, PartWriter, Printed
from mapmill.runtime.journal import Journal
from mapmill.runtime.plan import Plan, StepPlan, apply_options, plan_step
from mapmill.runtime.scheduler import Scheduler
from mapmill.runtime.scope import Chunk, Host, Part
from mapmill.runtime.scratch import ScratchFolder
from mapmill.runtime.shipping import Shipper, interactive_sources
from mapmill.runtime.stepping import Stepper
from mapmill.runtime.tasks import scratch_error
from mapmill.runtime.vectorized import vectorize_steps
from mapmill.shuffle.spool import Allowance

#: Finds a job's input files. Any that it has to make go in the scratch folder.
Source = Callable[[ScratchFolder], list[InputFile]]

_SMALL_INPUT = 1 << 20  # Below this, starting workers would take longer than the job.
_INLINE_SECONDS = 0.3
_RESUMABLE_AFTER_SECONDS = 10  # From then on, finished tasks go to disk even if memory would hold them.


@dataclass(frozen=True)
class Summary:
    counters: Counters
    steps: list[Counters]
    output_format: OutputFormat


def destination_for(output: str, overwrite: bool) -> Destination:
    if not output:
        raise UsageError("the output's name is empty")
    return Printed() if output == "-" else LocalFolder(output, overwrite)


def arguments_as_source(arguments: Sequence[str]) -> Source:
    def save_stream(scratch: ScratchFolder, argument: str) -> str:
        name, copy = scratch.create("input")
        with (
            copy,
            contextlib.nullcontext(sys.stdin.buffer) if argument == "-" else open(argument, "rb") as stream,
        ):
            shutil.copyfileobj(stream, copy)
        return scratch.file(name)

    return lambda scratch: list_inputs(arguments, functools.partial(save_stream, scratch))


class Driver:
    def __init__(self, steps: Sequence[Step], destination: Destination, options: Options) -> None:
        self._destination, self._options = destination, options
        self._listeners: list[Callable[[events.Event], None]] = [Console(options.quiet), *options.listeners]
        self._steps = apply_options(steps, options, self._emit)
        self._scratch = ScratchFolder.choose(options.scratch, destination.path or "-")

    def _emit(self, event: events.Event) -> None:
        for listener in self._listeners:
            listener(event)

    def run(self, source: Source) -> Summary:
        try:
            with contextlib.ExitStack() as self._cleanup:
                self._cleanup.enter_context(surroundings.sigterm_as_exception())
                self._cleanup.enter_context(surroundings.print_to_stderr())
                self._cleanup.callback(self._scratch.remove_all)
                summary = self._run(source)
        except BaseException as error:
            self._emit(events.JobFailed(str(error) if isinstance(error, Exception) else "interrupted"))
            raise
        self._say_how_it_went(summary)
        return summary

    def _run(self, source: Source) -> Summary:
        options, destination = self._options, self._destination
        check_codec(options.compress)
        memory.check_budget(options)
        self._kept = self._kept_step_folders()
        for output in destination, *self._kept:
            output.check()
        files = source(self._scratch)
        is_small = sum(file.size * (4 if codec_of(file.name) else 1) for file in files) < _SMALL_INPUT
        shipper = Shipper()
        self._cleanup.callback(shipper.restore_classes)
        runnable = vectorize_steps(self._steps, options, is_small, self._emit)
        steps = [plan_step(number, step, shipper) for number, step in enumerate(runnable)]
        needs_processes = options.task_timeout is not None or any(step.in_python for step in steps)
        limits = memory.plan_limits(options, needs_processes)
        if options.workers and limits.workers < options.workers:
            self._emit(
                events.Notice(f"{show_size(limits.budget)} has room for {counted(limits.workers, 'worker')}")
            )
        for output in destination, *self._kept:
            self._cleanup.callback(output.abort)
            output.begin(files, [path for step in steps for path in step.files.values()])
        self._plan = Plan(
            steps,
            limits,
            self._scratch,
            ReadSettings(options.encoding, options.errors, options.skip_header),
            tuple(file.name for file in files),
            tuple(file.path for file in files),
            options.max_bad_records,
            destination.takes_files,
            observing.detail_wanted(options.listeners),
            interactive_sources(),
        )
        try:
            return self._execute(files, needs_processes, is_small)
        except (MapmillError, BrokenPipeError):
            raise
        except OSError as error:
            raise scratch_error(self._scratch.path, error) from None

    def _execute(self, files: list[InputFile], needs_processes: bool, is_small: bool) -> Summary:
        plan, options = self._plan, self._options
        titles, size = [step.title for step in plan.steps], sum(file.size for file in files)
        journal = self._open_journal(files, is_small)
        if not is_small:
            self._compile_kernels()
        limits, outlines = plan.limits, list(map(observing.outline, self._steps, plan.steps))
        self._emit(events.JobStarted(titles, len(files), size, limits.workers, limits.budget, outlines))
        backend = self._backend(needs_processes, is_small)
        self._cleanup.callback(backend.close)
        stepper = Stepper(
            plan, Scheduler(backend, journal, self._emit, options.task_timeout), files, options.split_size
        )
        writer = PartWriter(self._scratch, plan.steps[-1].output_format, options.compress)
        for part, chunks in stepper.run(self._keep_step):
            self._destination.add(part, chunks, writer)
        self._destination.commit()
        return Summary(stepper.total, stepper.progress.counters, plan.steps[-1].output_format)

    def _open_journal(self, files: list[InputFile], is_small: bool) -> Journal:
        options, plan = self._options, self._plan

        @functools.cache
        def digest() -> bytes:
            from mapmill.runtime.fingerprint import fingerprint

            settings = replace(
                options, resume=False, overwrite=False, quiet=False, listeners=(), cluster=None
            )
            side_files = [path for step in plan.steps for path in step.files.values()]
            return fingerprint((self._steps, settings, plan.limits, repr(files)), side_files)

        if not is_small and any(step.in_python for step in plan.steps):
            digest()  # Now, in case the user edits their code while it runs.
        resumed = self._scratch.clear_dead_runs(digest() if options.resume else None)
        if options.resume and not resumed:
            self._emit(
                events.Notice("no unfinished run has the same job, inputs and settings; starting afresh")
            )
        return Journal(self._scratch, digest, resumed)

    def _compile_kernels(self) -> None:
        if kernel.mode == "auto":
            from mapmill.columns import linker

            if linker.uncompiled():
                self._emit(
                    events.Notice("compiling for this machine; later runs will not wait", important=False)
                )
                linker.compile_missing()

    def _backend(self, needs_processes: bool, is_small: bool) -> Backend:
        plan, options = self._plan, self._options
        host = Host(plan, Allowance(plan.limits.keep_bytes, time.monotonic() + _RESUMABLE_AFTER_SECONDS))

        def workers() -> Backend:
            if not needs_processes:
                return Threads(host)
            from mapmill.runtime.processes import Processes

            return Processes(plan, wait_for_start=options.task_timeout is not None)

        if options.task_timeout is None and plan.limits.workers == 1:
            return InlineAtFirst(host, workers, math.inf)
        if options.task_timeout is None and is_small and options.workers is None:
            return InlineAtFirst(host, workers, _INLINE_SECONDS)
        return workers()

    def _kept_step_folders(self) -> list[Destination]:
        folder, replaces = self._options.keep_steps, self._options.overwrite or self._options.resume
        if folder is None:
            return []
        if self._destination.path and (os.path.realpath(folder) + os.sep).startswith(
            self._destination.path + os.sep
        ):
            raise UsageError("--keep-steps needs a folder outside the output")
        return [
            destination_for(storage.join(folder, f"step-{n}"), replaces) for n in range(1, len(self._steps))
        ]

    def _keep_step(self, step: StepPlan, parts: dict[Part, list[Chunk]]) -> None:
        if self._kept:
            writer = _EncodingWriter(self._scratch, step.output_format, self._options.compress)
            for part, chunks in parts.items():
                self._kept[step.number].add(part, chunks, writer)
            self._kept[step.number].commit()

    def _say_how_it_went(self, summary: Summary) -> None:
        read = summary.steps[0][FRAMEWORK][counters.MAP_INPUT_RECORDS]
        written = 0
        for number, (step, counts) in enumerate(zip(self._plan.steps, summary.steps), 1):
            counts_of = counts[FRAMEWORK]
            taken, mapped = counts_of[counters.MAP_INPUT_RECORDS], counts_of[counters.MAP_OUTPUT_RECORDS]
            written = counts_of[counters.REDUCE_OUTPUT_RECORDS] if step.parts else mapped
            if taken and not written:
                who = f"step {number}" if len(summary.steps) > 1 else "the job"
                silent = "reducer" if mapped else "mapper"
                self._emit(
                    events.Notice(f"{who} read {counted(taken, 'record')}, but its {silent} emitted no pairs")
                )
        if skipped := summary.counters[FRAMEWORK][counters.MAP_SKIPPED_RECORDS]:
            label = self._destination.label
            where = f"see {storage.join(label, '_rejected')}" if label else "an output folder would keep them"
            self._emit(events.Notice(f"skipped {counted(skipped, 'bad record')}; {where}"))
        self._emit(events.JobFinished(self._destination.label, read, written, summary.counters))


class _EncodingWriter(PartWriter):
    """For a step whose chunks are pairs on their way to the next step."""

    def values(self, chunks: Any) -> Any:
        return (self._format.encode(*pairs) for pairs in super().values(chunks))
