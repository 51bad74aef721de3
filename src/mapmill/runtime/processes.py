"""Worker processes, for steps that run in Python.

Each worker is a loky pool of one, since a death breaks its whole pool. loky starts workers afresh,
as `spawn` does, but without running the user's script again.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import linecache
import os
import pickle
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import cloudpickle
import loky
import psutil

from mapmill.model.errors import JobError
from mapmill.runtime import failures
from mapmill.runtime.backends import Backend
from mapmill.runtime.plan import Plan
from mapmill.runtime.scope import Host, Outcome
from mapmill.runtime.tasks import AttemptLostError, Task, run_task

_host: Host | JobError  # In a worker, the job that it serves, or why it cannot.


def sent_by_pickle(plan: Plan) -> Callable[[], Plan]:
    return functools.partial(pickle.loads, cloudpickle.dumps(plan))


class Processes(Backend):
    def __init__(self, load_plan: Callable[[], Plan], workers: int, wait_for_start: bool) -> None:
        """With `wait_for_start`, a worker's start-up does not count towards its first task's time."""
        self._load_plan, self._workers, self._wait_for_start = load_plan, workers, wait_for_start
        self._idle: list[Any] = []
        self._busy: dict[Future[Outcome], Any] = {}

    @property
    def slots(self) -> int:
        return self._workers

    def _start(self) -> Any:
        # Unless the user chose otherwise, NumPy's BLAS does not start a thread per core in each worker.
        settings = {"OPENBLAS_NUM_THREADS": os.environ.get("OPENBLAS_NUM_THREADS", "1")}
        settings["PYTHONHASHSEED"] = "0"  # So that all agree on hash(key).
        context = loky.backend.get_context("loky")
        return loky.ProcessPoolExecutor(
            1, context=context, initializer=_prepare, initargs=(os.getpid(),), env=settings
        )

    def submit(self, task: Task) -> Future[Outcome]:
        is_new = not self._idle
        worker = self._start() if is_new else self._idle.pop()
        future: Future[Outcome] = Future()
        self._busy[future] = worker
        try:
            if is_new:
                # Sent as a task: start-up arguments too large for a pipe would hold up the driver.
                ready = worker.submit(_take_plan, self._load_plan)
                if self._wait_for_start:
                    ready.result()
            started: Future[Outcome] = worker.submit(_run, task)
        except loky.BrokenProcessPool as error:
            future.set_exception(error)
            return future
        self._busy[started] = self._busy.pop(future)
        return started

    def result(self, future: Future[Outcome]) -> Outcome:
        error = future.exception()
        if isinstance(error, loky.BrokenProcessPool):
            self.abandon(future)
            code = re.search(r"exit codes of the workers are \{(.+?)\}", str(error))
            raise AttemptLostError(f"its worker died ({code[1]})" if code else "its worker died")
        if future in self._busy:
            self._idle.append(self._busy.pop(future))
        return future.result()

    def abandon(self, future: Future[Outcome]) -> None:
        self._busy.pop(future).shutdown(kill_workers=True)

    def close(self) -> None:
        # Killing is quicker than asking, and an idle worker has flushed all that it printed.
        for worker in (*self._busy.values(), *self._idle):
            worker.shutdown(kill_workers=True)
        self._busy, self._idle = {}, []


def _prepare(driver: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The driver answers Ctrl-C, and ends the workers.
    if sys.stderr is None:  # Under pythonw.exe, which IDLE uses.
        sys.stderr = open(os.devnull, "w", encoding="utf-8", errors="backslashreplace")  # noqa: SIM115
    else:
        os.dup2(2, 1)
    sys.stdout = sys.stderr
    gc.set_threshold(20_000)  # Steps make many short-lived tuples, and few cycles.
    threading.Thread(target=_exit_with, args=(driver,), daemon=True).start()


def _exit_with(driver: int) -> None:
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(driver)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.25)
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
    os._exit(1)


def _take_plan(load_plan: Callable[[], Plan]) -> None:
    global _host
    try:
        _host = Host(load_plan())
        linecache.cache.update(_host.plan.sources)
    except Exception as error:
        _host = JobError(failures.describe("a worker could not load the job", error))


def _run(task: Task) -> Outcome:
    if isinstance(_host, JobError):
        raise _host
    try:
        return run_task(_host, task)
    finally:
        sys.stderr.flush()
