"""Make columns from lists and from other columns, without ever changing a value's type."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any, cast

import numpy as np

from mapmill.columns.base import Column, Nulls, Numbers, offsets_of, repeated
from mapmill.columns.classes import token_of
from mapmill.columns.converted import Converted
from mapmill.columns.instances import is_just_its_dict, is_named_tuple
from mapmill.columns.mixed import Mixed, variants_of
from mapmill.columns.nested import Dicts, Lists, Tuples
from mapmill.columns.objects import ATOMS, freeze
from mapmill.columns.strings import Bytes, Text
from mapmill.columns.tape import Tape
from mapmill.columns.times import Dates, Datetimes, Timedeltas
from mapmill.kernels.kernel import I64

#: Each variant adds to the time that every operation on a column takes.
_MOST_VARIANTS = 16
_are_atoms = ATOMS.issuperset


def detached(values: Column) -> Column:
    """Copy the column's number arrays, because the step that yielded them may fill them again."""
    if isinstance(values, Numbers):
        return Numbers(values.array.copy())
    if isinstance(values, Tuples):
        return Tuples(*map(detached, values.fields))
    if isinstance(values, Dicts):
        return Dicts(values.names, Tuples(*map(detached, values.rows.fields)))
    if isinstance(values, Mixed):
        return Mixed(values.tags.copy(), values.positions, list(map(detached, values.variants)))
    if isinstance(values, Dates | Datetimes | Timedeltas):
        return values.take(np.arange(len(values)))
    if isinstance(values, Lists):
        return Lists.unchecked(values.offsets.copy(), detached(values.items))
    return values


def from_list(values: Sequence[Any], only_type: type | None = None, sorts_sets: bool = True) -> Column:
    """Make the most specific column that holds the values.

    A caller that knows that all values have one type can pass it as `only_type`, which saves a pass.
    Sets of strings are stored in sorted order or, without `sorts_sets`, in the order that they have now.
    """
    kinds = {only_type} if only_type else set(map(type, values))
    if kinds <= {type(None)}:
        return Nulls(len(values))
    # A flat list is done sooner without a tape, unless it holds a lone surrogate or a very large integer.
    with contextlib.suppress(UnicodeEncodeError, OverflowError):
        if kinds == {str}:
            return Text.from_list(values)
        if kinds == {bytes}:
            return Bytes.from_encoded(values)
        if kinds in ({int}, {float}, {bool}):
            return Numbers(np.fromiter(values, kinds.pop(), len(values)))
    tape = Tape(nodes=4 * len(values) + 64, sorts_sets=sorts_sets)
    tape.add_values(list(values))
    return tape.take_columns(1)[0]


def snapshot(value: Any) -> Any:
    """Capture a yielded value for `from_list`, so that later changes to it do not reach the output.

    An immutable value is returned as it is. Any other is copied or pickled.
    """
    kind: type = type(value)
    if kind is tuple:
        if _are_atoms(map(type, value)) or _is_plain(value):
            return value
    elif kind is list:
        if _are_atoms(map(type, value)):
            return value.copy()
    elif kind is dict:
        if _are_atoms(map(type, value)) and _are_atoms(map(type, value.values())):
            return value.copy()
    elif kind in ATOMS:
        return value
    elif is_just_its_dict(kind):
        if _are_atoms(map(type, value.__dict__.values())):
            copy: Any = object.__new__(kind)
            object.__setattr__(copy, "__dict__", value.__dict__.copy())
            return copy
    elif is_named_tuple(kind) and _are_atoms(map(type, tuple.__iter__(value))):
        return value
    return freeze(value)


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in ATOMS


def concat(parts: Sequence[Column]) -> Any:
    """The rows of all the parts, one after another."""
    parts = [part for part in parts if len(part)] or parts[:1] or [Nulls(0)]
    first, kind = parts[0], parts[0].kind
    if len(parts) == 1:
        return first
    if all(part.kind == kind for part in parts):
        return first.concat(parts)
    variants = [variant for part in parts for variant in variants_of(part)]
    shapes = list(map(_shape, variants))
    if sum(shapes.index(shape) == at for at, shape in enumerate(shapes)) > _MOST_VARIANTS:
        variants = list(map(without_fields, variants))
        shapes = list(map(_shape, variants))
    # A variant's tag is the place of the first variant that has its shape.
    new_tags = list(map(shapes.index, shapes))
    distinct = sorted(set(new_tags))
    joined = [_concat_alike([each for each, of in zip(variants, new_tags) if of == tag]) for tag in distinct]
    if len(joined) == 1 and len(variants) == len(parts):
        return joined[0]
    numbered = iter(map(distinct.index, new_tags))
    own_tags = [list(islice(numbered, len(variants_of(part)))) for part in parts]
    rows = [part.tags if isinstance(part, Mixed) else np.zeros(len(part), np.int64) for part in parts]
    tags = np.concatenate(list(map(np.take, own_tags, rows)))
    if all(len(set(own)) == len(own) for own in own_tags):
        return Mixed.of(tags, joined)
    # Two variants of one part were joined, so their rows have to be put back in order.
    firsts = np.cumsum([0, *(len(variants_of(part)) for part in parts)])
    old_tags = np.concatenate([own + first for own, first in zip(rows, firsts)])
    places = (np.argsort(old_tags[tags == tag], kind="stable").argsort() for tag in range(len(joined)))
    return Mixed.of(tags, [variant.take(own) for variant, own in zip(joined, places)])


def lists_in_order(parts: Sequence[Lists[Any]], rows: I64) -> Lists[Any]:
    """`concat(parts).take(rows)`. Where the parts hold unlike items, whole lists are sorted out by kind."""
    shapes = [_shape(part.items) for part in parts]
    firsts = list(map(shapes.index, shapes))
    distinct = sorted(set(firsts))
    if not 1 < len(distinct) <= _MOST_VARIANTS or any(isinstance(part.items, Mixed) for part in parts):
        taken: Lists[Any] = concat(parts).take(rows)
        return taken
    tags = repeated(np.array(list(map(distinct.index, firsts))), offsets_of(np.array(list(map(len, parts)))))
    alike = [concat([part for part, of in zip(parts, firsts) if of == first]) for first in distinct]
    lists = Mixed.of(tags, alike).take(rows)
    if not isinstance(lists, Mixed):
        return cast(Lists[Any], lists)
    offsets = offsets_of(lists.per_row(lambda variant: variant.lengths()))
    items = [variant.items for variant in cast(Any, lists.variants)]
    return Lists.unchecked(offsets, Mixed.of(repeated(lists.tags, offsets), items))


def _shape(values: Column) -> object:
    """Equal for the columns that can be joined field by field, even if their fields differ in kind."""
    match values:
        case Tuples():
            return Tuples, len(values.fields)
        case Dicts() if type(values).kind is Dicts.kind:
            return Dicts, values.names
        case Lists():
            return Lists
        case Converted():
            return Converted, token_of(values.of)
    return values.kind


def _concat_alike(parts: list[Any]) -> Column:
    first = parts[0]
    if all(part.kind == first.kind for part in parts):
        joined: Column = first.concat(parts) if len(parts) > 1 else first
        return joined
    match first:
        case Tuples():
            return Tuples(*map(concat, zip(*(part.fields for part in parts))))
        case Dicts():
            return Dicts(first.names, concat([part.rows for part in parts]))
        case Lists():
            return Lists.unchecked(Lists.concat_offsets(parts), concat([part.items for part in parts]))
    converted: Column = type(first)(first.of, concat([part.states for part in parts]))
    return converted


def without_fields(values: Column) -> Column:
    """Tuples or dicts in the form that holds any length and any keys. Other columns stay as they are."""
    if not isinstance(values, Tuples | Dicts):
        return values
    fields = (values if isinstance(values, Tuples) else values.rows).fields
    places = np.arange(len(fields) * len(values))
    items = concat(fields).take(places % len(fields) * len(values) + places // len(fields))
    if isinstance(values, Dicts):
        items = Tuples(Text.from_list(values.names).take(places % len(fields)), items)
    offsets = np.arange(len(values) + 1) * len(fields)
    return Converted(tuple if isinstance(values, Tuples) else dict, Lists.unchecked(offsets, items))


def cut_by_size(sizes: I64, limit: int) -> Iterator[tuple[int, int]]:
    """Cut rows into consecutive (start, stop) ranges of about `limit` bytes, and at least one row each."""
    if not len(sizes):
        return iter(())
    totals = np.cumsum(sizes)
    stops = np.searchsorted(totals, np.arange(limit, totals[-1], limit), side="right")
    oversized = np.flatnonzero(sizes > limit)
    return pairwise(sorted({0, *stops.tolist(), *(oversized + 1).tolist(), len(sizes)}))
