"""A plain partitioner that has a program for batches of keys."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from mapmill.columns import Column, Numbers
from mapmill.columns.kernel import I64
from mapmill.model.errors import BadRecordError, JobError, brief
from mapmill.runtime import failures
from mapmill.vectorize.meanings import UnsettledError
from mapmill.vectorize.program import KEY, PAIRS, VALUE
from mapmill.vectorize.stages import Vectorized
from mapmill.vectorize.values import Same, admitted, typed

_BATCH = 1 << 15


class VectorizedPartitioner(Vectorized):
    method = "partition"

    def partition_batch(self, keys: Column, reducers: int) -> I64:
        batches = (keys[start : start + _BATCH] for start in range(0, len(keys), _BATCH))
        return np.concatenate([self._partitions(batch, reducers) for batch in batches])

    def on_columns(self, keys: Column, reducers: int) -> I64 | None:
        """None if any key is for the original function."""
        try:
            machine = self.machine(len(keys))
            sent = machine.run(self.program.body, {KEY: admitted(keys), VALUE: Same(reducers, len(keys))})
            found = None if machine.deferred.any() else typed(sent[PAIRS][-1][1])
        except UnsettledError:
            return None
        if not isinstance(found, Numbers) or found.kind is float:
            return None
        return (
            found.array.astype(np.int64) if 0 <= found.array.min() <= found.array.max() < reducers else None
        )

    def _partitions(self, keys: Column, reducers: int) -> I64:
        found = self.on_columns(keys, reducers)
        return np.array([self._partition_of(key, reducers) for key in keys]) if found is None else found

    def _partition_of(self, key: Any, reducers: int) -> int:
        try:
            index = self.original(key, reducers)
            if not hasattr(index, "__index__") or not 0 <= index < reducers:
                raise BadRecordError(f"it returned {brief(index)}, not a number from 0 to {reducers - 1}")
            return operator.index(index)
        except Exception as error:
            raise JobError(
                failures.describe(f"the partitioner failed at the key {brief(key)}", error)
            ) from None
