"""A task is plain data, and running it changes nothing but files of its own, so it can be retried."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from itertools import accumulate

from mapmill.columns.arrow_times import UnusableTimeError
from mapmill.columns.ops.key_encoding import UnusableKeyError
from mapmill.formats.base import Piece
from mapmill.model.errors import JobError, MapmillError, ScratchError, Terminated
from mapmill.model.messages import system_trouble
from mapmill.runtime.scheduling.splitting import pairs_piece
from mapmill.runtime.scratch import paging
from mapmill.runtime.tasks import stdout
from mapmill.runtime.tasks.attempt import Cancelled, Host, Outcome, Scope
from mapmill.runtime.tasks.check_task import CheckTask
from mapmill.runtime.tasks.map_task import MapTask, PairsPiece
from mapmill.runtime.tasks.reduce_task import MergeTask, ReduceTask
from mapmill.runtime.tasks.write_task import WriteTask
from mapmill.shuffle.spool import Disk, Spool
from mapmill.storage import StoreError
from mapmill.usercode import tracebacks

Task = MapTask | MergeTask | ReduceTask | WriteTask | CheckTask


class AttemptLostError(Exception):
    """An attempt ended through no fault that the task reported, so another may succeed."""


class OutageError(AttemptLostError):
    """A store or the cluster could not be reached."""


def is_outage(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, StoreError | OutageError) or is_outage(error.__context__))


def run_task(host: Host, task: Task) -> Outcome:
    try:
        with stdout.to_stderr():
            return _attempt(host, task)
    except MapmillError as error:
        if is_outage(error):
            raise OutageError(str(error)) from None
        raise


def _attempt(host: Host, task: Task) -> Outcome:
    scope = Scope(host, host.plan.steps[task.step])
    try:
        if cuts := host.plan.limits.index_cuts:
            return _run_with_pages(task, scope, cuts)
        task.run(scope)
        return scope.finish()
    except (MapmillError, Cancelled, KeyboardInterrupt, Terminated):
        raise
    except UnusableKeyError as error:
        raise JobError(tracebacks.describe(f"step {task.step + 1} cannot sort its pairs", error)) from None
    except UnusableTimeError as error:
        raise JobError(f"step {task.step + 1} cannot use one of its times: {error}") from None
    except BaseException as error:  # A sys.exit(0) in a value's __str__ must not pass for success.
        if not isinstance(error, Exception):
            raise JobError(
                tracebacks.describe(f"{name_of_task(task)} was stopped by its code", error)
            ) from None
        if tracebacks.passed_through_user_code(error):
            headline = f"step {task.step + 1} could not read, copy or write one of its keys or values"
            raise JobError(tracebacks.describe(headline, error)) from None
        if isinstance(error, OSError | MemoryError):
            raise JobError(f"{name_of_task(task)} failed: {system_trouble(error)}") from None
        raise
    finally:
        with contextlib.suppress(ScratchError):
            scope.close()


def _run_with_pages(task: Task, scope: Scope, cuts: int) -> Outcome:
    disk, outcome = scope.plan.scratch, scope.outcome
    if isinstance(task, MergeTask | ReduceTask):
        task = replace(task, runs=paging.unfold_runs(task.runs, task.span, disk))
    elif isinstance(task, MapTask) and isinstance(task.pieces[0], PairsPiece):
        task = replace(task, pieces=[_unfold_piece(piece, disk) for piece in task.pieces])
    task.run(scope)
    outcome.runs = [paging.fold_run(run, cuts, task.number, scope.run_spool) for run in outcome.runs]
    scope.finish()
    with contextlib.closing(Spool(disk, "pages", None)) as spool:
        outcome.parts = {
            part: paging.fold_chunks(chunks, cuts, spool) for part, chunks in outcome.parts.items()
        }
    return outcome


def _unfold_piece(piece: PairsPiece, disk: Disk) -> PairsPiece:
    chunks = list(paging.unfold_chunks(piece.chunks, disk))
    return pairs_piece(chunks, [0, *accumulate(chunk.rows for chunk in chunks)], piece.skip, piece.rows)


def name_of_task(task: Task) -> str:
    name = f"{task.phase} task {task.number} of step {task.step + 1}"
    if isinstance(task, MapTask) and isinstance(task.pieces[0], Piece):
        first, last = task.pieces[0].file.label, task.pieces[-1].file.label
        return f"{name} ({first})" if first == last else f"{name} ({first} to {last})"
    return name
