"""Choose the limits and the backend for a job, on this machine or on a cluster."""

from __future__ import annotations

import math
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

from mapmill import storage
from mapmill.kernels import kernel
from mapmill.model.errors import InputError, JobError, UsageError
from mapmill.model.events import Event, Notice
from mapmill.model.messages import counted
from mapmill.model.options import Options, show_size
from mapmill.model.records import record
from mapmill.model.step import Step
from mapmill.runtime.backends import spares
from mapmill.runtime.backends.base import Backend, InlineAtFirst
from mapmill.runtime.backends.threads import Threads
from mapmill.runtime.output.destinations import Destination
from mapmill.runtime.output.kept import Kept
from mapmill.runtime.planning import memory
from mapmill.runtime.planning.plan import Plan, StepPlan
from mapmill.runtime.scratch.stored_pairs import StoredPairs, stored_among
from mapmill.runtime.tasks.attempt import WorkerState
from mapmill.shuffle.spool import Allowance
from mapmill.storage.compression import codec_of
from mapmill.storage.listing import SAVED, InputFile
from mapmill.usercode.copying import Contents

#: A small job gets this long in the calling thread before workers are started for it.
_INLINE_SECONDS = 0.3
#: One that is compiled gets longer, since each worker process would have to compile it again.
_COMPILED_INLINE_SECONDS = 0.8
#: A typical job is through this much input before a worker process would have started.
_WORTH_PROCESSES = 4 << 20
#: A small job with fewer files has too few tasks to be worth workers from its start.
_FEW_FILES = 8
#: After this long, finished tasks go to disk even if memory would hold them, so that --resume has them.
_RESUMABLE_AFTER_SECONDS = 10


@record
class JobRequirements:
    """What an executor must know of a job in order to choose its limits and its backend."""

    written_steps: Sequence[Step]
    steps: Sequence[StepPlan]
    files: Sequence[InputFile]
    outputs: Sequence[Destination]
    #: What was found in the user's code when it was pickled.
    contents: Contents
    value_classes: Sequence[type]
    #: Whether starting workers would take longer than the job.
    is_small: bool
    #: Whether no task may run in the calling process.
    workers_only: bool

    @property
    def in_processes(self) -> bool:
        """Whether the workers must be processes, because threads would share the GIL or cannot be killed."""
        return self.workers_only or any(step.in_python for step in self.steps)

    @property
    def may_show_seed(self) -> bool:
        """Whether tasks could disagree if their processes hashed strings differently. Sets may be input."""
        stages = [stage for step in self.steps for stage in step.stages_and_partitioner]
        # A compiled stage gets threads only if its trial did not follow the order of a set of strings.
        return (self.in_processes and bool(stored_among(self.files))) or any(
            stage.code.may_show_seed for stage in stages if stage.in_python or not stage.compiled_as
        )

    @property
    def arrow_bytes(self) -> int:
        """The memory that PyArrow takes in each process, if a format needs it."""
        reads = any(reader.uses_arrow for reader in self.steps[0].input_formats.values())
        reads |= any(stored.uses_arrow for stored in stored_among(self.files))
        return memory.ARROW * (reads or any(step.output_format.uses_arrow for step in self.steps))

    def reader_bytes(self, options: Options) -> int:
        """What a task needs to read the largest input, besides its batches. Refuses what cannot fit."""
        file, step = max(self.files, key=lambda file: file.size, default=None), self.steps[0]
        if file is None or isinstance(file, StoredPairs):
            return 0
        try:
            needed = step.input_formats[step.format_for(file)].reader_bytes(file)
        except (InputError, OSError):  # The task that reads it will say what is wrong.
            return 0
        memory.check_room_to_read(options, needed, file.label)
        return needed

    @property
    def input_bytes(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def is_a_round(self) -> bool:
        """Whether it keeps its result or reads a kept one, and so is likely to be followed by another run."""
        reads_result = any(not stored.origin.is_numbered for stored in stored_among(self.files))
        return reads_result or isinstance(self.outputs[0], Kept)

    @property
    def side_files(self) -> list[str]:
        return [path for step in self.steps for path in step.files.values()]


def estimate_unpacked_bytes(files: Sequence[InputFile]) -> int:
    return sum(file.size * (4 if codec_of(file.name) else 1) for file in files)


class Executor(ABC):
    """The machines that a job runs on. It says how much memory each task gets, and starts the backend."""

    def __init__(self, options: Options, emit: Callable[[Event], None]) -> None:
        self._options, self._emit = options, emit

    @abstractmethod
    def limits(self, needs: JobRequirements) -> memory.Limits: ...

    @abstractmethod
    def start(self, needs: JobRequirements, plan: Plan) -> Backend:
        """A backend that runs the plan's tasks. The caller closes it."""

    def hash_seed(self, needs: JobRequirements, plan: Plan) -> object:
        """What tells whether the tasks of two runs hash strings alike, so that one may resume the other."""
        return plan.settings.hash_seed

    def close(self) -> None:  # noqa: B027
        pass

    def _plan_for_workers(self, needs: JobRequirements, plan: Plan, workers_only: bool) -> Plan | None:
        """The plan to send to worker processes, or None if they would give a different answer.

        Such a job stays in the calling process. If it is `workers_only`, it is refused.
        """
        advice = "in the setup() of a Mapper or Reducer"
        if in_place := [each for step in plan.steps for each in step.objects_in_place]:
            problem = f"the job uses a {type(in_place[0]).__name__} object that cannot be copied to a worker"
            if workers_only:
                raise UsageError(f"{problem}. Make it {advice}")
            self._emit(Notice(f"{problem}, so it runs on one core. To use all, make that {advice}"))
            return None
        imports, setting = needs.contents.library_settings
        if not setting:
            return replace(plan, worker_imports=imports)
        advice += ", or in a module that you import"
        if workers_only:
            raise UsageError(f"{setting}\nThis job must run in workers, so do that {advice}")
        self._emit(Notice(f"{setting}\nSo the job runs on one core. To use all, do that {advice}"))
        return None


class LocalExecutor(Executor):
    """Runs a job on this machine: in the calling thread, on threads, or in worker processes."""

    def limits(self, needs: JobRequirements) -> memory.Limits:
        options = self._options
        paths = (options.scratch or "", *(output.path or "" for output in needs.outputs))
        arguments = {file.path if file.version == SAVED else file.argument for file in needs.files}
        libraries = needs.arrow_bytes + memory.STORE_CLIENT * any(map(storage.is_url, (*paths, *arguments)))
        limits = memory.plan_limits(
            options, needs.in_processes, libraries, needs.reader_bytes(options), needs.input_bytes
        )
        if options.workers and limits.workers < options.workers:
            self._emit(Notice(f"{show_size(limits.budget)} has room for {counted(limits.workers, 'worker')}"))
        return memory.for_few_requests(limits) if storage.is_url(options.scratch or "") else limits

    def start(self, needs: JobRequirements, plan: Plan) -> Backend:
        if not needs.is_small:
            try:
                kernel.prepare()
            except kernel.CompilerError as error:
                slow_way = "MAPMILL_KERNELS=python does without, at seconds for each megabyte"
                raise JobError(f"this job is large, and mapmill {error}. {slow_way}") from None
        allowance = Allowance(plan.limits.keep_bytes, time.monotonic() + _RESUMABLE_AFTER_SECONDS)
        state = WorkerState(plan, allowance)

        def workers() -> Backend:
            if not needs.in_processes and not any(step.objects_in_place for step in plan.steps):
                spares.dismiss()
                return Threads(state)
            if not (for_workers := self._plan_for_workers(needs, plan, needs.workers_only)):
                return InlineAtFirst(state, workers, math.inf)
            from mapmill.runtime.backends.processes import Processes, sent_by_pickle

            timeout, hash_seed = self._options.task_timeout, plan.settings.hash_seed
            fitness = spares.fitness_for(for_workers) if needs.is_a_round else ""
            spares.dismiss(fitness, but=plan.limits.workers)
            return Processes(sent_by_pickle(for_workers), plan.limits.workers, timeout, hash_seed, fitness)

        if self._stays_here(needs, plan):
            spares.dismiss()
            return InlineAtFirst(state, workers, math.inf)
        is_brief = needs.is_small or (
            needs.in_processes
            and estimate_unpacked_bytes(needs.files) < _WORTH_PROCESSES
            and not (needs.is_a_round and spares.are_waiting())
        )
        may_move = not needs.workers_only and not _must_not_move(needs)
        if may_move and is_brief and self._options.workers is None:
            is_compiled = any(stage.compiled_as for step in plan.steps for stage in step.stages)
            return InlineAtFirst(state, workers, _COMPILED_INLINE_SECONDS if is_compiled else _INLINE_SECONDS)
        return workers()

    def _stays_here(self, needs: JobRequirements, plan: Plan) -> bool:
        """Whether all tasks run in the calling thread, however long they take."""
        has_few_tasks = needs.is_small and len(needs.files) < _FEW_FILES and self._options.workers is None
        stays = plan.limits.workers == 1 or (has_few_tasks and _must_not_move(needs))
        return stays and not needs.workers_only

    def hash_seed(self, needs: JobRequirements, plan: Plan) -> object:
        is_here = (
            self._stays_here(needs, plan)
            or not needs.in_processes
            or any(step.objects_in_place for step in plan.steps)
            or needs.contents.library_settings.only_here
        )
        return hash("any string") if is_here else super().hash_seed(needs, plan)


def _must_not_move(needs: JobRequirements) -> bool:
    """Whether tasks could disagree if the first ones ran in the calling process and the rest in workers."""
    return needs.in_processes and needs.may_show_seed and bool(sys.flags.hash_randomization)
