"""One run of a job, from its arguments to its committed output. Start reading at `Driver._execute`."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from mapmill import storage
from mapmill.columns import classes
from mapmill.formats.base import ReadSettings
from mapmill.model import events
from mapmill.model.errors import DamagedScratchError, JobError, UsageError
from mapmill.model.options import Options
from mapmill.model.step import Step
from mapmill.runtime.backends.executor import (
    Executor,
    JobRequirements,
    LocalExecutor,
    estimate_unpacked_bytes,
)
from mapmill.runtime.console import Console
from mapmill.runtime.interrupts import Interrupts
from mapmill.runtime.output.destinations import Destination, Printed
from mapmill.runtime.output.folder import Folder
from mapmill.runtime.output.kept import Kept
from mapmill.runtime.output.rename_commit import RenamedFolder
from mapmill.runtime.planning import memory
from mapmill.runtime.planning.compiling import plan_compiling
from mapmill.runtime.planning.explaining import explanations
from mapmill.runtime.planning.outline import outline
from mapmill.runtime.planning.plan import Plan, apply_options, plan_step, with_readers_for
from mapmill.runtime.planning.speculation import speculative_phases
from mapmill.runtime.profile import Profile
from mapmill.runtime.scheduling.journal import Journal
from mapmill.runtime.scheduling.phases import PhaseRunner
from mapmill.runtime.scheduling.scheduler import Scheduler
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.scratch.stored_pairs import stored_among
from mapmill.runtime.summary import Summary
from mapmill.runtime.tasks import stdout
from mapmill.runtime.tasks.key_kinds import unlike_keys
from mapmill.runtime.tasks.profiling import Sampler
from mapmill.runtime.tasks.running import is_outage
from mapmill.storage.listing import InputFile, listing_of
from mapmill.usercode.causes import cause_of
from mapmill.usercode.files import interactive_sources, standard_library_first
from mapmill.usercode.shipping import Shipper
from mapmill.usercode.worker_imports import stop_if_importing

#: Lists a job's input files. Any that it has to make first, such as a copy of stdin, go in scratch.
Source = Callable[[ScratchFolder], list[InputFile]]

_SMALL_INPUT, _WORTH_STORING_IN_TASKS = 1 << 20, 32 << 20


def destination_for(output: str, overwrite: bool) -> Destination:
    if not (output := storage.checked(output)):
        raise UsageError("the output's name is empty")
    if output == "-":
        return Printed()
    if storage.has_renames(output):
        return RenamedFolder(output, overwrite)
    if storage.is_s3(output):
        from mapmill.runtime.output.upload_commit import UploadedFolder

        return UploadedFolder(output, overwrite)
    from mapmill.runtime.output.copy_commit import CopiedFolder

    return CopiedFolder(output, overwrite)


class Driver:
    """Runs one job once, in the calling process: it plans the job, runs its phases, writes and commits.

    The output appears only if the whole job succeeds. However the run ends, its workers are stopped and
    its temporary files are removed. The scratch folder stays only after a failure that --resume can go on
    from, or if it holds the result.
    """

    def __init__(self, steps: Sequence[Step], destination: Destination, options: Options) -> None:
        self._destination, self._options = destination, options
        self._interrupts, self._cleanup = Interrupts(), contextlib.ExitStack()
        self._listeners: list[Callable[[events.Event], None]] = [Console(options.quiet), *options.listeners]
        self._steps = apply_options(steps, options, self._emit)
        self._journal: Journal | None = None
        self._value_classes: dict[str, type] = {}
        if options.cluster is not None and options.scratch is None and destination.path:
            # The folder that will hold the output is the only one that every worker is sure to reach.
            self._scratch = ScratchFolder.choose(storage.split(destination.path)[0], destination.path, True)
        else:
            self._scratch = ScratchFolder.choose(options.scratch, destination.path or "-")

    def run(self, source: Source) -> Summary:
        stop_if_importing()
        try:
            with self._interrupts, self._cleanup:
                self._cleanup.enter_context(stdout.switched())
                self._cleanup.enter_context(standard_library_first())
                self._cleanup.push(lambda _, error, __: self._leave_scratch(error))
                try:
                    summary = self._profiled(source) if self._options.profile else self._execute(source)
                except storage.StoreError as error:
                    raise JobError(f"a store did not answer: {error.strerror}") from None
                except JobError as error:
                    raise error from cause_of(error)
                finally:
                    self._interrupts.start_cleaning_up()
        except BaseException as error:
            self._emit(events.JobFailed(str(error) if isinstance(error, Exception) else "interrupted"))
            raise
        for event in summary.closing_events(self._destination.label):
            self._emit(event)
        return summary

    def _profiled(self, source: Source) -> Summary:
        """A job that fails or is interrupted also gets its profile, of the tasks that have finished."""
        self._listeners.append(profile := Profile())
        try:
            with (sampler := Sampler()):
                return self._execute(source)
        finally:
            profile.add(sampler.seconds)
            self._emit(profile.event())

    def _execute(self, source: Source) -> Summary:
        # 1. Plan: check the outputs, list the inputs, and decide how and where each step will run.
        memory.check_budget(self._options)
        kept_steps = self._kept_step_folders(self._options.overwrite or self._options.resume)
        plan, needs, executor = self._plan(source, [self._destination, *kept_steps])
        plan, scheduler = self._start(plan, needs, executor)
        phases = PhaseRunner(plan, scheduler, needs.files, self._options)

        # 2. Run the phases. Each step but the last leaves its pairs for the next one to map.
        *earlier_steps, last_step = plan.steps
        for step in earlier_steps[phases.steps_done :]:
            pairs = {part: list(chunks) for part, chunks in phases.run(step)}
            if kept_steps:
                phases.write(step, pairs.items(), kept_steps[step.number])
                kept_steps[step.number].commit()
            phases.checkpoint(step, pairs)
            del pairs  # The next step frees them as it maps them.
        parts = phases.run(last_step, self._destination)

        # 3. Write. The last phase is still under way, so writing overlaps with reducing.
        phases.write(last_step, parts, self._destination)

        # 4. Commit: publish all the parts at once.
        self._destination.commit()
        for line in explanations(plan.steps, phases.tallies) if plan.explains else ():
            self._emit(events.Notice(line))
        for warning in unlike_keys(plan.steps[0], phases.tallies):
            self._emit(events.Notice(warning))
        return Summary(plan.steps, phases.total, phases.progress.counters, phases.progress.layouts)

    def _plan(self, source: Source, outputs: list[Destination]) -> tuple[Plan, JobRequirements, Executor]:
        options, keeps_steps = self._options, len(outputs) > 1
        for output in outputs:
            output.check()
        files = source(self._scratch)
        is_small = estimate_unpacked_bytes(files) < _SMALL_INPUT

        shipper = Shipper(
            {token: kind for each in stored_among(files) for token, kind in each.classes.items()}
        )
        steps = [plan_step(number, step, shipper) for number, step in enumerate(self._steps)]
        steps[0] = with_readers_for(steps[0], files)
        self._value_classes = shipper.classes
        for step in steps if keeps_steps else steps[-1:]:
            step.output_format.check_codec(options.compress)
        self._cleanup.enter_context(classes.using(shipper.classes))
        compiles_late = is_small and not options.explain
        if options.explain or options.vectorize:
            steps = plan_compiling(steps, self._steps, options, None if compiles_late else files)

        # Only a worker process can be killed at a timeout, and only workers share one seed for hash().
        workers_only = options.task_timeout is not None
        # A job that a library's setting keeps in this process has one seed too.
        workers_only |= shipper.contents.calls_hash and not shipper.contents.library_settings.only_here
        workers_only |= any(step.needs_own_process for step in steps)
        found = shipper.contents, list(shipper.classes.values())
        needs = JobRequirements(self._steps, steps, files, outputs, *found, is_small, workers_only)
        executor = self._cleanup.enter_context(contextlib.closing(self._choose_executor()))
        limits = executor.limits(needs)
        for output in outputs:
            self._cleanup.callback(output.abort)
            output.begin(files, needs.side_files)
        plan = Plan(
            steps=steps,
            limits=limits,
            scratch=self._scratch,
            read_settings=ReadSettings.of(options),
            input_names=tuple(file.name for file in files),
            input_paths=tuple(file.address for file in files),
            listing=listing_of(files, options),
            max_bad_records=options.max_bad_records,
            writes_files=self._destination.takes_files,
            observed=events.Detail.wanted_by(options.listeners),
            sources=interactive_sources(),
            output_path=None if storage.is_url(self._destination.path or "") else self._destination.path,
            settings=shipper.settings,
            has_folder=isinstance(self._destination, Folder),
            stores_pairs=isinstance(self._destination, Kept) and needs.input_bytes > _WORTH_STORING_IN_TASKS,
            keeps_steps=keeps_steps,
            explains=options.explain,
            profiles=options.profile,
            compiles_late=compiles_late,
        )
        return plan, needs, executor

    def _choose_executor(self) -> Executor:
        if self._options.cluster is None:
            return LocalExecutor(self._options, self._emit)
        from mapmill.runtime.backends.dask.cluster import DaskExecutor

        return DaskExecutor(self._options, self._emit)

    def _start(self, plan: Plan, needs: JobRequirements, executor: Executor) -> tuple[Plan, Scheduler]:
        """Open the journal and start the backend. For --resume, the plan takes on the earlier run's files."""
        self._journal = journal = self._open_journal(plan, needs, executor)
        self._cleanup.callback(journal.close)
        limits = plan.limits
        if limits.on_cluster:
            # A resumed job must be cut into the same tasks as before, however many workers there are now.
            limits = replace(limits, workers=journal.setdefault("slots", limits.workers))
        plan = replace(plan, scratch=self._scratch, limits=limits)
        backend = self._cleanup.enter_context(contextlib.closing(executor.start(needs, plan)))
        speculative = (
            speculative_phases(self._steps, plan.steps, needs.value_classes) if limits.on_cluster else ()
        )
        scheduler = Scheduler(backend, journal, self._emit, speculative)
        if journal.is_resumed:
            from mapmill.runtime.scheduling.resuming import drop_damaged_work

            drop_damaged_work(plan, scheduler)
        titles, outlines = [step.title for step in plan.steps], list(map(outline, self._steps, plan.steps))
        self._emit(
            events.JobStarted(
                titles, len(needs.files), needs.input_bytes, limits.workers, limits.budget, outlines
            )
        )
        return plan, scheduler

    def _open_journal(self, plan: Plan, needs: JobRequirements, executor: Executor) -> Journal:
        """With --resume, take over the scratch folder of an unfinished run of the same job."""
        options = self._options
        digest = functools.cache(lambda: self._fingerprint(plan, needs, executor))

        def can_resume(earlier: bytes) -> bool:
            from mapmill.usercode.fingerprint import still_holds

            return still_holds(earlier, digest())

        if options.resume or (not needs.is_small and any(step.in_python for step in plan.steps)):
            digest()  # Take it now, in case the user edits their code while the job runs.
        if adopted := self._scratch.clear_dead_runs(can_resume if options.resume else None):
            self._cleanup.callback(storage.remove_folder, self._scratch.path)
            self._scratch = adopted
        elif options.resume:
            # With nothing to resume, any kept steps belong to a finished run, and need --overwrite.
            for folder in self._kept_step_folders(options.overwrite):
                folder.check()
            self._emit(
                events.Notice("no unfinished run has the same job, inputs and settings; starting afresh")
            )
        return Journal(self._scratch, digest, is_resumed=adopted is not None)

    def _fingerprint(self, plan: Plan, needs: JobRequirements, executor: Executor) -> bytes:
        """A digest of everything that must be unchanged for a later run to reuse this run's work."""
        from mapmill.usercode.fingerprint import fingerprint

        if any(file.version is None for file in needs.files):
            return os.urandom(32)  # We could not tell whether such a file has changed, so nothing matches.
        options = replace(
            self._options, resume=False, overwrite=False, quiet=False, listeners=(), cluster=None
        )
        limits = None if plan.limits.on_cluster else plan.limits  # A cluster's workers come and go.
        facts = options, limits, repr(needs.files), list(self._value_classes), self._destination.takes_files
        seed = executor.hash_seed(needs, plan) if needs.may_show_seed else None
        return fingerprint((self._steps, *facts, seed), needs.side_files)

    def _kept_step_folders(self, overwrite: bool) -> list[Destination]:
        """Where --keep-steps saves the output of each step but the last."""
        if (folder := self._options.keep_steps) is None:
            return []
        if self._destination.path and storage.holds(self._destination.path, storage.checked(folder)):
            raise UsageError("--keep-steps needs a folder outside the output")
        return [
            destination_for(storage.join(folder, f"step-{n}"), overwrite) for n in range(1, len(self._steps))
        ]

    def _leave_scratch(self, error: BaseException | None) -> None:
        can_resume = is_outage(error) or isinstance(error, DamagedScratchError)
        if can_resume and self._journal and self._journal.is_started:
            self._scratch.release()
            self._emit(events.Notice("finished tasks are kept: run the job again with --resume"))
        elif error is None and isinstance(self._destination, Kept):
            self._destination.take_over(self._scratch, len(self._steps) - 1, self._value_classes)
        else:
            self._scratch.remove_all()

    def _emit(self, event: events.Event) -> None:
        if isinstance(event, events.TaskFinished):
            self._interrupts.check()
        for listener in self._listeners:
            listener(event)
