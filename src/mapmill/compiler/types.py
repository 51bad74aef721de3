"""The types of compiled code, and the values that have them.

Every value is a few 64-bit words. What a list, dict or object holds is a `Cell`, whose type grows as the
function is read. The function is read again until no cell grows any more.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from mapmill.kernels.ir import Word, float_bits
from mapmill.model.records import record

_DEEPEST = 8


class Type:
    #: The Python class of its values.
    python: type = object
    words: int = 1

    @property
    def members(self) -> tuple[Type, ...]:
        return (self,)

    @property
    def family(self) -> object:
        """Types of one family are joined part by part. A union has at most one of each family."""
        return self.python

    @property
    def site_key(self) -> object:
        """Like `family`, but the same in every reading of the function."""
        return type(self.thing) if isinstance(self, Static) else self.family

    def __str__(self) -> str:
        return self.python.__name__


class Scalar(Type):
    def __init__(self, python: type, words: int) -> None:
        self.python, self.words = python, words


class LargeInteger(NamedTuple):
    """A constant that does not fit 64 bits. Compiled code can only compare other numbers with it."""

    value: int
    description: str = "very large integer"


class WideInteger(NamedTuple):
    """A digest as a number, which may not fit 64 bits. Compiled code can only take its remainder."""

    #: The address of its highest digit, the number of its digits, and the way to the next.
    at: Word
    size: Word
    step: int
    is_hex: bool
    description: str = "very large integer"


class Address(NamedTuple):
    """An IPv4 address."""

    number: Word
    description: str = "IP address"


class Unbound:
    """The class of a variable that has no value yet."""


class Conflict:
    """The class of a variable that may be either of two things that cannot be joined."""


@record(frozen=False, eq=False)
class UnionOf(Type):
    """A tag, which is the member's place, and then that member's words. With no members, no value has it."""

    options: tuple[Type, ...]

    @property
    def members(self) -> tuple[Type, ...]:
        return self.options

    @property
    def words(self) -> int:  # type: ignore[override]
        return 1 + max(member.words for member in self.options) if self.options else 0


NEVER: Type = UnionOf(())
NONE, BOOL, INT, FLOAT, STR = (
    Scalar(type(None), 0),
    Scalar(bool, 1),
    Scalar(int, 1),
    Scalar(float, 1),
    Scalar(str, 2),
)
#: An ordinal; microseconds on its own clock, and the zone's offset; microseconds.
DATE, DATETIME, TIMEDELTA = Scalar(date, 1), Scalar(datetime, 2), Scalar(timedelta, 1)
#: The microseconds since midnight.
TIME = Scalar(time, 1)


class _ZonedType(Type):
    """A datetime in a `ZoneInfo`, with DATETIME's words. It is no Scalar, since it can only be read."""

    python, words = datetime, 2

    @property
    def family(self) -> object:
        return self


class _DecimalType(Type):
    """A sign, a coefficient and an exponent. It is no Scalar, since equal ones may differ in these."""

    python, words = Decimal, 3


class _BytesType(Type):
    """An address and a size. It is no Scalar, since only hashing is compiled for it."""

    python, words = bytes, 2


ZONED, DECIMAL, BYTES = _ZonedType(), _DecimalType(), _BytesType()
UNBOUND, CONFLICT = Scalar(Unbound, 0), Scalar(Conflict, 0)


class NumpyNumber(Type):
    """It has the word of Python's own kind of number, but other rules."""

    def __init__(self, python: type, plain: Type) -> None:
        self.python, self.plain = python, plain


NP_FLOAT, NP_INT = NumpyNumber(np.float64, FLOAT), NumpyNumber(np.int64, INT)
NP_BOOL = NumpyNumber(np.bool_, BOOL)


class ArrayOf(Type):
    """NumPy's array of FLOAT or INT, or of such arrays."""

    python = np.ndarray

    def __init__(self, element: Type) -> None:
        self.element = element

    @property
    def family(self) -> object:
        return self


_ARRAYS: dict[Type, ArrayOf] = {}


def array_of(element: Type) -> ArrayOf:
    """There is one for each kind of element, even if two threads ask at once."""
    return _ARRAYS.setdefault(element, ArrayOf(element))


class Cell:
    """What a container holds. Containers that can meet in one variable share a cell."""

    def __init__(self, kind: Type = NEVER, is_fixed: bool = False) -> None:
        self._kind, self._merged_into, self.is_fixed = kind, self, is_fixed
        #: Until someone asks for its type, no code can depend on that, and it may grow freely.
        self._was_asked = False

    @property
    def root(self) -> Cell:
        return self if self._merged_into is self else self._merged_into.root

    @property
    def kind(self) -> Type:
        (root := self.root)._was_asked = True
        return root._kind


@record(frozen=False, eq=False)
class TupleOf(Type):
    items: tuple[Type, ...]
    #: tuple, or a named tuple's class.
    python: type = tuple

    @property
    def words(self) -> int:  # type: ignore[override]
        return sum(item.words for item in self.items)

    @property
    def family(self) -> object:
        return self.python, len(self.items)


@record(frozen=False, eq=False)
class ListOf(Type):
    items: Cell
    python: type = list


@record(frozen=False, eq=False)
class DictOf(Type):
    """Also a set, whose values are None. `factory` is a defaultdict's."""

    keys: Cell
    values: Cell
    python: type = dict
    factory: Any = None

    @property
    def family(self) -> object:
        return self.python, self.factory


@record(frozen=False, eq=False)
class InstanceOf(Type):
    """An object of the user's class. Its first word counts the fields that are set, which come in order."""

    python: type
    fields: dict[str, Cell] = field(default_factory=dict)


class MemberOf(Type):
    """A member of an enum. Its word is its place among the members."""

    def __init__(self, python: type) -> None:
        self.python = python


@record(frozen=False, eq=False)
class RowOf(Type):
    """A dict that still lies in a batch's columns. Its word is its place there."""

    names: tuple[str, ...]
    variant: Any
    python: type = dict

    @property
    def family(self) -> object:
        return self.variant


@record(frozen=False, eq=False)
class MatchOf(Type):
    """The address of its groups' bounds, and that of the text."""

    pattern: re.Pattern[str]
    python: type = re.Match
    words: int = 2

    @property
    def family(self) -> object:
        return self.pattern


@record(frozen=False, eq=False)
class Static(Type):
    """Something that exists only while compiling, such as a function or an iterator."""

    thing: Any
    words: int = 0

    @property
    def family(self) -> object:
        return id(self.thing)


def json_type() -> UnionOf:
    """The members are in the order of the tags in `native.json`."""
    values = Cell(is_fixed=True)
    values._kind = kind = UnionOf(
        (NONE, BOOL, INT, FLOAT, STR, ListOf(values), DictOf(Cell(STR, True), values))
    )
    return kind


def is_parsed_json(kind: Type) -> bool:
    cell = kind.items if isinstance(kind, ListOf) else kind.values if isinstance(kind, DictOf) else None
    return cell is not None and cell.root.is_fixed and kind.python in (list, dict)


NOT_KNOWN: Any = object()


class Value:
    __slots__ = ("kind", "known", "words")

    def __init__(self, kind: Type, words: Iterable[Word] = (), known: Any = NOT_KNOWN) -> None:
        """`known` is the Python value, if that is known while compiling. A tuple's is its items."""
        self.kind, self.words, self.known = kind, tuple(words), known

    @property
    def word(self) -> Word:
        return self.words[0]

    def items(self) -> list[Value]:
        """A tuple's."""
        assert isinstance(self.kind, TupleOf)
        if self.known is not NOT_KNOWN:
            return list(self.known)
        words = iter(self.words)
        return [Value(item, [next(words) for _ in range(item.words)]) for item in self.kind.items]


class HexText(Value):
    """Text that is known to hold only lower-case hex digits."""


class ConstantList(Value):
    """A short list that the function only reads. `as_tuple` gives its items as constants."""

    as_tuple: Callable[[], Value]


class Translation(Value):
    """A dict such as `str.maketrans` gives, which the function only reads. `items_now` gives its items."""

    items_now: Callable[[], tuple[tuple[int, Any], ...]]


NOTHING = Value(NONE, (), None)


def number(value: bool | int | float) -> Value:
    if type(value) is float:
        return Value(FLOAT, [float_bits(value)], value)
    return Value(BOOL if type(value) is bool else INT, [int(value)], value)


def static(thing: Any) -> Value:
    return Value(Static(thing))


def tuple_of(items: Iterable[Value], python: type = tuple) -> Value:
    given = tuple(items)
    return Value(
        TupleOf(tuple(item.kind for item in given), python), (w for i in given for w in i.words), given
    )


def is_same(first: Type, second: Type) -> bool:
    """Whether their values are laid out alike."""
    if first is second:
        return True
    if type(first) is not type(second) or first.family != second.family:
        return False
    if isinstance(first, ListOf) and isinstance(second, ListOf):
        return first.items.root is second.items.root
    if isinstance(first, DictOf) and isinstance(second, DictOf):
        return first.keys.root is second.keys.root and first.values.root is second.values.root
    left, right = (kind.items if isinstance(kind, TupleOf) else kind.members for kind in (first, second))
    return not isinstance(first, TupleOf | UnionOf) or (
        len(left) == len(right) and all(map(is_same, left, right))
    )


def is_storable(kind: Type) -> bool:
    if isinstance(kind, TupleOf | UnionOf):
        return all(map(is_storable, kind.items if isinstance(kind, TupleOf) else kind.members))
    return kind is not CONFLICT and (not isinstance(kind, Static) or kind.words > 0)


class Inference:
    """Joins types and grows cells. `has_changed` says that code which was written before is out of date."""

    def __init__(self) -> None:
        self.has_changed = False

    def join(self, first: Type, second: Type, depth: int = 0) -> Type:
        """A type that holds both, or CONFLICT. It is `first` itself if that will do."""
        if is_same(first, second) or second is NEVER:
            return first
        if first is NEVER:
            return second
        if depth > _DEEPEST or not (is_storable(first) and is_storable(second)):
            return CONFLICT
        if len(second.members) > len(first.members) == 1:
            first, second = second, first
        members = list(first.members)
        for member in second.members:
            place = next((n for n, known in enumerate(members) if known.family == member.family), None)
            if place is None:
                members.append(member)
            else:
                members[place] = self._join_parts(members[place], member, depth + 1)
        if CONFLICT in members:
            return CONFLICT
        if len(members) == len(first.members) and all(map(is_same, members, first.members)):
            return first
        return members[0] if len(members) == 1 else UnionOf(tuple(members))

    def join_all(self, kinds: Iterable[Type]) -> Type:
        return functools.reduce(self.join, kinds, NEVER)

    def _join_parts(self, first: Any, second: Any, depth: int) -> Type:
        if isinstance(first, TupleOf):
            items = tuple(self.join(*pair, depth) for pair in zip(first.items, second.items))
            return CONFLICT if CONFLICT in items else TupleOf(items, first.python)
        cells = ["items"] if isinstance(first, ListOf) else ["keys", "values"] * isinstance(first, DictOf)
        return (
            first
            if all(self._merge(getattr(first, c), getattr(second, c), depth) for c in cells)
            else CONFLICT
        )

    def _merge(self, first: Cell, second: Cell, depth: int) -> bool:
        first, second = sorted((first.root, second.root), key=lambda cell: not cell.is_fixed)
        if first is second:
            return True
        if not self.admit(first, second.kind, depth) or (
            second.is_fixed and not is_same(first.kind, second.kind)
        ):
            return False
        self.has_changed |= first.is_fixed or not is_same(first.kind, second.kind)
        if second.root is not first.root:
            second.root._merged_into = first.root
        return True

    def admit(self, cell: Cell, kind: Type, depth: int = 0) -> bool:
        """Let the cell hold this type too. False if it cannot."""
        cell, joined = cell.root, self.join(cell.root._kind, kind, depth)
        if is_same(joined, cell.root._kind):
            return True
        if cell.is_fixed or not is_storable(joined) or _nesting(joined, cell) > _DEEPEST:
            return False
        cell.root._kind = joined
        self.has_changed |= cell.root._was_asked
        return True


def _nesting(kind: Type, cell: Cell, depth: int = 0) -> int:
    """How deep its containers go. One that would hold itself through `cell` goes too deep."""
    if depth > _DEEPEST:
        return depth
    if isinstance(kind, TupleOf | UnionOf):
        parts = kind.items if isinstance(kind, TupleOf) else kind.members
        return max((_nesting(part, cell, depth + isinstance(kind, TupleOf)) for part in parts), default=depth)
    inner = [kind.items] if isinstance(kind, ListOf) else [kind.values] if isinstance(kind, DictOf) else []
    inner += kind.fields.values() if isinstance(kind, InstanceOf) else ()
    if any(each.root is cell for each in inner):
        return _DEEPEST + 1
    return max(
        (_nesting(each.kind, cell, depth + 1) for each in inner if not each.root.is_fixed), default=depth
    )
