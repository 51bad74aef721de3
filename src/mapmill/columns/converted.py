"""Values that are stored as simpler ones: a set as a list, a Decimal as its text, a date as a number.

Each comes back as pickle would bring it back, but a batch is rebuilt in a few calls.
"""

from __future__ import annotations

import collections
import datetime
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, repeat
from typing import Any, NamedTuple, Self

import numpy as np

from mapmill.columns.base import Column
from mapmill.columns.classes import token_of
from mapmill.columns.nested import Lists, Tuples
from mapmill.kernels.kernel import I64

_MICROSECOND, _FIRST_MOMENT = datetime.timedelta(microseconds=1), datetime.datetime.min
_FIRST_MOMENT_IN_UTC = _FIRST_MOMENT.replace(tzinfo=datetime.UTC)
_MOST_DAYS = 100_000_000  # Their microseconds fit 64 bits.
_are_strings = {str}.issuperset
_FACTORIES = (int, float, list, set, dict, str, collections.Counter)
FACTORY_NUMBERS = {id(factory): number for number, factory in enumerate(_FACTORIES)}


class Conversion(NamedTuple):
    #: Gives a value's state, or NotImplemented if this value has to be pickled.
    to_state: Callable[[Any], Any]
    #: Gives the values from their class and their states. It is None where a column class of its own does.
    from_states: Callable[[Any, list[Any]], Iterable[Any]] | None = None
    can_be_key: bool = False
    is_mutable: bool = False


def _datetime_state(moment: datetime.datetime) -> Any:
    zone: Any = moment.tzinfo
    if moment.fold:
        return NotImplemented
    if zone is None:
        return (moment - _FIRST_MOMENT) // _MICROSECOND
    if type(zone) is not datetime.timezone or len(zone.__getinitargs__()) > 1:  # type: ignore[attr-defined]
        return NotImplemented  # The zone has rules or a name.
    offset = zone.utcoffset(None)
    return (moment - _FIRST_MOMENT_IN_UTC + offset) // _MICROSECOND, offset // _MICROSECOND


def _timedelta_state(span: datetime.timedelta) -> Any:
    return span // _MICROSECOND if -_MOST_DAYS < span.days < _MOST_DAYS else NotImplemented


def _set_state(members: Any) -> list[Any]:
    """Python gives strings no order to keep. Sorting them spares compiled code from working one out."""
    return sorted(members) if len(members) > 1 and _are_strings(map(type, members)) else list(members)


def _array_state(array: Any) -> Any:
    dtype = array.dtype
    # A dtype that has been through pickle no longer says that it is built in.
    is_plain = dtype.isbuiltin == 1 or (dtype.isnative and dtype.metadata is dtype.names is None)
    if is_plain and dtype.kind in "biufc" and array.flags.carray:
        return dtype.char, array.shape, array.tobytes()
    return NotImplemented


def _arrays(_: Any, states: list[Any]) -> Iterable[Any]:
    return [np.ndarray(shape, dtype, bytearray(data)) for dtype, shape, data in states]


def _counters(kind: Any, states: list[Any]) -> Iterable[Any]:
    counters: list[Any] = list(map(dict.__new__, repeat(kind, len(states))))  # Counter.__init__ is slow.
    collections.deque(map(dict.update, counters, states), 0)
    return counters


def _defaultdict_state(table: collections.defaultdict[Any, Any]) -> Any:
    number = FACTORY_NUMBERS.get(id(table.default_factory))
    return NotImplemented if number is None else (number, dict(table))


def _ordered_dict_state(table: collections.OrderedDict[Any, Any]) -> Any:
    return NotImplemented if table.__reduce__()[2] else list(table.items())  # That part is its attributes.


def _defaultdicts(kind: Any, states: list[Any]) -> Iterable[Any]:
    return [kind(_FACTORIES[number], items) for number, items in states]


_CONVERSIONS: dict[type, Conversion] = {
    datetime.date: Conversion(datetime.date.toordinal, can_be_key=True),
    datetime.datetime: Conversion(_datetime_state, can_be_key=True),
    datetime.timedelta: Conversion(_timedelta_state, can_be_key=True),
    # Only the integers that do not fit 64 bits, and the strings that hold half of a surrogate pair.
    int: Conversion(hex, lambda _, states: map(int, states, repeat(16)), can_be_key=True),
    str: Conversion(
        operator.methodcaller("encode", "utf-8", "surrogatepass"),
        lambda _, states: map(str, states, repeat("utf-8"), repeat("surrogatepass")),
        can_be_key=True,
    ),
    # Only the tuples of a rare length, and the dicts with rare keys.
    tuple: Conversion(list, map),
    dict: Conversion(lambda table: list(table.items()), map),
    set: Conversion(_set_state, map, is_mutable=True),
    frozenset: Conversion(_set_state, map),
    collections.Counter: Conversion(dict, _counters, is_mutable=True),
    collections.defaultdict: Conversion(_defaultdict_state, _defaultdicts, is_mutable=True),
    collections.OrderedDict: Conversion(_ordered_dict_state, map, is_mutable=True),
    np.ndarray: Conversion(_array_state, _arrays, is_mutable=True),
    np.float64: Conversion(float, map, can_be_key=True),
    np.float32: Conversion(float, map, can_be_key=True),
    np.int64: Conversion(int, map, can_be_key=True),
    np.int32: Conversion(int, map, can_be_key=True),
    np.bool_: Conversion(bool, map, can_be_key=True),
}


def conversion_of(kind: type) -> Conversion | None:
    """For exactly this class. A subclass may hold more."""
    is_decimal = kind is getattr(sys.modules.get("decimal"), "Decimal", None)  # Importing it takes time.
    return Conversion(vars(kind)["__str__"], map, can_be_key=True) if is_decimal else _CONVERSIONS.get(kind)


class Converted(Column):
    """Values of the class `of`, held as the column `states`."""

    def __init__(self, of: type, states: Column) -> None:
        self.of, self.states = of, states

    def __len__(self) -> int:
        return len(self.states)

    @property
    def kind(self) -> object:
        return {token_of(self.of): self.states.kind}

    def take(self, rows: I64) -> Self:
        return type(self)(self.of, self.states.take(rows))

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.of, self.states.slice(start, stop))

    def pack(self) -> Self:
        return type(self)(self.of, self.states.pack())

    def to_list(self) -> list[Any]:
        if self.of is dict and isinstance(self.states, Lists) and isinstance(self.states.items, Tuples):
            items = zip(*self.states.items.fields)  # This makes neither the lists nor a tuple for each item.
            return list(map(dict, map(islice, repeat(items), self.states.lengths().tolist())))
        conversion = conversion_of(self.of)
        assert conversion and conversion.from_states
        return list(conversion.from_states(self.of, self.states.to_list()))

    def sizes(self) -> I64:
        return self.states.sizes()

    def bytes_before(self, rows: I64) -> I64:
        return self.states.bytes_before(rows)

    @property
    def nbytes(self) -> int:
        return self.states.nbytes

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        states = [part.states for part in parts]
        return cls(parts[0].of, states[0].concat(states))
