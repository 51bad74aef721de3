"""Run a job's tasks through Dask, which places them and runs again those whose worker it loses.

Tasks exchange nothing but scratch files, so only their descriptions and results travel through Dask.
"""

from __future__ import annotations

import os
import pickle
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

from mapmill.model.records import record
from mapmill.runtime.backends.base import Backend
from mapmill.runtime.backends.dask import worker
from mapmill.runtime.backends.dask.client import briefly, distributed, talking_to_dask
from mapmill.runtime.tasks.attempt import TaskResult
from mapmill.runtime.tasks.running import AttemptLostError, Task

_RECOUNT_SECONDS = 5
#: An adaptive cluster grows only if Dask can see tasks waiting. These wait beyond two for each thread.
_BACKLOG = 64


@record(frozen=False)
class _Attempt:
    key: str
    task: tuple[int, str, int]
    #: It has only this attempt. Shutting it down cancels the attempt, with no race against its result.
    executor: Any
    #: When it was submitted or, after that, last started, by the driver's clock.
    since: float
    starts: int = 0


#: The attempts under way, by Dask's key. A client has one handler of events for all its jobs.
_under_way: dict[str, _Attempt] = {}


def _note_start(event: tuple[float, str]) -> None:
    if attempt := _under_way.get(event[1]):
        attempt.since, attempt.starts = time.monotonic(), attempt.starts + 1


class DaskBackend(Backend):
    """Keeps a backlog of tasks with Dask, and steers second attempts away from the first one's worker."""

    def __init__(self, client: Any, handle: worker.JobHandle, most: int | None) -> None:
        self._client, self._handle, self._most = client, handle, most
        self._threads: dict[str, int] = {}
        self._counted = -float("inf")
        self._attempts: dict[Future[Any], _Attempt] = {}
        self._failed_on = defaultdict[tuple[int, str, int], set[str]](set)
        with talking_to_dask():
            client.subscribe_topic(worker.STARTS, _note_start)

    @property
    def slots(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            with talking_to_dask():
                self._threads, self._counted = self._client.nthreads(), time.monotonic()
        return self._most or 2 * sum(self._threads.values()) + _BACKLOG

    def submit(self, task: Task) -> Future[TaskResult]:
        failed_on = self._failed_on.get((task.step, task.phase, task.number))
        if failed_on and (others := self._threads.keys() - failed_on):
            return self._submit(task, workers=list(others), allow_other_workers=True, priority=1)
        return self._submit(task)

    def _submit(self, task: Task, **placing: Any) -> Future[TaskResult]:
        # Dask estimates how long tasks take from the part of their keys before the last dash.
        key = f"mapmill_{task.phase}_{task.step}-{os.urandom(16).hex()}"
        executor = self._client.get_executor(pure=False)
        _under_way[key] = _Attempt(key, (task.step, task.phase, task.number), executor, time.monotonic())
        with talking_to_dask():
            pickled = pickle.dumps((self._handle, task))
            future: Future[TaskResult] = executor.submit(worker.attempt, pickled, key=key, **placing)
        self._attempts[future] = _under_way[key]
        return future

    def running_for(self, future: Future[Any]) -> float:
        # Waiting counts too, because Dask cannot take a task back from a worker that has stopped answering.
        return time.monotonic() - self._attempts[future].since

    def speculate(self, stragglers: Mapping[Future[Any], Task]) -> Iterator[tuple[Future[TaskResult], Task]]:
        with talking_to_dask():
            assigned = self._client.processing()
        holders = {key: address for address, keys in assigned.items() for key in keys}
        idle = +Counter(
            {address: self._threads.get(address, 0) - len(keys) for address, keys in assigned.items()}
        )
        for future, task in stragglers.items():
            if (slow := holders.get(self._attempts[future].key)) and (others := idle.keys() - {slow}):
                host = urlsplit(slow).hostname
                chosen = max(others, key=lambda address: (urlsplit(address).hostname != host, idle[address]))
                idle -= Counter([chosen])
                yield self._submit(task, workers=[chosen]), task

    def reruns(self, future: Future[Any]) -> int:
        return max(self._attempts[future].starts - 1, 0)

    def result(self, future: Future[Any]) -> TaskResult:
        attempt = self._forget(future)
        if not future.cancelled() and isinstance(future.exception(), distributed.KilledWorker):
            raise AttemptLostError("its worker died")
        with talking_to_dask():
            address, pickled = future.result()
        result: TaskResult | Exception = pickle.loads(pickled)
        if isinstance(result, TaskResult):
            return result
        self._failed_on[attempt.task].add(address)
        raise result

    def abandon(self, future: Future[Any]) -> None:
        with talking_to_dask():
            self._forget(future).executor.shutdown(wait=False)

    def _forget(self, future: Future[Any]) -> _Attempt:
        return _under_way.pop(self._attempts.pop(future).key)

    def close(self) -> None:
        unfinished = [self._forget(future) for future in list(self._attempts)]

        def farewell() -> None:
            for attempt in reversed(unfinished):  # The waiting ones go first, so that none of them starts.
                attempt.executor.shutdown(wait=False)
            self._client.run(worker.end, self._handle, on_error="ignore")

        briefly(farewell)
