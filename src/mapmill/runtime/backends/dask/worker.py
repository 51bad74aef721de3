"""What runs on a Dask worker.

Dask's thread only watches an attempt. Python steps run in child processes of the job's own, where
they have a core each, can be killed, and cannot meet another job's modules. Column steps get a thread.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import pickle
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from typing import Any

from mapmill import storage
from mapmill.kernels import kernel
from mapmill.model.errors import MapmillError, ScratchError
from mapmill.model.records import record
from mapmill.model.version import __version__
from mapmill.runtime.backends import spares
from mapmill.runtime.backends.base import POLL_SECONDS, Backend
from mapmill.runtime.backends.dask import bundle
from mapmill.runtime.backends.threads import Threads
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.tasks import profiler_deadlock
from mapmill.runtime.tasks.attempt import TaskResult, WorkerState, worker_name
from mapmill.runtime.tasks.running import AttemptLostError, OutageError, Task
from mapmill.shuffle.spool import Stored
from mapmill.storage.remote_calls import in_parallel

#: Code is shipped as bytecode and data as pickles, so these must be the same everywhere.
VERSIONS = f"mapmill {__version__} on Python {sys.version_info.major}.{sys.version_info.minor}"
#: The Dask event topic in which a worker announces each task that it starts.
STARTS = "mapmill-starts"
_IDLE_SECONDS = 60  # A driver that was killed never says that its job is over.

profiler_deadlock.prevent()
_lock = threading.Lock()
_jobs: dict[JobHandle, _Job] = {}
_ended = deque["JobHandle"](maxlen=1000)


@record
class JobHandle:
    """Goes with every task, so that a worker which joins late can find the job."""

    bundle: Stored
    in_processes: bool
    timeout: float | None
    is_small: bool
    hash_seed: str
    #: If it is not empty, the job shares its child processes with later rounds. See `spares`.
    fitness: str


class _Job:
    """One job's unpacked files and idle backends on this worker."""

    def __init__(self, handle: JobHandle, base: str) -> None:
        self._handle, self._local_scratch = handle, ScratchFolder.choose(base, handle.bundle.file)
        self._unpacking, self._is_unpacked = threading.Lock(), False
        self._idle: list[Backend] = []
        self.attempts, self.last_used = 0, time.monotonic()

    def _take_backend(self) -> Backend:
        with self._unpacking:
            if not self._is_unpacked:
                bundle.unpack(self._handle.bundle, self._local_scratch)
                if not self._handle.is_small:
                    kernel.prepare()
                spares.dismiss(self._handle.fitness, but=sys.maxsize)
                self._is_unpacked = True
            if self._idle:
                return self._idle.pop()
        if not self._handle.in_processes:
            (plan := bundle.load_plan(self._local_scratch)).settings.apply_to_process()
            return Threads(WorkerState(plan))
        from mapmill.runtime.backends.processes import Processes

        load_plan = functools.partial(bundle.load_plan, self._local_scratch)
        return Processes(load_plan, 1, self._handle.timeout, self._handle.hash_seed, self._handle.fitness)

    def run(self, task: Task, worker: Any) -> TaskResult:
        try:
            backend = self._take_backend()
        except OSError as error:
            raise OutageError(f"its worker cannot read the scratch folder: {error.strerror}") from None
        except kernel.CompilerError as error:
            raise AttemptLostError(f"mapmill on the worker {worker.address} {error}") from None
        except ScratchError as error:  # Another worker may fare better.
            raise OutageError(str(error)) from None
        with contextlib.ExitStack() as stack:
            stack.callback(backend.close)
            future, is_cancelled = backend.submit(task), _cancellation_test(worker)
            while not wait([future], POLL_SECONDS).done:
                if is_cancelled() or self._handle in _ended:
                    raise AttemptLostError("it was cancelled")
            result = backend.result(future)
            stack.pop_all()
        self._idle.append(backend)
        result.worker = worker_name()  # Name the Dask thread, not the child process that it watched.
        return result

    def close_when_done(self) -> None:
        while True:
            with _lock:
                is_over = self._handle in _ended or time.monotonic() - self.last_used > _IDLE_SECONDS
                if is_over and not self.attempts:
                    del _jobs[self._handle]
                    break
            time.sleep(POLL_SECONDS)
        self.close_idle_backends()
        self._local_scratch.remove_all()

    def close_idle_backends(self) -> None:
        with self._unpacking:
            while self._idle:
                self._idle.pop().close()


def _cancellation_test(worker: Any) -> Callable[[], bool]:
    """A function that tells whether Dask has cancelled the calling task, as it does when a driver dies.

    Dask has no public way for a task to ask, so this is the one place that reads its private state. If a
    release changes that, a dead driver's attempts just run to their end.
    """
    try:
        task = worker.state.tasks.get(worker.get_current_task())
        assert task is None or isinstance(task.state, str)
    except (AttributeError, AssertionError):
        return lambda: False
    return lambda: task is None or task.state == "cancelled" or worker.status.name.startswith("clos")


@contextlib.contextmanager
def _serving(handle: JobHandle, worker: Any) -> Iterator[_Job]:
    with _lock:
        if handle in _ended:
            raise AttemptLostError("its job is over")
        if handle not in _jobs:
            _jobs[handle] = _Job(handle, worker.local_directory)
            threading.Thread(target=_jobs[handle].close_when_done, daemon=True).start()
        job = _jobs[handle]
        job.attempts += 1
    try:
        yield job
    finally:
        with _lock:
            job.attempts, job.last_used = job.attempts - 1, time.monotonic()


def attempt(pickled: bytes) -> tuple[str, bytes]:
    """Run a pickled (handle, task), and return this worker's address with the pickled result or error.

    An error is returned and not raised, because Dask would log a raised one.
    """
    from distributed import get_worker

    worker, (handle, task) = get_worker(), pickle.loads(pickled)
    worker.log_event(STARTS, worker.get_current_task())
    try:
        with _serving(handle, worker) as job:
            return worker.address, pickle.dumps(job.run(task, worker))
    except (MapmillError, AttemptLostError) as error:
        return worker.address, pickle.dumps(error)


async def end(handle: JobHandle) -> None:
    """Returns once none of the job's attempts is left here."""
    with _lock:
        _ended.append(handle)
    while (job := _jobs.get(handle)) and job.attempts:
        await asyncio.sleep(0.01)
    if job and handle.fitness:  # The next round may begin at once, and should find these workers waiting.
        await asyncio.to_thread(job.close_idle_backends)


async def find_fault(
    versions: str, files: Sequence[tuple[str, str, int]], folders: Sequence[tuple[str, str]]
) -> str:
    """Why this worker cannot take part, or "". `files` are (what, path, size), and `folders` (what, path)."""

    def look(what: str, path: str, size: int | None = None) -> str:
        """A file must have the size, and a folder must take a new file."""
        try:
            if size is None:
                storage.open_file(storage.join(path, f"probe-{os.urandom(8).hex()}"), "xb").close()
            elif storage.size_of(path) != size:
                return f"cannot read {what}: it sees another file there"
        except (OSError, MapmillError) as error:
            return f"cannot reach {what}: {getattr(error, 'strerror', None) or error}"
        return ""

    if versions != VERSIONS:
        return f"has {VERSIONS}, but this job comes from {versions}"
    # The files come first, so that nothing is written in a folder that is not the driver's.
    for places in files, folders:
        faults = await asyncio.to_thread(in_parallel, lambda place: look(*place), places)
        if fault := next(filter(None, faults), ""):
            return fault
    return ""
