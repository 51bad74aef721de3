"""Run a job's tasks on a Dask cluster. Dask places them, and runs again those whose worker it loses.

Tasks exchange nothing but scratch files, so only their descriptions and results travel through Dask.
"""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from mapmill import storage
from mapmill.model.errors import JobError, MapmillError, UsageError, brief
from mapmill.model.events import Event, Notice
from mapmill.model.messages import counted
from mapmill.model.options import Options, show_size
from mapmill.runtime.backends.base import Backend
from mapmill.runtime.backends.dask import bundle, worker
from mapmill.runtime.backends.dask.worker import JobHandle
from mapmill.runtime.backends.executor import Executor, JobRequirements
from mapmill.runtime.output.folder import Folder, writing
from mapmill.runtime.planning import memory
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.tasks.attempt import TaskResult
from mapmill.runtime.tasks.running import AttemptLostError, OutageError, Task
from mapmill.storage.listing import InputFile
from mapmill.usercode.fingerprint import user_modules

_was_collecting = gc.isenabled()
try:
    gc.disable()  # Importing Dask makes many objects, which the collector would scan again and again.
    import distributed
except ImportError:
    raise UsageError('--cluster needs Dask, which is not installed: pip install "mapmill[cluster]"') from None
finally:
    if _was_collecting:
        gc.enable()

_USABLE_MEMORY = 0.7  # Dask pauses a worker at 0.8 of its limit.
_RECOUNT_SECONDS = 5
_FAREWELL_SECONDS = 10
_CHECKED_LOCAL_FILES = 200
#: When each task under way was started, by its key. A client has one handler for all its jobs.
_starts: dict[str, list[float]] = {}


@contextlib.contextmanager
def _talking_to_dask(trouble: str = "lost the cluster") -> Iterator[None]:
    try:
        yield
    except MapmillError:
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, OSError) and error.__cause__ else error
        try:
            raise OutageError(str(cause) or "its scheduler is gone")
        except OutageError as outage:
            raise JobError(f"{trouble}: {outage}") from None


class DaskExecutor(Executor):
    """Runs a job on a Dask cluster, after checking that every worker can reach the job's files."""

    def __init__(self, options: Options, emit: Callable[[Event], None]) -> None:
        super().__init__(options, emit)
        given = options.cluster
        self._is_own = not isinstance(given, distributed.Client)
        if (
            not (isinstance(given, str | distributed.Client) or hasattr(given, "scheduler_address"))
            or given == ""
        ):
            raise UsageError(
                f"cluster must be an address such as tcp://host:8786 or a Client, not {brief(given)}"
            )
        with _talking_to_dask(
            f"cannot connect to the cluster at {getattr(given, 'scheduler_address', given)}"
        ):
            connect: Any = distributed.Client
            self._client = connect(given, set_as_default=False) if self._is_own else given
        if self._client.asynchronous or self._client.status != "running":
            raise UsageError("cluster needs a Client that is open, and not asynchronous")

    def close(self) -> None:
        if self._is_own:
            _briefly(self._client.close)

    def limits(self, needs: JobRequirements) -> memory.Limits:
        """Every task must fit the worker that has the least memory for each of its threads."""
        with _talking_to_dask():
            workers = self._wait_for_workers()
        tightest = min(workers, key=lambda worker: (worker["memory_limit"] or 1 << 60) / worker["nthreads"])
        offered = int(_USABLE_MEMORY * (tightest["memory_limit"] or 0)) or None
        budget = min(filter(None, [offered, self._options.memory]), default=None)
        options = replace(self._options, memory=budget, workers=tightest["nthreads"])
        limits = memory.plan_limits(options, needs.in_processes, memory.STORE_CLIENT + needs.arrow_bytes)
        if limits.workers < tightest["nthreads"]:
            threads = counted(tightest["nthreads"], "thread")
            self._emit(Notice(f"{show_size(limits.budget)} is too little for a worker with {threads}"))
        slots = sum(worker["nthreads"] for worker in workers)
        return memory.for_cluster(limits, min(slots, self._options.workers or slots), needs.input_bytes)

    def _wait_for_workers(self) -> list[dict[str, Any]]:
        def workers() -> list[dict[str, Any]]:
            identity = self._client.sync(self._client.scheduler.identity, n_workers=-1)
            return list(identity["workers"].values())

        if not (found := workers()):
            self._emit(Notice("the cluster has no workers; waiting for one"))
            self._client.submit(int, pure=False).result()  # An adaptive cluster grows only if it has a task.
        return found or self._wait_for_workers()

    def start(self, needs: JobRequirements, plan: Plan) -> Backend:
        plan = replace(plan, scratch=plan.scratch.make())
        plan = self._plan_for_workers(needs, plan, workers_only=True) or plan
        modules = user_modules(needs.written_steps)
        # A regular expression that backtracks on a thread would hold the Dask worker's GIL for good.
        in_processes = needs.in_processes or bool(modules) or plan.uses_re
        handle = JobHandle(
            bundle.pack(plan, modules), in_processes, self._options.task_timeout, needs.is_small
        )
        self._check_workers(needs, plan, handle)
        return _Dask(self._client, handle, self._options.workers)

    def _check_workers(self, needs: JobRequirements, plan: Plan, handle: JobHandle) -> None:
        scratch = f"the scratch folder {storage.split(plan.scratch.path)[0]}"
        files = [(f"the input {file.label}", file.path, file.size) for file in _sample(needs.files)]
        files.append((scratch, handle.bundle.file, handle.bundle.size))
        folders = [(scratch, plan.scratch.path)]
        for output in needs.outputs:
            if isinstance(output, Folder):
                with writing(output.label):
                    output.make_hidden_folder(output.attempts)
                    storage.write_once(marker := storage.join(output.attempts, "driver"), b"")
                files.append((f"the output {output.label}", marker, 0))
                folders.append((f"the output {output.label}", output.attempts))
        with _talking_to_dask():
            faults = self._client.run(worker.find_fault, worker.VERSIONS, files, folders, on_error="return")
        for address, fault in sorted(faults.items()):
            if isinstance(fault, OSError) or not fault:  # Dask deals with a worker that was just lost.
                continue
            if not isinstance(fault, str):
                raise JobError(f"the worker {address} cannot run mapmill: {fault}. Install it there")
            advice = "Inputs, the output and --scratch must be where every worker sees them"
            raise JobError(
                f"the worker {address} {fault}" + (f". {advice}" if fault.startswith("cannot") else "")
            )


def _sample(files: Sequence[InputFile]) -> list[InputFile]:
    """The inputs to check: one for each argument, and many local ones, since a worker may lack only some."""
    local = [file for file in files if not storage.is_url(file.path)]
    spread = local[:: len(local) // _CHECKED_LOCAL_FILES + 1]
    return [*list({file.argument: file for file in files}.values())[:_CHECKED_LOCAL_FILES], *spread]


def _briefly(call: Callable[[], object]) -> None:
    """Make a call during cleanup, but do not wait long, because a lost scheduler would never answer."""

    def quietly() -> None:
        with contextlib.suppress(Exception):
            call()

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    thread.join(_FAREWELL_SECONDS)


def _note_start(event: tuple[float, str]) -> None:
    at, key = event
    _starts.get(key, []).append(at)


class _Dask(Backend):
    def __init__(self, client: Any, handle: JobHandle, most: int | None) -> None:
        self._client, self._handle, self._most = client, handle, most
        self._executor = client.get_executor(pure=False)
        self._threads: dict[str, int] = {}
        self._counted = -float("inf")
        self._tasks: dict[Future[Any], tuple[int, str, int]] = {}
        self._failed_on: dict[tuple[int, str, int], set[str]] = {}
        self._keys: dict[Future[Any], str] = {}
        with _talking_to_dask():
            client.subscribe_topic(worker.STARTS, _note_start)

    @property
    def slots(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            with _talking_to_dask():
                self._threads, self._counted = self._client.nthreads(), time.monotonic()
        # One more would wait behind some slow task while another thread had nothing to do.
        return self._most or max(sum(self._threads.values()), 1)

    def submit(self, task: Task) -> Future[TaskResult]:
        identity = task.step, task.phase, task.number
        placing: dict[str, Any] = {}
        if identity in self._failed_on and (others := self._threads.keys() - self._failed_on[identity]):
            placing = {"workers": list(others), "allow_other_workers": True}
        key = f"mapmill-{task.phase}-{os.urandom(16).hex()}"
        _starts[key] = []
        with _talking_to_dask():
            pickled = pickle.dumps((self._handle, task))
            future: Future[TaskResult] = self._executor.submit(worker.attempt, pickled, key=key, **placing)
        self._tasks[future], self._keys[future] = identity, key
        return future

    def reruns(self, future: Future[Any]) -> int:
        return len(_starts.pop(self._keys.pop(future))[1:])

    def result(self, future: Future[Any]) -> TaskResult:
        identity = self._tasks.pop(future)
        if not future.cancelled() and isinstance(future.exception(), distributed.KilledWorker):
            raise AttemptLostError("its worker died")
        with _talking_to_dask():
            address, pickled = future.result()
        result: TaskResult | Exception = pickle.loads(pickled)
        if isinstance(result, TaskResult):
            return result
        self._failed_on.setdefault(identity, set()).add(address)
        raise result

    def close(self) -> None:
        def farewell() -> None:
            self._executor.shutdown(wait=False)
            self._client.run(worker.end, self._handle, on_error="ignore")

        for key in self._keys.values():
            _starts.pop(key, None)
        _briefly(farewell)
