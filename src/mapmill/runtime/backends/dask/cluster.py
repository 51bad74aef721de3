"""Connect to a Dask cluster, work out its limits, and check that its workers can take part in a job."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from mapmill import storage
from mapmill.model.errors import JobError, UsageError, brief
from mapmill.model.events import Event, Notice
from mapmill.model.messages import counted
from mapmill.model.options import Options, show_size
from mapmill.runtime.backends import spares
from mapmill.runtime.backends.base import Backend
from mapmill.runtime.backends.dask import bundle, worker
from mapmill.runtime.backends.dask.backend import DaskBackend
from mapmill.runtime.backends.dask.client import briefly, distributed, talking_to_dask
from mapmill.runtime.backends.dask.worker import JobHandle
from mapmill.runtime.backends.executor import Executor, JobRequirements
from mapmill.runtime.output.folder import Folder, writing
from mapmill.runtime.planning import memory
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.scratch.stored_pairs import StoredPairs
from mapmill.shuffle.spool import Stored
from mapmill.storage.listing import InputFile
from mapmill.usercode.files import is_installed
from mapmill.usercode.fingerprint import importable_files

_USABLE_MEMORY = 0.7  # Dask pauses a worker at 0.8 of its limit.
_CHECKED_LOCAL_FILES = 200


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
        with talking_to_dask(
            f"cannot connect to the cluster at {getattr(given, 'scheduler_address', given)}"
        ):
            connect: Any = distributed.Client
            self._client = connect(given, set_as_default=False) if self._is_own else given
        if self._client.asynchronous or self._client.status != "running":
            raise UsageError("cluster needs a Client that is open, and not asynchronous")

    def close(self) -> None:
        if self._is_own:
            briefly(self._client.close)

    def limits(self, needs: JobRequirements) -> memory.Limits:
        """Every task must fit the worker that has the least memory for each of its threads."""
        with talking_to_dask():
            workers = self._wait_for_workers()
        tightest = min(workers, key=lambda worker: (worker["memory_limit"] or 1 << 60) / worker["nthreads"])
        offered = int(_USABLE_MEMORY * (tightest["memory_limit"] or 0)) or None
        budget = min(filter(None, [offered, self._options.memory]), default=None)
        options = replace(self._options, memory=budget, workers=tightest["nthreads"])
        libraries = memory.STORE_CLIENT + needs.arrow_bytes
        limits = memory.plan_limits(options, needs.in_processes, libraries, needs.reader_bytes(options))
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
        found = importable_files(needs.written_steps)
        modules = {place: path for place, path in found.items() if not is_installed(str(path))}
        # A process that has imported a job's modules is fit for no other job.
        has_imports = bool(modules or plan.worker_imports)
        fitness = spares.fitness_for(plan) if needs.is_a_round and not has_imports else ""
        # A regular expression that backtracks on a thread would hold the Dask worker's GIL for good.
        # And only our own processes are sure to share a seed for hash().
        in_processes = needs.in_processes or has_imports or plan.uses_re or needs.may_show_seed
        handle = JobHandle(
            bundle.pack(plan, modules),
            in_processes,
            self._options.task_timeout,
            needs.is_small,
            plan.settings.hash_seed,
            fitness,
        )
        self._check_workers(needs, plan, handle)
        return DaskBackend(self._client, handle, self._options.workers)

    def _check_workers(self, needs: JobRequirements, plan: Plan, handle: JobHandle) -> None:
        scratch = f"the scratch folder {storage.split(plan.scratch.path)[0]}"
        files = [
            (f"the input {file.label}", *found) for file in _sample(needs.files) for found in _places(file)
        ]
        files.append((scratch, handle.bundle.file, handle.bundle.size))
        folders = [(scratch, plan.scratch.path)]
        for output in needs.outputs:
            if isinstance(output, Folder):
                with writing(output.label):
                    output.make_hidden_folder(output.attempts)
                    storage.write_once(marker := storage.join(output.attempts, "driver"), b"")
                files.append((f"the output {output.label}", marker, 0))
                folders.append((f"the output {output.label}", output.attempts))
        with talking_to_dask():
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


def _places(file: InputFile) -> list[tuple[str, int]]:
    """A path and its size, by which a worker can tell whether it reaches this input."""
    if not isinstance(file, StoredPairs):
        return [(file.path, file.size)]
    folder, names = (
        file.origin.folder,
        [each.ref.file for each in file.chunks[:1] if isinstance(each.ref, Stored)],
    )
    return [(folder.file(name), folder.size_of(name)) for name in names]


def _sample(files: Sequence[InputFile]) -> list[InputFile]:
    """The inputs to check: one for each argument, and many local ones, since a worker may lack only some."""
    local = [file for file in files if not storage.is_url(file.path)]
    spread = local[:: len(local) // _CHECKED_LOCAL_FILES + 1]
    return [*list({file.argument: file for file in files}.values())[:_CHECKED_LOCAL_FILES], *spread]
