"""Gather pairs by key in memory, up to a limit, and hand them on as sorted groups.

Invariant: a key's values keep their order. Of several equal keys, such as 1 and 1.0, the first is kept.
"""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mapmill.columns import (
    Column,
    Lists,
    Numbers,
    Strings,
    Tuples,
    concat,
    cut_by_size,
    distinct,
    order_by_code,
    ranks,
)
from mapmill.columns.base import gathered, offsets_of
from mapmill.columns.compact import compacted, few_distinct
from mapmill.columns.converted import Converted
from mapmill.columns.mixed import Mixed, variants_of
from mapmill.columns.ops.grouping import ADD, GREATEST, LEAST, fold_by_code
from mapmill.columns.ops.integer_sorting import range_of, sort_integers
from mapmill.columns.ops.interning import StringTable, grown
from mapmill.columns.ops.sorting import sort_strings
from mapmill.kernels.kernel import I64
from mapmill.shuffle.aggregates import Aggregate
from mapmill.shuffle.ordering import Ordering
from mapmill.shuffle.partition import order_by_partition
from mapmill.shuffle.runs import RunBlock

_NEUTRAL = {ADD: 0, LEAST: 2**63 - 1, GREATEST: -(2**63)}
_SAFE_TO_ADD = 2**62
_BATCH_BYTES = 4 << 20
#: Integer keys whose range takes no more bits than this leave room for the position of any pair in a buffer.
_SORTABLE_BITS = 38
_ENOUGH_TO_JUDGE, _ENOUGH_FOR_FEW_KEYS = 2000, 20_000
#: A run is copied out in slabs of this size. They fit the processor's cache, and can be freed one by one.
_SLAB_BYTES = 4 << 20


class _Groups(NamedTuple):
    """Group i is the rows order[offsets[i]:offsets[i + 1]] of `values`. No order means their own."""

    offsets: I64
    values: Column
    order: I64 | None = None

    def copied(self, start: int, stop: int) -> Lists[Any]:
        first, last = int(self.offsets[start]), int(self.offsets[stop])
        rows = (
            self.values.slice(first, last) if self.order is None else self.values.take(self.order[first:last])
        )
        return Lists.unchecked(self.offsets[start : stop + 1] - first, rows.pack())


class _Collected:
    """Keeps every value, together with the number that the hash table gave its key."""

    def __init__(self) -> None:
        self._codes: list[I64] = []
        self._values: list[Column] = []
        self.nbytes = 0

    def add(self, codes: I64, values: Column, keys: int) -> None:
        self._codes.append(codes)
        self._values.append(compacted(values))
        self.nbytes += values.nbytes + codes.nbytes

    def groups(self, key_order: I64) -> _Groups:
        codes, self._codes = np.concatenate(self._codes), []
        values, self._values = concat(self._values), []
        # If all values are equal, as a count's ones are, they need no reordering.
        if isinstance(values, Numbers) and values.is_constant_integer():
            return _Groups(offsets_of(np.bincount(codes, minlength=len(key_order)).take(key_order)), values)
        order, offsets = order_by_code(gathered(ranks(key_order), codes), len(key_order))
        return _Groups(offsets, values, order)


class _Folded:
    """Keeps only a running total for each key: one integer for each field of the values.

    The rare integer that is too large to be folded is kept as it is, and follows its key's total.
    """

    def __init__(self, operations: tuple[int, ...]) -> None:
        self._operations = operations
        self._totals = [np.empty(0, np.int64) for _ in operations]
        self._keys = 0
        self._sum_bound = 0
        self._large = _Collected()

    @property
    def nbytes(self) -> int:
        return 8 * self._keys * len(self._totals) + self._large.nbytes

    def takes(self, values: Column) -> bool:
        fields = _fields(values)
        if isinstance(values, Tuples) != (len(self._operations) > 1) or len(fields) != len(self._operations):
            return False
        return all(_holds_integers(variant) for field in fields for variant in variants_of(field))

    @property
    def could_overflow(self) -> bool:
        """Whether another batch might be more than a total can take."""
        return self._sum_bound >= _SAFE_TO_ADD

    def add(self, codes: I64, values: Column, keys: int) -> None:
        for i, operation in enumerate(self._operations):
            self._totals[i] = grown(self._totals[i], self._keys, keys)
            self._totals[i][self._keys : keys] = _NEUTRAL[operation]
        self._keys = keys
        limits = [_SAFE_TO_ADD // len(values) if each == ADD else 2**63 - 1 for each in self._operations]
        fields = _fields(values)
        magnitudes = [
            field.magnitude() if field.kind is int else limit for field, limit in zip(fields, limits)
        ]
        if any(map(operator.ge, magnitudes, limits)):
            is_large = np.any(list(map(_large_rows, fields, limits)), axis=0)
            self._large.add(codes[is_large], values.filter(is_large), keys)
            if is_large.all():
                return
            codes, fields = codes[~is_large], _fields(values.filter(~is_large))
            magnitudes = [field.magnitude() for field in fields]
        for field, magnitude, operation, totals in zip(fields, magnitudes, self._operations, self._totals):
            fold_by_code(codes, field.array, operation, totals)
            self._sum_bound += len(field) * magnitude if operation == ADD else 0

    def groups(self, key_order: I64) -> _Groups:
        fields = [Numbers(gathered(totals, key_order)) for totals in self._totals]
        totals = Tuples(*fields) if len(fields) > 1 else fields[0]
        if not self._large.nbytes:
            return _Groups(np.arange(len(totals) + 1), totals)
        large = self._large.groups(key_order).copied(0, len(key_order))
        # A key with nothing but large integers has a total that none of its values went into.
        is_used = np.any([each.array != _NEUTRAL[how] for each, how in zip(fields, self._operations)], axis=0)
        rows = np.flatnonzero(is_used | (large.lengths() == 0))
        order, offsets = order_by_code(np.concatenate([rows, large.parents()]), len(key_order))
        return _Groups(offsets, concat([totals.take(rows), large.items]), order)


def _holds_integers(values: Column) -> bool:
    return values.kind is int or (isinstance(values, Converted) and values.of is int)


def _large_rows(integers: Column, limit: int) -> Any:
    if isinstance(integers, Mixed):
        return integers.per_row(lambda variant: _large_rows(variant, limit), np.bool_)
    if isinstance(integers, Numbers):
        return (integers.array >= limit) | (integers.array <= -limit)
    return np.ones(len(integers), np.bool_)


def _fields(values: Column) -> tuple[Any, ...]:
    return values.fields if isinstance(values, Tuples) else (values,)


class GroupBuffer:
    """An in-memory buffer that groups pairs by key and never holds much more than `limit` bytes.

    When it reaches the limit, and on `flush`, it passes its groups to `full` and starts again empty. The
    groups are sorted by partition and then by key, and come in slabs that share no memory.
    """

    def __init__(
        self,
        full: Callable[[list[RunBlock]], None],
        limit: int,
        ordering: Ordering,
        aggregate: Aggregate | None = None,
        partition: Callable[[Column], I64] | None = None,
    ) -> None:
        self._full, self._limit, self._ordering = full, limit, ordering
        self._aggregate, self._partition = aggregate, partition
        # There are four fast paths: string keys need no encoding, keys that repeat are looked up once in a
        # batch, integer states are folded in place, and pairs with integer keys or distinct strings are
        # sorted without a hash table. Each is switched off for good by the first batch that does not qualify.
        self._has_few_keys = True
        self._keys_are_plain = not ordering.descending
        self._operations = aggregate.folds if aggregate else ()
        self._sorts_pairs = True
        self._reset()

    def _reset(self) -> None:
        self._pairs: deque[tuple[Column, Column]] = deque()
        self._pairs_bytes = 0
        self._table = StringTable()
        self._plain_kind: Any = None
        self._first_keys: list[Column] = []
        self._first_keys_bytes = 0
        self._values = _Folded(self._operations) if self._operations else _Collected()

    def add(self, keys: Column, values: Column) -> None:
        step = max(min(self._limit, _BATCH_BYTES), self._limit // 8)
        if keys.nbytes + values.nbytes <= step:
            self._add(keys, values)
            return
        for start, stop in cut_by_size(keys.sizes() + values.sizes(), step):
            self._add(keys.slice(start, stop), values.slice(start, stop))

    def _add(self, keys: Column, values: Column) -> None:
        if not len(keys):
            return
        if isinstance(self._values, _Folded) and not self._values.takes(values):
            self._operations = ()
            self.flush()
        if self._sorts_pairs and self._can_sort(keys):
            self._pairs.append((keys.pack(), compacted(values)))
            self._pairs_bytes += keys.nbytes + values.nbytes + 8 * len(keys)  # Sorting takes a word for each.
            if self._pairs_bytes >= self._limit:
                self.flush()
            return
        pairs, self._pairs, self._pairs_bytes, self._sorts_pairs = self._pairs, deque(), 0, False
        pairs.append((keys, values))
        while pairs:
            self._add_to_table(*pairs.popleft())

    def _can_sort(self, keys: Column) -> bool:
        if self._operations or (self._pairs and keys.kind != self._pairs[0][0].kind):
            return False
        if isinstance(keys, Strings):  # A table would only number keys that hardly repeat.
            return bool(self._pairs) or len(distinct(keys)[0]) >= max(0.9 * len(keys), _ENOUGH_TO_JUDGE)
        fields = self._ordering.integer_fields(keys)
        return fields is not None and sum(range_of(field)[1] for field in fields) <= _SORTABLE_BITS

    def _add_to_table(self, keys: Column, values: Column) -> None:
        if self._keys_are_plain and not (isinstance(keys, Strings) and self._plain_kind in (None, keys.kind)):
            self._keys_are_plain = False
            if self._plain_kind:
                self.flush()
                return self._add_to_table(keys, values)
        few = few_distinct(keys) if self._has_few_keys else None
        self._has_few_keys &= few is not None or len(keys) < _ENOUGH_FOR_FEW_KEYS
        keys = keys.take(few[0]) if few else keys
        if self._keys_are_plain and isinstance(keys, Strings):
            self._plain_kind = keys.kind
            codes, _ = self._table.add(keys)
        else:
            codes, new_rows = self._table.add(self._ordering.encode(keys))
            self._first_keys.append(keys.take(new_rows).pack())
            self._first_keys_bytes += self._first_keys[-1].nbytes
        codes = codes.take(few[1]) if few else codes
        self._values.add(codes, values, len(self._table))
        is_full = self._table.nbytes + self._first_keys_bytes + self._values.nbytes >= self._limit
        if is_full or (isinstance(self._values, _Folded) and self._values.could_overflow):
            self.flush()
        return None

    def flush(self) -> None:
        if slabs := self.drain():
            self._full(slabs)

    def drain(self) -> list[RunBlock]:
        """Empty the buffer and return its groups, without calling `full`."""
        if self._pairs:
            return self._drain_pairs()
        if not len(self._table):
            self._reset()
            return []
        encoded, values = self._table.strings(self._plain_kind), self._values
        keys = encoded if self._plain_kind else concat(self._first_keys)
        self._reset()  # Free the hash table now, because the sort needs the memory.
        if (fields := self._ordering.integer_fields(keys)) and (by_integers := sort_integers(fields)):
            order = by_integers[0]
        else:
            order = sort_strings(encoded)[0]
        partitions = self._partition(keys) if self._partition else None
        if partitions is not None:
            order = order_by_partition(partitions, order)
            partitions = partitions.take(order)
        aggregate = self._aggregate if isinstance(values, _Collected) else None
        return self._slabs(keys, order, values.groups(order), partitions, aggregate)

    def _drain_pairs(self) -> list[RunBlock]:
        keys, values = map(concat, zip(*self._pairs))
        self._reset()
        order, bounds = self._ordering.sort(keys)
        firsts, partitions = order.take(bounds[:-1]), None
        if self._partition:
            partitions = self._partition(keys.take(firsts))
            key_order = order_by_partition(partitions, np.arange(len(firsts)))
            rows = Lists[Numbers].unchecked(bounds, Numbers(order)).take(key_order)
            order, bounds = rows.items.array, rows.offsets
            firsts, partitions = firsts.take(key_order), partitions.take(key_order)
        return self._slabs(keys, firsts, _Groups(bounds, values, order), partitions, self._aggregate)

    def _slabs(
        self,
        keys: Column,
        key_rows: I64,
        groups: _Groups,
        partitions: I64 | None,
        aggregate: Aggregate | None,
    ) -> list[RunBlock]:
        """Copy the keys at `key_rows`, and their groups, into slabs that have about as many values each."""
        size = keys.nbytes * len(key_rows) // len(keys) + 8 * len(key_rows) + groups.values.nbytes
        shares = np.linspace(0, len(groups.values), size // min(_SLAB_BYTES, self._limit // 4 + 1) + 2)
        slabs = []
        for start, stop in pairwise(
            sorted(set(groups.offsets.searchsorted(shares.astype(np.int64)).tolist()))
        ):
            values = groups.copied(start, stop)
            slabs.append(
                RunBlock(
                    keys.take(key_rows[start:stop]).pack(),
                    aggregate.merge(values) if aggregate else values,
                    None if partitions is None else partitions[start:stop].copy(),
                )
            )
        return slabs
