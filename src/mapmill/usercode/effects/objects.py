"""Judge existing objects that the code uses as values: tables, instances and callbacks."""

from __future__ import annotations

import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from itertools import chain
from types import (
    FunctionType,
    MemberDescriptorType,
)
from typing import Any

from mapmill.usercode.effects.classes import (
    CHANGE_SELF,
    FIELD_DESCRIPTORS,
    is_instance_of_python_class,
    is_python_class,
    is_special,
    written_members,
)
from mapmill.usercode.effects.facts import STDERR, Facts, StateError
from mapmill.usercode.effects.sharing import (
    ANYTHING,
    OWN,
    UNBOUNDED,
    Arguments,
    Known,
    Method,
    Sharing,
    Value,
    either,
)

_DICTS = dict, Counter, OrderedDict
_CONTAINERS = frozenset({*_DICTS, list, set, deque, bytearray, tuple, frozenset})


class ObjectEffects(Facts):
    def as_table(self, value: Value) -> Value:
        """For `in` and `get`, the only uses that leave a defaultdict unchanged."""
        if isinstance(value, Known) and type(value.value) is defaultdict:
            if value not in self._tables:
                self._tables[value] = self._search(dict(value.value), value.name)
            return self._table_sharing(value)
        return value

    def sharing_of(self, value: Value) -> Sharing:
        """Stop tracking which object a value is, and keep only how much of it is shared.

        After this, the analysis cannot see what is done with the object. So everything that could be done
        with it is judged now: a function is read as a callback, and a table is searched for what it holds.
        """
        if isinstance(value, Sharing):
            return value
        if not isinstance(value, Known):
            return self._callback(value).wrapped()
        found = value.value
        if self.allowed.is_constant(found) or found is STDERR:
            return OWN
        if callable(found) and not is_instance_of_python_class(found):
            result = self._callback(value)
            # Attributes can be set on Python's functions and classes, and `list.append(x, 1)` changes x.
            is_shared = isinstance(found, FunctionType | type) and not self.allowed.behaviour_of(found)
            self.reaches_shared |= is_shared
            has_mutators = isinstance(found, type) and not set(dir(found)).isdisjoint(("clear", "fill"))
            return Sharing(int(is_shared or has_mutators), max(result))
        if type(found) is defaultdict:
            raise self.refuse(f"{value.name} is a defaultdict, which a look-up can change")
        if value not in self._tables:
            self._tables[value] = self._search(found, value.name)
        return self._table_sharing(value)

    def _table_sharing(self, table: Known) -> Sharing:
        sharing, callables = self._tables[table]
        self.reaches_shared |= sharing != OWN
        held = either([self.sharing_of(Known(function, table.name)) for function in callables])
        return either([sharing, held.wrapped()])

    def _search(self, root: Any, name: str) -> tuple[Sharing, list[Any]]:
        """Find a table's height and the callables in it, level by level so that most of the work is in C."""
        level, depth, height, seen, callables = [root], 0, 0, set[int](), []
        while level:
            depth, below = depth + 1, list[Any]()
            for kind in set(map(type, level)) - self.allowed.immutable_types:
                members: list[Any] = [value for value in level if type(value) is kind]
                if kind not in (tuple, frozenset):
                    fresh = {id(value): value for value in members if id(value) not in seen}
                    # A container that was already met at a smaller depth may contain itself.
                    height = max(height, depth if not seen.intersection(map(id, members)) else UNBOUNDED)
                    seen.update(fresh)
                    members = list(fresh.values())
                if kind in _CONTAINERS:
                    below += chain.from_iterable(members)
                    below += chain.from_iterable(map(dict.values, members)) if kind in _DICTS else ()
                    if kind is Counter or kind is OrderedDict:
                        below += chain.from_iterable(vars(value).values() for value in members)
                elif kind is getattr(sys.modules.get("numpy"), "ndarray", None):
                    if any(array.dtype.hasobject for array in members):
                        raise self.refuse(f"{name} holds an array of objects")
                    height = UNBOUNDED  # Its rows and slices are views of it.
                elif members and is_instance_of_python_class(members[0]):
                    self.register(kind, name)
                    below += chain.from_iterable(map(self._fields, members))
                elif all(map(callable, members)):
                    callables += members
                else:
                    raise self.refuse(
                        f"{name} is or holds a {kind.__name__}, which may change when it is used"
                    )
            level = below
        return Sharing(min(height, UNBOUNDED)), callables

    def _fields(self, instance: Any) -> Iterator[Any]:
        if isinstance(instance, tuple):
            yield from tuple.__iter__(instance)
        own = getattr(instance, "__dict__", {})
        self._attributes_set.update(own)
        yield from own.values()
        for base in type(instance).__mro__:
            for name, slot in vars(base).items():
                if type(slot) is MemberDescriptorType and hasattr(instance, name):
                    yield slot.__get__(instance)

    def register(self, kind: type, name: str = "") -> None:
        """Note a class of the user's. From now on, any value of unknown type may be an instance of it."""
        if kind not in self._classes:
            if not is_python_class(kind) or hasattr(kind, "__del__"):
                raise self.refuse(f"what {name or 'an instance of'} {kind.__name__} does is not known")
            self._classes[kind], self.has_news = None, True

    def read_implicit_methods(self) -> None:
        """Operators and library functions may call these on any value, so each is treated as a callback."""
        for kind in list(self._classes):
            self._callback(Known(kind))
            for name, member in written_members(kind):
                if isinstance(member, property):
                    for function in filter(None, (member.fset, member.fdel)):
                        self._callback(Method(Known(function), OWN))
                elif hasattr(type(member), "__set__") and not isinstance(member, FIELD_DESCRIPTORS):
                    raise self.refuse(f"{kind.__name__}.{name} is a descriptor")
                elif is_special(name) and callable(function := getattr(member, "__func__", member)):
                    self._has_special_methods = True
                    method = Method(Known(function), OWN) if name in CHANGE_SELF else Known(function)
                    self.store(self._callback(method))

    def _callback(self, function: Value) -> Sharing:
        """Judge a function whose callers are unknown, and return what its result shares by itself.

        Whatever it may pass through from its arguments is added where it is called.
        """
        result = self.call(function, Arguments(rest=OWN))
        if not self.is_probing:
            self.is_probing = True
            try:
                self.call(function, Arguments(rest=ANYTHING))
            except StateError as error:
                self._callback_changes_argument = self._callback_changes_argument or error.finding
            finally:
                self.is_probing = False
        return result

    def _enum_members(self, kind: Any) -> Sharing:
        if (key := Known(kind)) not in self._tables:
            own = [value for member in kind for name, value in vars(member).items() if name != "__objclass__"]
            self._attributes_set.update(name for member in kind for name in vars(member))
            self._tables[key] = self._search(own, kind.__name__)
        return self._table_sharing(key)
