"""The order in which a step's keys are sorted, and which of them share a group."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

from mapmill.columns import Bytes, Column, Lists, Mixed, Strings, Tuples
from mapmill.columns.building import from_list
from mapmill.columns.ops.integer_sorting import integer_fields, sort_integers
from mapmill.columns.ops.key_encoding import (
    encode_fields,
    encode_key,
    encode_keys,
    encode_tuple,
    invert,
    invert_keys,
)
from mapmill.columns.ops.sorting import sort_each_stretch, sort_strings
from mapmill.kernels.kernel import I64
from mapmill.model.records import record


@record
class Ordering:
    """A step's sort order. It encodes keys as bytes that compare in that order."""

    #: Either one flag for the whole key, or a flag for each of a tuple's first fields.
    descending: bool | tuple[bool, ...] = False
    #: Tuples that agree in this many first fields are one group.
    group_by: int | None = None
    #: Whether lists can be sorted. They are allowed when sorting values, but never as keys.
    lists: bool = False

    def encode_one(self, key: Any) -> bytes:
        if isinstance(self.descending, tuple) and isinstance(key, tuple):
            fields = zip(map(encode_key, key), chain(self.descending, repeat(False)))
            return encode_tuple(invert(field) if down else field for field, down in fields)
        encoded = encode_key(key, self.lists)
        return invert(encoded) if self._reverses_whole_keys else encoded

    def encode(self, keys: Column) -> Bytes:
        if isinstance(self.descending, tuple) and isinstance(keys, Tuples):
            fields = zip(map(encode_keys, keys.fields), chain(self.descending, repeat(False)))
            return encode_fields([invert_keys(field) if down else field for field, down in fields])
        if isinstance(self.descending, tuple) and isinstance(keys, Mixed):
            encoded: Bytes = keys.arranged(Bytes.concat(list(map(self.encode, keys.variants))))
            return encoded
        if isinstance(self.descending, tuple):
            return Bytes.from_encoded(list(map(self.encode_one, keys)))
        encoded = encode_keys(keys, self.lists)
        return invert_keys(encoded) if self.descending else encoded

    def sortable(self, keys: Column) -> Strings:
        """Bytes that sort as these keys do. Plain strings are not encoded, so compare only within one
        result.
        """
        return keys if isinstance(keys, Strings) and not self.descending else self.encode(keys)

    def integer_fields(self, keys: Column) -> list[I64] | None:
        """Arrays that, compared in turn, sort as these keys do. None unless they are integers or times."""
        if not isinstance(self.descending, tuple):
            arrays = integer_fields(keys)
            return [~array for array in arrays] if arrays and self.descending else arrays
        arrays = []
        fields = keys.fields if isinstance(keys, Tuples) else [keys]
        for field, down in zip(fields, chain(self.descending, repeat(False))):
            if not (own := Ordering(down).integer_fields(field)):
                return None
            arrays += own
        return arrays

    def sort(self, keys: Column, sorted_lengths: Sequence[int] = ()) -> tuple[I64, I64]:
        """The rows in order and the bounds of equal keys, as from `sort_strings`. There must be a row."""
        fields = self.integer_fields(keys)
        return (sort_integers(fields) if fields else None) or sort_strings(
            self.sortable(keys), sorted_lengths
        )

    def group_key(self, key: Any) -> Any:
        return key[: self.group_by] if self.group_by and isinstance(key, tuple) else key

    def group_keys(self, keys: Column) -> Column:
        if not self.group_by:
            return keys
        if isinstance(keys, Tuples):
            return Tuples(*keys.fields[: self.group_by])
        return from_list(list(map(self.group_key, keys)))

    @property
    def _reverses_whole_keys(self) -> bool:
        return self.descending[0] if isinstance(self.descending, tuple) else self.descending


VALUE_ORDER = Ordering(lists=True)


def sort_within(groups: Lists[Any], ordering: Ordering = VALUE_ORDER) -> Lists[Any]:
    """Each group's values, sorted as keys are. Equal values keep their order."""
    return Lists(groups.offsets, groups.items.take(order_within(groups, ordering)))


def order_within(groups: Lists[Any], ordering: Ordering) -> I64:
    fields = ordering.integer_fields(groups.items) if len(groups.items) else None
    if fields and (by_integers := sort_integers([groups.parents(), *fields])):
        return by_integers[0]
    return sort_each_stretch(ordering.sortable(groups.items), groups.offsets)
