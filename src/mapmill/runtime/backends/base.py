"""The interface between the scheduler and the threads, processes or cluster that run its tasks."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait

from mapmill.runtime.backends.heap import reserve_heap
from mapmill.runtime.tasks.attempt import TaskResult, WorkerState
from mapmill.runtime.tasks.running import Task, run_task

POLL_SECONDS = 0.1  # On Windows, Ctrl-C does not interrupt a wait.
_WORKER_START_SECONDS = 0.25


class Backend(ABC):
    """Runs attempts at tasks. It neither orders nor retries them, which is the scheduler's job."""

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many tasks to have under way."""

    @abstractmethod
    def submit(self, task: Task) -> Future[TaskResult]: ...

    def warm_up(self) -> bool:
        """Start the workers if that takes time, and return whether a task could begin at once."""
        return True

    def wait(self, futures: Collection[Future[TaskResult]], seconds: float) -> None:
        """Wait until one of the tasks is done, or the time is up."""
        wait(futures, seconds, FIRST_COMPLETED)

    def result(self, future: Future[TaskResult]) -> TaskResult:
        """A finished task's result. Raises its error, or AttemptLostError."""
        return future.result()

    def reruns(self, future: Future[TaskResult]) -> int:
        """How often the backend itself started a finished task again."""
        return 0

    def running_for(self, future: Future[TaskResult]) -> float:
        """For how many seconds an attempt has been running or, if it has not started, waiting."""
        return 0

    def speculate(
        self, stragglers: Mapping[Future[TaskResult], Task]
    ) -> Iterator[tuple[Future[TaskResult], Task]]:
        """Start second attempts at as many of these tasks as there are idle threads on other workers."""
        return iter(())

    def abandon(self, future: Future[TaskResult]) -> None:
        """End a task whose result is no longer wanted."""
        future.cancel()

    @abstractmethod
    def close(self) -> None:
        """End all tasks, so that nothing more is written to the scratch folder."""


class InlineAtFirst(Backend):
    """Runs tasks in the calling thread until the job outlasts `patience` seconds and `workers` are up."""

    def __init__(self, state: WorkerState, workers: Callable[[], Backend], patience: float) -> None:
        self._state, self._make_workers, self._patience = state, workers, patience
        self._workers: Backend | None = None
        self._has_handed_over = False
        self._longest_task = 0.0
        self._heap = reserve_heap(state.plan.limits) if patience == math.inf else None

    @property
    def slots(self) -> int:
        return self._workers.slots if self._workers and self._has_handed_over else 1

    def submit(self, task: Task) -> Future[TaskResult]:
        if not self._has_handed_over and self._patience < 0:
            self._workers = self._workers or self._make_workers()
            # No task can be handed out while this thread runs one, so a long one would keep workers idle.
            self._has_handed_over = self._workers.warm_up() or self._longest_task > _WORKER_START_SECONDS
        if self._workers and self._has_handed_over:
            return self._workers.submit(task)
        started, future = time.monotonic(), Future[TaskResult]()
        try:
            future.set_result(run_task(self._state, task))
        except Exception as error:
            future.set_exception(error)
        seconds = time.monotonic() - started
        self._patience, self._longest_task = self._patience - seconds, max(self._longest_task, seconds)
        return future

    def wait(self, futures: Collection[Future[TaskResult]], seconds: float) -> None:
        if self._workers and self._has_handed_over:  # Until then, a task is done when `submit` returns.
            self._workers.wait(futures, seconds)

    def result(self, future: Future[TaskResult]) -> TaskResult:
        return self._workers.result(future) if self._workers else future.result()

    def close(self) -> None:
        if self._workers:
            self._workers.close()
