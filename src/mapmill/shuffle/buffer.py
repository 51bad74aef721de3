"""Gather pairs by key in memory, up to a limit, and hand them on as sorted groups.

Invariant: a key's values keep their order. Of several equal keys, such as 1 and 1.0, the first is kept.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mapmill.columns import Column, Lists, Numbers, Strings, Tuples, concat, cut_by_size, order_by_code, ranks
from mapmill.columns.ops.grouping import ADD, GREATEST, LEAST, fold_by_code
from mapmill.columns.ops.interning import StringTable, grown
from mapmill.columns.ops.sorting import sort_strings
from mapmill.kernels.kernel import I64
from mapmill.shuffle.aggregates import Aggregate
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.partition import order_by_partition
from mapmill.shuffle.runs import RunBlock

_NEUTRAL = {ADD: 0, LEAST: 2**63 - 1, GREATEST: -(2**63)}
_BATCH_BYTES = 4 << 20


class _Collected:
    """Keeps every value, together with the number that the hash table gave its key."""

    def __init__(self) -> None:
        self._codes: list[I64] = []
        self._values: list[Column] = []
        self.nbytes = 0

    def add(self, codes: I64, values: Column, keys: int) -> None:
        self._codes.append(codes)
        self._values.append(values.pack())
        self.nbytes += values.nbytes + codes.nbytes

    def groups(self, key_order: I64) -> Lists[Any]:
        codes, self._codes = np.concatenate(self._codes), []
        values, self._values = concat(self._values), []
        # If all values are equal, as a count's ones are, they need no reordering.
        if values.kind is int and values.array.min() == values.array.max():
            lengths = np.bincount(codes, minlength=len(key_order)).take(key_order)
            return Lists.from_lengths(lengths, values)
        order, offsets = order_by_code(ranks(key_order).take(codes), len(key_order))
        del codes
        return Lists(offsets, values.take(order).pack())


class _Folded:
    """Keeps only a running total for each key: one integer for each field of the values."""

    def __init__(self, operations: tuple[int, ...]) -> None:
        self._operations = operations
        self._totals = [np.empty(0, np.int64) for _ in operations]
        self._keys = 0
        self._sum_bound = 0

    @property
    def nbytes(self) -> int:
        return 8 * self._keys * len(self._totals)

    def reserve(self, values: Column) -> bool:
        """Check that the values are integers, and that adding them cannot make any total overflow."""
        fields = _fields(values)
        if isinstance(values, Tuples) != (len(self._operations) > 1) or len(fields) != len(self._operations):
            return False
        if any(field.kind is not int for field in fields):
            return False
        added = (field.magnitude() for field, operation in zip(fields, self._operations) if operation == ADD)
        self._sum_bound += len(values) * max(added, default=0)
        return self._sum_bound < 2**63

    def add(self, codes: I64, values: Column, keys: int) -> None:
        for i, (field, operation) in enumerate(zip(_fields(values), self._operations)):
            totals = self._totals[i] = grown(self._totals[i], self._keys, keys)
            totals[self._keys : keys] = _NEUTRAL[operation]
            fold_by_code(codes, field.array, operation, totals)
        self._keys = keys

    def groups(self, key_order: I64) -> Lists[Any]:
        fields = [Numbers(totals.take(key_order)) for totals in self._totals]
        return Lists.singles(Tuples(*fields) if len(fields) > 1 else fields[0])


def _fields(values: Column) -> tuple[Any, ...]:
    return values.fields if isinstance(values, Tuples) else (values,)


class GroupBuffer:
    """An in-memory buffer that groups pairs by key and never holds much more than `limit` bytes.

    When it reaches the limit, and on `flush`, it passes its groups to `full` and starts again empty. The
    groups are sorted by partition and then by key.
    """

    def __init__(
        self,
        full: Callable[[RunBlock], None],
        limit: int,
        ordering: Ordering,
        aggregate: Aggregate | None = None,
        partition: Callable[[Column], I64] | None = None,
        sorts: bool = True,
    ) -> None:
        """If `sorts` is false, groups come in the order in which their keys were first seen."""
        self._sorts = sorts
        self._full, self._limit, self._ordering = full, limit, ordering
        self._aggregate, self._partition = aggregate, partition
        # There are two fast paths: string keys need no encoding, and integer states are folded in place.
        # Each is switched off for good by the first batch that does not qualify.
        self._keys_are_plain = not ordering.descending
        self._operations = aggregate.folds if aggregate else ()
        self._reset()

    def _reset(self) -> None:
        self._table = StringTable()
        self._plain_kind: type[Strings] | None = None
        self._first_keys: list[Column] = []
        self._first_keys_bytes = 0
        self._values = _Folded(self._operations) if self._operations else _Collected()

    def add(self, keys: Column, values: Column) -> None:
        step = min(self._limit, _BATCH_BYTES)
        if keys.nbytes + values.nbytes <= step:
            self._add(keys, values)
            return
        for start, stop in cut_by_size(keys.sizes() + values.sizes(), step):
            self._add(keys.slice(start, stop), values.slice(start, stop))

    def _add(self, keys: Column, values: Column) -> None:
        if isinstance(self._values, _Folded) and not self._values.reserve(values):
            self._operations = ()
            self.flush()
        if self._keys_are_plain and not (
            isinstance(keys, Strings) and self._plain_kind in (None, type(keys))
        ):
            self._keys_are_plain = False
            if self._plain_kind:
                self.flush()
                return self._add(keys, values)
        if self._keys_are_plain and isinstance(keys, Strings):
            self._plain_kind = type(keys)
            codes, _ = self._table.add(keys)
        else:
            codes, new_rows = self._table.add(self._ordering.encode(keys))
            self._first_keys.append(keys.take(new_rows).pack())
            self._first_keys_bytes += self._first_keys[-1].nbytes
        self._values.add(codes, values, len(self._table))
        if self._table.nbytes + self._first_keys_bytes + self._values.nbytes >= self._limit:
            self.flush()
        return None

    def flush(self) -> None:
        if block := self.drain():
            self._full(block)

    def drain(self) -> RunBlock | None:
        """Empty the buffer and return its groups, without calling `full`."""
        if not len(self._table):
            self._reset()
            return None
        encoded, values = self._table.strings(self._plain_kind), self._values
        keys = encoded if self._plain_kind else concat(self._first_keys)
        self._reset()  # Free the hash table now, because the sort needs the memory.
        order = sort_strings(encoded)[0] if self._sorts else np.arange(len(encoded))
        partitions = self._partition(keys) if self._partition else None
        if partitions is not None:
            order = order_by_partition(partitions, order)
            partitions = partitions.take(order)
        groups = values.groups(order)
        if self._aggregate and isinstance(values, _Collected):
            groups = self._aggregate.merge(groups)
        return RunBlock(keys.take(order).pack(), groups, partitions)
