"""Judge existing objects that the code uses as values: tables, instances and callbacks."""

from __future__ import annotations

import enum
import functools
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from itertools import chain
from types import FunctionType, MemberDescriptorType, SimpleNamespace
from typing import Any

from mapmill.usercode.effects.classes import (
    CHANGE_SELF,
    FIELD_DESCRIPTORS,
    RETURN_SCALARS,
    is_instance_of_python_class,
    is_python_class,
    is_special,
    members_in_python,
    names_in_constructors,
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
#: Special methods that are read only once the code is seen to call a value, or to use `with`.
_NEED_SYNTAX = "__call__", "__enter__", "__exit__"
_IMMUTABLE_TYPE_FLAG = 1 << 8


def _takes_attributes(function: Any) -> bool:
    if isinstance(function, type):
        return not function.__flags__ & _IMMUTABLE_TYPE_FLAG
    return hasattr(function, "__dict__")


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
        if found is STDERR:
            self.noticeable = self.noticeable or self.finding(f"a use of {value.name} can be noticed")
        if self.allowed.is_constant(found) or found is STDERR:
            return OWN
        if callable(found) and not is_instance_of_python_class(found):
            result = self._callback(value)
            # Attributes can be set on Python's functions and classes, and `list.append(x, 1)` changes x.
            is_shared = isinstance(found, FunctionType | type) and not self.allowed.behaviour_of(found)
            self.reaches_shared |= is_shared
            if not is_shared and not self._takes_attributes and _takes_attributes(found):
                self._takes_attributes, self.has_news = value.name or "a library's function", True
            has_mutators = isinstance(found, type) and not set(dir(found)).isdisjoint(("clear", "fill"))
            height = int(is_shared or (has_mutators and found not in self.allowed.immutable_types))
            return Sharing(max(height, self._height_of_attributes(value)), max(result))
        if type(found) is defaultdict:
            raise self.refuse(f"{value.name} is a defaultdict, which a look-up can change")
        if value not in self._tables:
            self._tables[value] = self._search(found, value.name)
        return self._table_sharing(value)

    def _height_of_attributes(self, function: Known) -> int:
        """A function may keep a table in an attribute, as in `f.cache = {}`, and a partial in `args`."""
        found = function.value
        if not isinstance(found, FunctionType | functools.partial) or self.allowed.behaviour_of(found):
            return 0
        if function not in self._tables:
            held = [value for name, value in vars(found).items() if not name.startswith("__")]
            held += [found.args] if isinstance(found, functools.partial) else []
            self._tables[function] = self._search(tuple(held), function.name)
        return max(self._table_sharing(function))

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
                elif kind is SimpleNamespace or kind is slice:
                    below += chain.from_iterable(map(self._fields, members))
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
        elif isinstance(instance, slice):
            yield from (instance.start, instance.stop, instance.step)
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

    def receive(self, kind: type) -> None:
        """Note a class whose instances may be among the arguments, though the code may never get one."""
        if is_python_class(kind):
            self.register(kind)
            if isinstance(kind, enum.EnumType):
                self._takes_attributes = "a member of an enum"
                self.store(self._enum_members(kind).item())
            return
        # What it inherits from C is judged by name, as for any instance of a library's class.
        problem = f"what an instance of {kind.__name__} does is not known"
        for name, member in members_in_python(kind).items():
            if not hasattr(type(member), "__get__") and not callable(member) and name.startswith("__"):
                continue
            if name == "__new__" or (is_special(name) and not isinstance(member, FIELD_DESCRIPTORS)):
                raise self.refuse(problem)
            self._unreadable[name] = self.finding(problem)

    def read_implicit_methods(self) -> None:
        """Operators and library functions may call these on any value, so each is treated as a callback."""
        for name in self._called_implicitly:
            self.check_readable(name)
        for kind in list(self._classes):
            self._read_constructors(kind)
            for name, member in written_members(kind):
                self._read_if_implicit(kind, name, member)

    def _read_constructors(self, kind: type) -> None:
        """Unpickling skips __init__, so a constructor that is not harmless matters only if it is used."""
        try:
            self._callback(Known(kind))
        except StateError as error:
            runs_when_unpickled = issubclass(kind, BaseException) or "__new__" in dict(written_members(kind))
            if runs_when_unpickled or "__init__" in self._called_implicitly:
                raise
            # It may have put anything in the fields that it sets.
            self._unreadable |= dict.fromkeys(names_in_constructors(kind), error.finding)

    def _read_if_implicit(self, kind: type, name: str, member: Any) -> None:
        if isinstance(member, FIELD_DESCRIPTORS):
            return
        is_called = name in self._called_implicitly or (is_special(name) and name not in _NEED_SYNTAX)
        # "{0.name}".format reads any attribute, and a dataclass's generated methods read its fields.
        is_read = "format" in self._called_implicitly or name in getattr(kind, "__dataclass_fields__", ())
        function = getattr(member, "__func__", member)
        if isinstance(member, property) and not is_special(name):
            for setter in filter(None, (member.fset, member.fdel)):
                self._callback(Method(Known(setter), OWN))
            if member.fget and (is_called or is_read):
                self.store(self._callback(Known(member.fget)))
        elif callable(function) and not hasattr(type(member), "__set__"):
            if is_called:
                self._has_special_methods |= name not in RETURN_SCALARS
                method = Method(Known(function), OWN) if name in CHANGE_SELF else Known(function)
                self.store(self._callback(method))
        elif hasattr(type(member), "__set__") or (
            hasattr(type(member), "__get__") and (is_called or is_read)
        ):
            raise self.refuse(f"{kind.__name__}.{name} is a descriptor")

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
