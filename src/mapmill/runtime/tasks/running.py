"""Run one attempt at any task, and turn whatever goes wrong into an error that a user can read.

A task is plain data, and an attempt changes nothing but its own files, so any task can be retried.
"""

from __future__ import annotations

import contextlib
from dataclasses import replace

from mapmill.columns.arrow_times import UnusableTimeError
from mapmill.columns.ops.key_encoding import UnusableKeyError
from mapmill.formats.base import Piece
from mapmill.model.errors import JobError, MapmillError, ScratchError, Terminated
from mapmill.model.messages import system_trouble
from mapmill.runtime.scratch import paging
from mapmill.runtime.tasks import stdout
from mapmill.runtime.tasks.attempt import Cancelled, TaskAttempt, TaskResult, WorkerState
from mapmill.runtime.tasks.check_task import CheckTask
from mapmill.runtime.tasks.map_task import MapTask
from mapmill.runtime.tasks.reduce_task import MergeTask, ReduceTask
from mapmill.runtime.tasks.split_task import SplitTask
from mapmill.runtime.tasks.write_task import WriteTask
from mapmill.shuffle.spool import Spool
from mapmill.storage import StoreError
from mapmill.usercode import tracebacks

Task = SplitTask | MapTask | MergeTask | ReduceTask | WriteTask | CheckTask


class AttemptLostError(Exception):
    """An attempt ended without the task itself failing, as when its worker dies. A retry may succeed."""


class OutageError(AttemptLostError):
    """A store or the cluster could not be reached."""


def is_outage(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, StoreError | OutageError) or is_outage(error.__context__))


def run_task(state: WorkerState, task: Task) -> TaskResult:
    try:
        with stdout.to_stderr():
            return _run_attempt(state, task)
    except MapmillError as error:
        if is_outage(error):
            raise OutageError(str(error)) from None
        raise


def _run_attempt(state: WorkerState, task: Task) -> TaskResult:
    attempt = TaskAttempt(state, state.plan.steps[task.step])
    try:
        with attempt.sampler or contextlib.nullcontext():
            if state.plan.limits.on_cluster:
                return _run_with_pages(task, attempt)
            task.run(attempt)
            return attempt.finish()
    except (MapmillError, Cancelled, KeyboardInterrupt, Terminated):
        raise
    except UnusableKeyError as error:
        raise JobError(tracebacks.describe(f"step {task.step + 1} cannot sort its pairs", error)) from None
    except UnusableTimeError as error:
        raise JobError(f"step {task.step + 1} cannot use one of its times: {error}") from None
    except BaseException as error:  # A sys.exit(0) in a value's __str__ must not pass for success.
        if not isinstance(error, Exception):
            raise tracebacks.failure(f"{name_of_task(task)} was stopped by its code", error) from None
        if tracebacks.passed_through_user_code(error):
            headline = f"step {task.step + 1} could not read, copy or write one of its keys or values"
            raise tracebacks.failure(headline, error) from None
        if isinstance(error, OSError | MemoryError):
            raise JobError(f"{name_of_task(task)} failed: {system_trouble(error)}") from None
        raise
    finally:
        with contextlib.suppress(ScratchError):
            attempt.close()


def _run_with_pages(task: Task, attempt: TaskAttempt) -> TaskResult:
    disk, result, cuts = attempt.plan.scratch, attempt.result, attempt.limits.index_cuts
    if isinstance(task, MergeTask | ReduceTask):
        task = replace(task, runs=paging.page_in_runs(task.runs, task.span, disk))
    task.run(attempt)
    result.runs = [paging.page_out_run(run, cuts, task.number, attempt.run_spool) for run in result.runs]
    attempt.finish()
    with contextlib.closing(Spool(disk, "pages", None)) as spool:
        result.parts = {
            part: paging.page_out_chunks(chunks, cuts, spool) for part, chunks in result.parts.items()
        }
    return result


def name_of_task(task: Task) -> str:
    name = f"{task.phase} task {task.number} of step {task.step + 1}"
    if isinstance(task, MapTask) and isinstance(task.pieces[0], Piece):
        first, last = task.pieces[0].file.label, task.pieces[-1].file.label
        return f"{name} ({first})" if first == last else f"{name} ({first} to {last})"
    return name
