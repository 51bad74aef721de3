"""Worker processes, for steps that run in Python.

Each worker is a fresh interpreter that reads pickled calls from a pipe: see `worker_process`. Unlike with
multiprocessing, the user's script is not run again, a daemon process may start workers, and one worker can
be killed or can die without breaking the others.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from mapmill.columns import pickling
from mapmill.model.processes import kill_tree
from mapmill.runtime.backends import spares, worker_process
from mapmill.runtime.backends.base import Backend
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.tasks.attempt import TaskResult
from mapmill.runtime.tasks.running import AttemptLostError, Task

_BOOTSTRAP = (
    "import gc, pickle, sys; gc.disable(); sys.path[:], sys.argv[:] = pickle.load(sys.stdin.buffer); "
    f"import {worker_process.__name__} as worker; worker.serve()"
)


def sent_by_pickle(plan: Plan) -> Callable[[], Plan]:
    return functools.partial(pickle.loads, pickling.dumps(plan))


class _Worker:
    """One process, and the thread that waits for its answers."""

    def __init__(self, load_plan: Callable[[], Plan], hash_seed: str) -> None:
        # Tasks use every core already, so NumPy's BLAS gets one thread unless the user chose otherwise.
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONHASHSEED": hash_seed}
        command = [sys.executable, "-P", "-X", f"utf8={sys.flags.utf8_mode}", "-c", _BOOTSTRAP]
        with _deaf_to_ctrl_c() as options:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, **options
            )
        self._thread = ThreadPoolExecutor(1, "mapmill-worker")
        self.started = self._thread.submit(self._start, load_plan)

    def _start(self, load_plan: Callable[[], Plan]) -> None:
        assert self._process.stdout
        with self._talking():
            self._send((sys.path, sys.argv))
            while not (line := self._process.stdout.readline()).endswith(worker_process.READY):
                if not line:  # Any other line was printed by a site's start-up code.
                    raise EOFError
        self._ask(load_plan)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def load(self, load_plan: Callable[[], Plan]) -> None:
        """Go on to another job."""
        self.started = self._thread.submit(self._ask, load_plan)

    def submit(self, task: Task, timeout: float | None) -> Future[TaskResult]:
        def run() -> TaskResult:
            self.started.result()  # Starting the process does not count towards the timeout.
            with self._time_limit(timeout) if timeout else contextlib.nullcontext():
                result: TaskResult = self._ask(task)
            return result

        return self._thread.submit(run)

    @contextlib.contextmanager
    def _time_limit(self, seconds: float) -> Iterator[None]:
        """Kill the process if the block takes too long. This is the only place that enforces the timeout."""
        has_expired = threading.Event()

        def expire() -> None:
            has_expired.set()
            kill_tree(self._process)

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            if has_expired.is_set():
                raise AttemptLostError(f"it ran past --task-timeout {seconds:g}") from None

    def _send(self, message: Any) -> None:
        assert self._process.stdin
        self._process.stdin.write(pickling.dumps(message))
        self._process.stdin.flush()

    def _ask(self, request: Any) -> Any:
        assert self._process.stdout
        with self._talking():
            self._send(pickling.dumps(request))
            answer = pickle.load(self._process.stdout)
        if isinstance(answer, BaseException):
            raise answer
        return answer

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, pickle.UnpicklingError):
            code = self._process.wait()
            how = signal.Signals(-code).name if -code in list(signal.Signals) else f"exit code {code}"
            raise AttemptLostError(f"its worker died ({how})") from None

    def kill(self) -> None:
        kill_tree(self._process)
        self._thread.shutdown(cancel_futures=True)
        with contextlib.suppress(OSError), self._process:  # This closes the pipes, and waits for the end.
            pass


@contextlib.contextmanager
def _deaf_to_ctrl_c() -> Iterator[dict[str, Any]]:
    """Options for a process that ignores Ctrl-C from its first instruction on. The driver will end it."""
    if sys.platform == "win32":
        yield {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield {}
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Processes(Backend):
    """Runs each task in one of up to `workers` processes, which are started as they are needed."""

    def __init__(
        self, load_plan: Callable[[], Plan], workers: int, timeout: float | None, hash_seed: str, fitness: str
    ) -> None:
        """With a `fitness`, the job is a round of a loop, and shares its workers with the other rounds."""
        self._load_plan, self._hash_seed, self._fitness = load_plan, hash_seed, fitness
        self._workers, self._timeout = workers, timeout
        self._all: list[_Worker] = []
        self._busy: dict[Future[TaskResult], _Worker] = {}
        self._has_failed = False

    def _add_worker(self) -> _Worker:
        if spare := spares.take(self._fitness):
            spare.load(self._load_plan)
        self._all.append(spare or _Worker(self._load_plan, self._hash_seed))
        return self._all[-1]

    @property
    def slots(self) -> int:
        return self._workers

    def warm_up(self) -> bool:
        while len(self._all) < self._workers:
            self._add_worker()
        return any(worker.started.done() for worker in self._all)

    def submit(self, task: Task) -> Future[TaskResult]:
        idle = next((each for each in self._all if each not in self._busy.values()), None)
        if idle is None:
            idle = self._add_worker()
        self._busy[future := idle.submit(task, self._timeout)] = idle
        return future

    def result(self, future: Future[TaskResult]) -> TaskResult:
        self._has_failed |= future.exception() is not None and future in self._busy
        if isinstance(future.exception(), AttemptLostError) and future in self._busy:
            self.abandon(future)
        self._busy.pop(future, None)
        return future.result()

    def abandon(self, future: Future[TaskResult]) -> None:
        self._all.remove(lost := self._busy.pop(future))
        lost.kill()

    def close(self) -> None:
        # Killing is quicker than asking, and an idle worker has flushed all that it printed.
        may_go_on = self._fitness and not self._busy and not self._has_failed
        while self._all:
            worker = self._all.pop()
            if may_go_on and worker.started.done() and not worker.started.exception():
                spares.keep(worker, self._fitness)
            else:
                worker.kill()
        self._busy.clear()
