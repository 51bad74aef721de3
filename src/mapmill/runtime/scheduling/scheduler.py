"""Run the tasks of one phase on a backend."""

from __future__ import annotations

import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future

from mapmill.model.counters import JOB, LAUNCHED_TASKS, RESUMED_TASKS, RETRIED_TASKS, SPECULATIVE_TASKS
from mapmill.model.errors import JobError, MapmillError
from mapmill.model.events import Event, PhaseStarted, TaskFinished, TaskRetried
from mapmill.model.records import record
from mapmill.runtime.backends.base import POLL_SECONDS, Backend
from mapmill.runtime.scheduling.journal import Journal
from mapmill.runtime.tasks.attempt import TaskResult
from mapmill.runtime.tasks.check_task import CheckTask
from mapmill.runtime.tasks.map_task import MapTask
from mapmill.runtime.tasks.reduce_task import ReduceTask
from mapmill.runtime.tasks.running import AttemptLostError, Task, name_of_task
from mapmill.runtime.tasks.write_task import WriteTask

ATTEMPTS = 4
#: After a task fails, the tasks before it get this long to report an earlier error.
_GRACE_SECONDS = 1
#: A straggler has taken this many times as long as the phase's median task, and at least so many seconds.
#: A task with more data than the median one is given longer in proportion.
_STRAGGLER_FACTOR, _STRAGGLER_SECONDS = 2, 3
_STRAGGLER_CHECK_SECONDS = 0.5
_SMALLEST_SIZE = 1 << 20  # A smaller task's time says nothing about how fast its data went.


@record
class Scheduler:
    """Keeps a backend's slots full, retries lost attempts, and records finished tasks in the journal.

    Exactly one attempt's result counts for each task, and results come back in task order. An error that
    a task raises would only happen again, so it fails the job without a retry.
    """

    backend: Backend
    journal: Journal
    emit: Callable[[Event], None]
    #: The (step, phase) pairs in which a straggler may get a second attempt while its first still runs.
    speculative: Collection[tuple[int, str]] = ()

    def start(self, tasks: Sequence[Task]) -> Iterator[TaskResult]:
        """Start the first tasks now. The others start while the caller waits for results.

        The tasks must be numbered from 0.
        """
        self.emit(PhaseStarted(tasks[0].step, tasks[0].phase, len(tasks)))
        phase = _Phase(self, tasks)
        phase.fill_slots()
        return phase.results()


class _Phase:
    def __init__(self, scheduler: Scheduler, tasks: Sequence[Task]) -> None:
        self._backend, self._journal, self._emit = scheduler.backend, scheduler.journal, scheduler.emit
        self._count, self._unstarted, self._retries = len(tasks), iter(tasks), deque[Task]()
        self._running: dict[Future[TaskResult], Task] = {}
        self._failures = Counter[int]()
        self._finished: dict[int, TaskResult] = {}
        self._may_speculate = (tasks[0].step, tasks[0].phase) in scheduler.speculative
        self._speculated, self._next_look = set[int](), 0.0
        self._durations, self._sizes = list[float](), list[int]()

    def results(self) -> Iterator[TaskResult]:
        for number in range(self._count):
            while number not in self._finished:
                self.fill_slots()
                self._speculate()
                self._backend.wait(self._running, POLL_SECONDS)
                for future in [future for future in self._running if future.done()]:
                    if task := self._running.pop(future, None):  # Its other attempt may have won.
                        self._collect(task, future)
            if self._backend.slots > 1:  # Keep the workers busy while the caller uses this result.
                self.fill_slots()
            yield self._finished.pop(number)

    def fill_slots(self) -> None:
        while len(self._running) < self._backend.slots and (task := self._next_task()):
            if result := self._journal.find_task(task):
                result.counters.add(JOB, RESUMED_TASKS)
                result.started = result.finished = time.time()
                result.samples = {}
                self._finish(task, result)
            else:
                self._running[self._backend.submit(task)] = task

    def _next_task(self) -> Task | None:
        return self._retries.popleft() if self._retries else next(self._unstarted, None)

    def _speculate(self) -> None:
        """Give each straggler one more attempt. There are idle threads for that only near the phase's end."""
        if not self._may_speculate or not self._durations or time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _STRAGGLER_CHECK_SECONDS
        usual_seconds, usual_size = _median(self._durations), max(_median(self._sizes), _SMALLEST_SIZE)

        def is_late(future: Future[TaskResult], task: Task) -> bool:
            expected = usual_seconds * max(_size_of(task) / usual_size, 1)
            return self._backend.running_for(future) > max(_STRAGGLER_FACTOR * expected, _STRAGGLER_SECONDS)

        stragglers = {
            future: task
            for future, task in self._running.items()
            if task.number not in self._speculated and is_late(future, task)
        }
        if stragglers and len(self._running) < self._backend.slots:
            for future, task in self._backend.speculate(stragglers):
                self._running[future] = task
                self._speculated.add(task.number)

    def _drop_other_attempts(self, winner: Task) -> None:
        for future in [future for future, task in self._running.items() if task is winner]:
            del self._running[future]
            self._backend.abandon(future)
        self._retries = deque(task for task in self._retries if task is not winner)

    def _collect(self, task: Task, future: Future[TaskResult]) -> None:
        for _ in range(self._backend.reruns(future)):
            self._count_retry(task, "its worker was lost")
        try:
            result = self._backend.result(future)
        except AttemptLostError as error:
            self._retry(task, str(error))
            return
        except MapmillError:
            self._raise_an_earlier_error(task)
            raise
        if self._may_speculate:
            self._durations.append(result.finished - result.started)
            self._sizes.append(_size_of(task))
        if task.number in self._speculated:
            self._drop_other_attempts(task)
            result.counters.add(JOB, LAUNCHED_TASKS)
            result.counters.add(JOB, SPECULATIVE_TASKS)
        if _is_worth_saving(task, result):
            self._journal.save_task(task, result)
        result.counters.add(JOB, LAUNCHED_TASKS, 1 + self._failures[task.number])
        result.counters.add(JOB, RETRIED_TASKS, self._failures[task.number])
        self._finish(task, result)

    def _raise_an_earlier_error(self, failed: Task) -> None:
        """When many records fail, as in a file with the wrong encoding, the user should see the first."""
        earlier = {task.number: f for f, task in self._running.items() if task.number < failed.number}
        deadline = time.monotonic() + _GRACE_SECONDS
        for _, future in sorted(earlier.items()):
            self._backend.wait([future], max(deadline - time.monotonic(), 0))
            if future.done():
                with contextlib.suppress(AttemptLostError):
                    self._backend.result(future)

    def _finish(self, task: Task, result: TaskResult) -> None:
        self._finished[task.number] = result
        identity = task.step, task.phase, task.number, task.partition, result.worker
        times = result.started, result.finished
        figures = result.counters, result.spills, result.observations, result.samples
        fields = identity + times + figures
        self._emit(TaskFinished(*fields))

    def _retry(self, task: Task, reason: str) -> None:
        if (attempts := self._failures[task.number] + 1) >= ATTEMPTS:
            raise JobError(f"{name_of_task(task)} failed {attempts} times; the last time, {reason}")
        self._count_retry(task, reason)
        self._retries.append(task)

    def _count_retry(self, task: Task, reason: str) -> None:
        self._failures[task.number] += 1
        self._emit(TaskRetried(task.step, task.phase, task.number, self._failures[task.number], reason))


def _median(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 2]


def _size_of(task: Task) -> int:
    """The bytes that a task works on, or 0 where all of a phase's tasks have about as many."""
    if isinstance(task, MapTask):
        return sum(piece.size for piece in task.pieces)
    if isinstance(task, WriteTask):
        return sum(chunk.size for _, chunks in task.parts for chunk in chunks)
    return task.size if isinstance(task, ReduceTask) else 0


def _is_worth_saving(task: Task, result: TaskResult) -> bool:
    """Whether the journal should record the result for --resume."""
    # Staged output files do not outlive their run, and a check must be made afresh each time.
    if not result.is_durable or result.files or isinstance(task, CheckTask):
        return False
    # A quick task with no data is not worth making a scratch folder for.
    return bool(result.runs or any(result.parts.values())) or result.finished - result.started > 0.1
