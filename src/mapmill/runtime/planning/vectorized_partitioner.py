"""A plain partitioner that has a program for batches of keys."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapmill.columns import Column, Numbers
from mapmill.kernels.kernel import I64
from mapmill.vectorize.meanings import UnsettledError
from mapmill.vectorize.program import KEY, PAIRS, VALUE
from mapmill.vectorize.stages import Vectorized
from mapmill.vectorize.values import Same, admitted, typed


class VectorizedPartitioner(Vectorized):
    method = "partition"

    def __call__(self, key: Any, reducers: int) -> Any:
        return self.original(key, reducers)

    def partition_batch(self, keys: Column, reducers: int) -> Any:
        found = self.on_columns(keys, reducers)
        return NotImplemented if found is None else found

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
