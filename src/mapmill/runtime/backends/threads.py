"""Threads, for column steps, whose kernels release the GIL and whose runs can stay in memory.

They are daemons, unlike those of a ThreadPoolExecutor, so a task that never ends cannot keep Python alive.
"""

from __future__ import annotations

import contextlib
import contextvars
import ctypes
import functools
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future, wait
from queue import Empty, SimpleQueue
from typing import Any

from mapmill.model.interruptible import hand_over
from mapmill.runtime.backends.base import POLL_SECONDS, Backend
from mapmill.runtime.backends.heap import reserve_heap
from mapmill.runtime.tasks.attempt import Cancelled, TaskResult, WorkerState
from mapmill.runtime.tasks.running import Task, run_task

_SECONDS_TO_STOP = 0.5


class Threads(Backend):
    """Runs tasks on threads of the calling process.

    Only the main thread can interrupt a regular expression, so tasks hand such calls over to it.
    """

    def __init__(self, state: WorkerState) -> None:
        self._state = state
        self._threads: list[threading.Thread] = []
        self._tasks = SimpleQueue[tuple[Task, Future[TaskResult]] | None]()
        #: The calls that tasks hand to the driver's thread. An entry of None just wakes that thread up.
        self._handed = SimpleQueue[Callable[[], None] | None]()
        self._takes_calls = state.plan.uses_re and threading.current_thread() is threading.main_thread()

    @property
    def slots(self) -> int:
        return 2 * self._state.plan.limits.workers  # The threads keep busy while the driver writes.

    def submit(self, task: Task) -> Future[TaskResult]:
        future = Future[TaskResult]()
        self._tasks.put((task, future))
        if len(self._threads) < self._state.plan.limits.workers:
            thread = threading.Thread(target=self._work, name=f"mapmill_{len(self._threads)}", daemon=True)
            thread.start()
            self._threads.append(thread)
        return future

    def _work(self) -> None:
        hand_over.set(self._call_on_job_thread if self._takes_calls else None)
        _heap = reserve_heap(self._state.plan.limits)
        with contextlib.suppress(Cancelled):
            while (entry := self._tasks.get()) and not self._state.cancelled.is_set():
                self._run(*entry)
                del entry  # An idle thread must not keep a task's runs in memory.

    def _run(self, task: Task, future: Future[TaskResult]) -> None:
        try:
            future.set_result(run_task(self._state, task))
        except BaseException as error:
            if not future.done():
                future.set_exception(error)
        if self._takes_calls:
            self._handed.put(None)

    def _call_on_job_thread(self, function: Callable[[], Any]) -> Any:
        answer, context = Future[Any](), contextvars.copy_context()
        self._handed.put(functools.partial(context.run, _answer, function, answer))
        while not wait([answer], POLL_SECONDS).done:
            if self._state.cancelled.is_set():
                raise Cancelled
        return answer.result()

    def wait(self, futures: Collection[Future[TaskResult]], seconds: float) -> None:
        if not self._takes_calls:
            super().wait(futures, seconds)
            return
        deadline = time.monotonic() + seconds
        while not any(future.done() for future in futures) and (left := deadline - time.monotonic()) > 0:
            try:
                call = self._handed.get(timeout=left)
            except Empty:
                return
            if call:
                call()

    def close(self) -> None:
        """A task stops by itself between batches. One that does not gets Cancelled raised inside it.

        A thread that is waiting in a system call gets that only when it wakes, and is not waited for.
        """
        self._state.cancelled.set()
        for _ in range(self._state.plan.limits.workers):
            self._tasks.put(None)
        for thread in self._still_running():
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(Cancelled)
            )
        self._still_running()

    def _still_running(self) -> list[threading.Thread]:
        deadline = time.monotonic() + _SECONDS_TO_STOP
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        return [thread for thread in self._threads if thread.is_alive()]


def _answer(function: Callable[[], Any], answer: Future[Any]) -> None:
    hand_over.set(None)
    try:
        answer.set_result(function())
    except Exception as error:
        answer.set_exception(error)
