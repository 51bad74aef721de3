"""Where a job runs. A site sets the limits, provides the scheduler, and gets parts to their destination."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from mapmill import storage
from mapmill.kernels import kernel
from mapmill.model.errors import JobError, UsageError
from mapmill.model.events import Event, Notice
from mapmill.model.messages import counted
from mapmill.model.options import Options, show_size
from mapmill.model.step import Step
from mapmill.runtime.backends.base import Backend, InlineAtFirst
from mapmill.runtime.backends.threads import Threads
from mapmill.runtime.output.destinations import Destination
from mapmill.runtime.output.part_writer import PartWriter
from mapmill.runtime.output.parts import Parts
from mapmill.runtime.planning import memory
from mapmill.runtime.planning.plan import Plan, StepPlan
from mapmill.runtime.scheduling.journal import Journal
from mapmill.runtime.scheduling.scheduler import Scheduler
from mapmill.runtime.tasks.attempt import WorkerState
from mapmill.shuffle.spool import Allowance
from mapmill.storage.listing import InputFile
from mapmill.usercode.copying import Contents
from mapmill.usercode.library_settings import find_library_settings

_INLINE_SECONDS = 0.3
_RESUMABLE_AFTER_SECONDS = 10  # From then on, finished tasks go to disk even if memory would hold them.


@dataclass(frozen=True)
class JobRequirements:
    """What a site is asked to take on."""

    steps: Sequence[Step]
    files: Sequence[InputFile]
    outputs: Sequence[Destination]
    needs_processes: bool
    #: Whether no task may run in the calling process.
    workers_only: bool
    #: Whether starting workers would take longer than the job.
    is_small: bool
    #: What PyArrow takes in each process, if a format needs it.
    arrow_bytes: int
    contents: Contents


class Executor(ABC):
    def __init__(self, options: Options, emit: Callable[[Event], None]) -> None:
        self._options, self._emit = options, emit

    @abstractmethod
    def limits(self, needs: JobRequirements) -> memory.Limits: ...

    @abstractmethod
    def start(self, needs: JobRequirements, plan: Plan, journal: Journal) -> tuple[Plan, Scheduler]:
        """The plan to cut tasks by, and their scheduler. The caller closes its backend."""

    def write(self, step: StepPlan, parts: Parts, writer: PartWriter, destination: Destination) -> None:
        for part, chunks in parts:
            destination.add(part, chunks, writer)

    def close(self) -> None:  # noqa: B027
        pass

    def _plan_for_workers(self, needs: JobRequirements, plan: Plan, must_leave: bool) -> Plan | None:
        """None if the job would give another answer in worker processes, and so has to stay in this one.

        A job that `must_leave` never runs here, so it gives the workers' answer at every size.
        """
        advice = "in the setup() of a Mapper or Reducer"
        if in_place := [each for step in plan.steps for each in step.objects_in_place]:
            problem = f"the job uses a {type(in_place[0]).__name__} object that cannot be copied to a worker"
            if must_leave:
                raise UsageError(f"{problem}. Make it {advice}")
            self._emit(Notice(f"{problem}, so it runs on one core. To use all, make that {advice}"))
            return None
        imports, setting = find_library_settings(needs.contents.libraries, needs.contents.source_files)
        if setting:
            result = "If the steps need it" if must_leave else "So the job runs on one core. To use all"
            self._emit(Notice(f"{setting}\n{result}, do that {advice}"))
        return None if setting and not must_leave else replace(plan, worker_imports=imports)


class LocalExecutor(Executor):
    def limits(self, needs: JobRequirements) -> memory.Limits:
        options = self._options
        paths = (options.scratch or "", *(output.path or "" for output in needs.outputs))
        arguments = {file.argument for file in needs.files}
        client_bytes = memory.STORE_CLIENT * any(map(storage.is_url, (*paths, *arguments)))
        libraries, input_bytes = client_bytes + needs.arrow_bytes, sum(file.size for file in needs.files)
        limits = memory.plan_limits(options, needs.needs_processes, libraries, input_bytes)
        if options.workers and limits.workers < options.workers:
            self._emit(Notice(f"{show_size(limits.budget)} has room for {counted(limits.workers, 'worker')}"))
        return memory.for_few_requests(limits) if storage.is_url(options.scratch or "") else limits

    def start(self, needs: JobRequirements, plan: Plan, journal: Journal) -> tuple[Plan, Scheduler]:
        if not needs.is_small:
            try:
                kernel.prepare()
            except kernel.CompilerError as error:
                slow_way = "MAPMILL_KERNELS=python does without, at seconds for each megabyte"
                raise JobError(f"this job is large, and mapmill {error}. {slow_way}") from None
        return plan, Scheduler(self._backend(needs, plan), journal, self._emit, self._options.task_timeout)

    def _backend(self, needs: JobRequirements, plan: Plan) -> Backend:
        options = self._options
        state = WorkerState(
            plan, Allowance(plan.limits.keep_bytes, time.monotonic() + _RESUMABLE_AFTER_SECONDS)
        )

        def workers() -> Backend:
            has_objects_in_place = any(step.objects_in_place for step in plan.steps)
            if not needs.needs_processes and not has_objects_in_place:
                return Threads(state)
            if not (for_workers := self._plan_for_workers(needs, plan, needs.workers_only)):
                return InlineAtFirst(state, workers, math.inf)
            from mapmill.runtime.backends.processes import Processes, sent_by_pickle

            return Processes(
                sent_by_pickle(for_workers), plan.limits.workers, options.task_timeout is not None
            )

        if not needs.workers_only and plan.limits.workers == 1:
            return InlineAtFirst(state, workers, math.inf)
        if not needs.workers_only and needs.is_small and options.workers is None:
            return InlineAtFirst(state, workers, _INLINE_SECONDS)
        return workers()
