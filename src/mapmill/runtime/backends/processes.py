"""Worker processes, for steps that run in Python.

Each worker is a fresh interpreter that reads pickled calls from a pipe: see `worker`. Unlike with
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
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from mapmill.columns import pickling
from mapmill.runtime.backends import worker_process
from mapmill.runtime.backends.base import Backend
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.tasks.attempt import TaskResult
from mapmill.runtime.tasks.running import AttemptLostError, Task

_BOOTSTRAP = (
    "import pickle, sys; sys.path[:], sys.argv[:] = pickle.load(sys.stdin.buffer); "
    f"import {worker_process.__name__} as worker; worker.serve()"
)


def sent_by_pickle(plan: Plan) -> Callable[[], Plan]:
    return functools.partial(pickle.loads, pickling.dumps(plan))


class _Worker:
    """One process, and the thread that waits for its answers."""

    def __init__(self, load_plan: Callable[[], Plan]) -> None:
        # Tasks use every core already, so NumPy's BLAS gets one thread unless the user chose otherwise.
        # With one seed, all workers agree on hash(key) and on the order of a set.
        environment = {"OPENBLAS_NUM_THREADS": "1", **os.environ, "PYTHONHASHSEED": "0"}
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

    def submit(self, task: Task) -> Future[TaskResult]:
        def run() -> TaskResult:
            self.started.result()
            result: TaskResult = self._ask(task)
            return result

        return self._thread.submit(run)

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
        if self._process.poll() is None:
            worker_process.kill_descendants(self._process.pid)
            self._process.kill()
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
    def __init__(self, load_plan: Callable[[], Plan], workers: int, wait_for_start: bool) -> None:
        """With `wait_for_start`, a worker's start-up does not count towards its first task's time."""
        self._load_plan, self._workers, self._wait_for_start = load_plan, workers, wait_for_start
        self._all: list[_Worker] = []
        self._busy: dict[Future[TaskResult], _Worker] = {}

    @property
    def slots(self) -> int:
        return self._workers

    def submit(self, task: Task) -> Future[TaskResult]:
        idle = next((each for each in self._all if each not in self._busy.values()), None)
        if idle is None:
            self._all.append(idle := _Worker(self._load_plan))
            if self._wait_for_start:
                idle.started.exception()
        self._busy[future := idle.submit(task)] = idle
        return future

    def result(self, future: Future[TaskResult]) -> TaskResult:
        if isinstance(future.exception(), AttemptLostError) and future in self._busy:
            self.abandon(future)
        self._busy.pop(future, None)
        return future.result()

    def abandon(self, future: Future[TaskResult]) -> None:
        self._all.remove(lost := self._busy.pop(future))
        lost.kill()

    def close(self) -> None:
        # Killing is quicker than asking, and an idle worker has flushed all that it printed.
        while self._all:
            self._all.pop().kill()
        self._busy.clear()
