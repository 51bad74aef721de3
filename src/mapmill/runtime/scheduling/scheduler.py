"""Run a phase's tasks, retry those that are lost, and hand back their results in task order."""

from __future__ import annotations

import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from mapmill.model.counters import JOB, LAUNCHED_TASKS, RESUMED_TASKS, RETRIED_TASKS
from mapmill.model.errors import JobError, MapmillError
from mapmill.model.events import Event, PhaseStarted, TaskFinished, TaskRetried
from mapmill.runtime.backends.base import POLL_SECONDS, Backend
from mapmill.runtime.scheduling.journal import Journal
from mapmill.runtime.tasks.attempt import TaskResult
from mapmill.runtime.tasks.check_task import CheckTask
from mapmill.runtime.tasks.running import AttemptLostError, Task, name_of_task
from mapmill.runtime.tasks.write_task import WriteTask

ATTEMPTS = 4
_GRACE_SECONDS = 1


@dataclass(frozen=True)
class Scheduler:
    backend: Backend
    journal: Journal
    emit: Callable[[Event], None]
    timeout: float | None

    def run(self, tasks: Sequence[Task]) -> Iterator[TaskResult]:
        """The tasks are numbered from 0. An error that a task raises would recur, so it is not retried."""
        self.emit(PhaseStarted(tasks[0].step, tasks[0].phase, len(tasks)))
        phase = _Phase(self, tasks)
        for number in range(len(tasks)):
            while number not in phase.finished:
                phase.start_tasks()
                phase.wait()
            if self.backend.slots > 1:
                phase.start_tasks()
            yield phase.finished.pop(number)


class _Phase:
    def __init__(self, scheduler: Scheduler, tasks: Sequence[Task]) -> None:
        self._scheduler, self._backend = scheduler, scheduler.backend
        self._unstarted, self._retries = iter(tasks), deque[Task]()
        self._running: dict[Future[TaskResult], tuple[Task, float]] = {}
        self._failures = Counter[int]()
        self.finished: dict[int, TaskResult] = {}

    def _next_task(self) -> Task | None:
        return self._retries.popleft() if self._retries else next(self._unstarted, None)

    def start_tasks(self) -> None:
        while len(self._running) < self._backend.slots and (task := self._next_task()):
            if result := self._scheduler.journal.find_task(task):
                result.counters.add(JOB, RESUMED_TASKS)
                result.started = result.finished = time.time()
                self._finish(task, result)
            else:
                self._running[self._backend.submit(task)] = task, time.monotonic()

    def wait(self) -> None:
        self._backend.wait(self._running, POLL_SECONDS)
        timeout = self._scheduler.timeout
        for future, (task, started) in list(self._running.items()):
            if future.done():
                del self._running[future]
                self._collect(task, future)
            elif timeout and time.monotonic() - started > timeout:
                del self._running[future]
                self._backend.abandon(future)
                self._retry(task, f"it ran past --task-timeout {timeout:g}")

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
        if result.durable and not isinstance(task, WriteTask | CheckTask) and self._worth_saving(result):
            self._scheduler.journal.save_task(task, result)
        result.counters.add(JOB, LAUNCHED_TASKS, 1 + self._failures[task.number])
        result.counters.add(JOB, RETRIED_TASKS, self._failures[task.number])
        self._finish(task, result)

    def _raise_an_earlier_error(self, failed: Task) -> None:
        """Where many records fail, as in a file in another encoding, the first is the one to show."""
        earlier = {task.number: f for f, (task, _) in self._running.items() if task.number < failed.number}
        deadline = time.monotonic() + _GRACE_SECONDS
        for _, future in sorted(earlier.items()):
            self._backend.wait([future], max(deadline - time.monotonic(), 0))
            if future.done():
                with contextlib.suppress(AttemptLostError):
                    self._backend.result(future)

    @staticmethod
    def _worth_saving(result: TaskResult) -> bool:
        """A quick task with no data is not worth making a scratch folder for."""
        return bool(result.runs or any(result.parts.values())) or result.finished - result.started > 0.1

    def _finish(self, task: Task, result: TaskResult) -> None:
        self.finished[task.number] = result
        identity = task.step, task.phase, task.number, task.partition, result.worker
        times = result.started, result.finished
        self._scheduler.emit(
            TaskFinished(*identity, *times, result.counters, result.spills, result.observations)
        )

    def _retry(self, task: Task, reason: str) -> None:
        if (attempts := self._failures[task.number] + 1) >= ATTEMPTS:
            raise JobError(f"{name_of_task(task)} failed {attempts} times; the last time, {reason}")
        self._count_retry(task, reason)
        self._retries.append(task)

    def _count_retry(self, task: Task, reason: str) -> None:
        self._failures[task.number] += 1
        self._scheduler.emit(
            TaskRetried(task.step, task.phase, task.number, self._failures[task.number], reason)
        )
