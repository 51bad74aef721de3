"""The layouts of the columns that compiled code reads and writes.

A shape is a tree. Each node has a variant for each kind of row, and each variant has a shape for each part.
"""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict
from dataclasses import field
from typing import Any, NamedTuple

import numpy as np

from mapmill.columns import Column, Dates, Datetimes, Dicts, Lists, Nulls, Numbers, Text, Timedeltas, Tuples
from mapmill.columns.building import without_fields
from mapmill.columns.classes import current, token_of
from mapmill.columns.converted import Converted
from mapmill.columns.instances import Instances
from mapmill.columns.mixed import variants_of
from mapmill.compiler.types import (
    BOOL,
    DATE,
    DATETIME,
    DECIMAL,
    FLOAT,
    INT,
    NONE,
    NP_BOOL,
    NP_FLOAT,
    NP_INT,
    STR,
    TIMEDELTA,
    Type,
)
from mapmill.model.records import record

_SCALARS: dict[object, Type] = {
    Nulls: NONE,
    Text: STR,
    Dates: DATE,
    Timedeltas: TIMEDELTA,
    bool: BOOL,
    int: INT,
    float: FLOAT,
}
_CONVERTED = {kind.python: kind for kind in (DECIMAL, NP_BOOL, NP_FLOAT, NP_INT)}
#: By the letter that NumPy has for each.
ELEMENTS: dict[str, Type] = {np.dtype(np.float64).char: FLOAT, np.dtype(np.int64).char: INT}
#: The containers that are stored as a list or a dict of their contents.
CONTAINERS = dict, tuple, set, frozenset, Counter, OrderedDict, defaultdict
#: With more sets of names than this, dicts are taken to be maps and not records.
_MOST_RECORD_KINDS = 3
_SAMPLED_ROWS = 4096


class Head(NamedTuple):
    """What tells a variant from the others of its node."""

    #: A scalar's type, or one of "json", "tuple", "list", "row", "array", "container", "instance" and,
    #: in output only, "defaultdict".
    form: Type | str
    #: A tuple's length, a row's names, a container's class or the token of a user's class. For a time,
    #: whether it has a zone, and for JSON, whether it is in the output's own form. For an array, the
    #: letter of its first row's elements and the number of its dimensions.
    detail: Any = None


@record(frozen=False, eq=False)
class Variant:
    head: Head
    #: The user's class, for an instance.
    python: Any = None
    parts: dict[Any, Shape] = field(default_factory=dict)
    #: Some rows, from which to learn the shape of a field once the function asks for it.
    samples: list[tuple[Dicts, float]] = field(default_factory=list)

    def part(self, name: Any) -> Shape:
        if name not in self.parts:
            self.parts[name] = Shape()
            for rows, least_share in self.samples:
                self.parts[name].learn(rows.field(name), least_share)
        return self.parts[name]


@record(frozen=False, eq=False)
class Shape:
    variants: dict[Head, Variant] = field(default_factory=dict)

    def copy(self) -> Shape:
        return Shape(
            {
                head: Variant(
                    head, old.python, {n: part.copy() for n, part in old.parts.items()}, [*old.samples]
                )
                for head, old in self.variants.items()
            }
        )

    def learn(self, column: Column, least_share: float, has_records: bool = True) -> bool:
        """Add the column's variants, except those with a smaller share of its rows. True if any is new."""
        given, has_learnt = variants_of(column), False
        heads = {*filter(None, map(head_of, given)), *self.variants}
        keeps_rows = (
            has_records and MAP not in heads and sum(h.form == "row" for h in heads) <= _MOST_RECORD_KINDS
        )
        for each in given:
            if not keeps_rows and (head := head_of(each)) and head.form == "row":
                each = without_fields(each)
            elif len(each) < least_share * len(column):
                continue
            if not len(each) or not (head := head_of(each)):
                continue
            has_learnt |= head not in self.variants
            variant = self.variants.setdefault(head, Variant(head))
            if isinstance(each, Instances):
                variant.python = current(head.detail) or each.of
            if isinstance(each, Dicts) and head.form == "row":
                variant.samples.append((each[:_SAMPLED_ROWS], least_share))
            for name in list(variant.parts) if head.form == "row" else part_names(head):
                has_learnt |= variant.part(name).learn(
                    part_of(each, name), least_share, has_records or head.form == "instance"
                )
        return has_learnt


MAP = Head("container", dict)


def head_of(column: Column) -> Head | None:
    """None if compiled code cannot read the column."""
    if column.json_text is not None and not column.reads_faster_by_field:
        return Head("json")
    match column:
        case Datetimes():
            return Head(DATETIME, column.offsets is not None)
        case Tuples():
            return Head("tuple", len(column.fields))
        case Lists():
            return Head("list")
        case Dicts():
            return Head("row", column.names)
        case Instances():
            return Head("instance", token_of(column.of))
        case Converted() if column.of in _CONVERTED:
            return Head(_CONVERTED[column.of])
        case Converted(states=Tuples(fields=[letters, sizes, _])) if column.of is np.ndarray:
            is_known = (
                isinstance(sizes, Tuples)
                and len(sizes.fields) <= 2
                and len(column)
                and letters[0] in ELEMENTS
            )
            return Head("array", (letters[0], len(sizes.fields))) if is_known else None
        case Converted():
            return Head("container", column.of) if column.of in CONTAINERS else None
    scalar = _SCALARS.get(column.kind if isinstance(column, Numbers | Text) else type(column))
    return Head(scalar) if scalar else None


def part_names(head: Head) -> Any:
    if head.form in ("tuple", "row"):
        return range(head.detail) if head.form == "tuple" else head.detail
    return [None] if head.form in ("list", "container", "instance") else []


def part_of(column: Any, name: Any) -> Any:
    if name is None:
        part = column.items if isinstance(column, Lists) else column.states
    else:
        part = column.fields[name] if isinstance(column, Tuples) else column.field(name)
    return part
