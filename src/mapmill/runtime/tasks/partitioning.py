"""Give each key its partition: by its hash, or by the job's own partitioner."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mapmill.columns import Column, Numbers
from mapmill.columns.compact import expanded
from mapmill.kernels.kernel import I64
from mapmill.model.errors import BadRecordError, JobError, brief
from mapmill.model.interruptible import interruptibly
from mapmill.runtime.planning.plan import StagePlan
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.shuffle.partition import hash_partitions
from mapmill.usercode import tracebacks

if TYPE_CHECKING:
    from mapmill.compiler.function import CompiledFunction

_BATCH = 1 << 15


def partitioner_for(attempt: TaskAttempt, task: int) -> Callable[[Column], I64]:
    step = attempt.step
    if step.partitioner is None:
        return lambda keys: hash_partitions(step.ordering.group_keys(keys), step.parts)
    return _OwnPartitioner(step.partitioner, attempt, task)


class _OwnPartitioner:
    def __init__(self, plan: StagePlan, attempt: TaskAttempt, task: int) -> None:
        self._plan, self._attempt, self._task = plan, attempt, task
        self._reducers, self._uses = attempt.step.parts, itertools.count()

    def __call__(self, keys: Column) -> I64:
        plan, attempt = self._plan, self._attempt
        with plan.in_use((self._task, next(self._uses))) as copy:
            copy.context, self._function = attempt.context("m", self._task), getattr(copy, plan.method)
            of_batch = self._in_python
            if plan.compiled_as:
                of_batch = functools.partial(
                    self._natively, plan.compiled(copy, attempt.step, attempt.limits.compiled_bytes)
                )
            return np.concatenate([of_batch(keys[at : at + _BATCH]) for at in range(0, len(keys), _BATCH)])

    def _natively(self, compiled: CompiledFunction, keys: Column) -> I64:
        needs_interpreter, parts = np.zeros(len(keys), np.bool_), [np.empty(0, np.int64)]
        for outcome in compiled.run(keys, Numbers(np.full(len(keys), self._reducers))):
            outcome.report(functools.partial(self._attempt.tally, self._plan))
            needs_interpreter[outcome.left] = True
            parts += [rows.fields[1].array for rows in outcome.rows.values()]
        found = np.full(len(keys), -1)
        found[~needs_interpreter] = np.concatenate(parts)
        # The interpreter also gets the keys whose result is out of range, so that it can name them.
        if (needs_interpreter := (found < 0) | (found >= self._reducers)).any():
            found[needs_interpreter] = interruptibly(self._in_python, keys.filter(needs_interpreter))
        return found

    def _in_python(self, keys: Column) -> I64:
        by_batch = getattr(self._function, "partition_batch", lambda *_: NotImplemented)
        if (given := by_batch(expanded(keys), self._reducers)) is NotImplemented:
            return np.fromiter(map(self._partition_of, keys), np.int64, len(keys))
        partitions = np.asarray(given).astype(np.int64, casting="safe")
        if partitions.shape != (len(keys),) or not 0 <= partitions.min() <= partitions.max() < self._reducers:
            raise JobError(
                f"partition_batch must return a number from 0 to {self._reducers - 1} for each key"
            )
        return partitions

    def _partition_of(self, key: Any) -> int:
        try:
            index = self._function(key, self._reducers)
            if not hasattr(index, "__index__") or not 0 <= index < self._reducers:
                raise BadRecordError(
                    f"it returned {brief(index)}, not a number from 0 to {self._reducers - 1}"
                )
            return operator.index(index)
        except Exception as error:
            raise tracebacks.failure(f"the partitioner failed at the key {brief(key)}", error) from None
