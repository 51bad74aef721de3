"""The half of the effect analysis that knows objects: what reading, calling or changing one can do."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import logging
import sys
from abc import ABC, ABCMeta, abstractmethod
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

from mapmill.model.context import Context
from mapmill.usercode.effects.allow_list import ATTRIBUTES, LOGGER_METHODS, METHODS, Behaviour, allow_list
from mapmill.usercode.effects.sharing import (
    ANYTHING,
    OWN,
    UNBOUNDED,
    Arguments,
    Closure,
    Known,
    Method,
    Sharing,
    Super,
    Value,
    either,
)
from mapmill.usercode.source import Finding

_DICTS = dict, Counter, OrderedDict
_CONTAINERS = frozenset({*_DICTS, list, set, deque, bytearray, tuple, frozenset})
_FIELD_DESCRIPTORS = MemberDescriptorType, GetSetDescriptorType, type(NamedTuple("_", [("field", int)]).field)  # type: ignore[attr-defined]
_CONSTRUCTORS = "__new__", "__init__", "__post_init__"
#: Python calls these to build or change an object, so they may change `self`.
_CHANGE_SELF = frozenset({
    *_CONSTRUCTORS, "__delitem__", "__iadd__", "__iand__", "__ifloordiv__", "__imul__", "__ior__", "__isub__",
    "__itruediv__", "__setattr__", "__setitem__", "__setstate__",
})  # fmt: skip
#: Functions of a class that Python calls only while it makes classes.
_CLASS_MAKING = "__annotate__", "__annotate_func__", "__class_getitem__", "__init_subclass__"
_CONTEXT_CONSTANTS = "encoding", "input_names", "input_paths", "output_path", "reducers"
_CONTEXT_POSITION = "input_file", "input_name", "input_path", "input_span", "partition"
#: The engine adds up counters, and puts side outputs in order, however the calls were split.
_CONTEXT_METHODS = "check_cancelled", "count", "write"
_STDERR = object()


class StateError(Exception):
    """The code keeps state, or is not known not to."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


class ObjectEffects(ABC):
    def __init__(self) -> None:
        self.allowed = allow_list()
        self.place = "", 0
        self.noticeable: Finding | None = None
        self.reads_position = False
        #: Whether this pass has learnt something, so that another is needed.
        self.has_news = True
        #: Whether any shared object is used as a value.
        self.reaches_shared = False
        #: While true, a function is being tried with shared arguments that it may never get.
        self.is_probing = False
        self._classes: dict[type, None] = {}
        self._has_special_methods = False
        #: The height of the tallest shared object that was put in a container, and so may come out of any.
        self._stored = 0
        #: What functions do that are passed around as values, whose callers cannot all be seen.
        self._callback_changes_argument: Finding | None = None
        self._callback_keeps_argument = False
        self._attributes_read: dict[str, Finding] = {}
        self._attributes_set: set[str] = set()
        self._tables: dict[Known, tuple[Sharing, list[Any]]] = {}

    @abstractmethod
    def call_code(
        self,
        code: FunctionType | Closure,
        arguments: Arguments,
    ) -> Sharing:
        """Read a function's body with these arguments, and return what its result shares."""

    def finding(self, problem: str) -> Finding:
        return Finding(*self.place, problem)

    def refuse(self, problem: str) -> StateError:
        return StateError(self.finding(problem))

    def check_whole(self) -> None:
        """The checks that need all of the code to have been read."""
        if self._callback_changes_argument and self.reaches_shared:
            raise StateError(self._callback_changes_argument)
        declared = (
            name
            for kind in self._classes
            for name in (*dir(kind), *getattr(kind, "__dataclass_fields__", ()))
        )
        known = {*ATTRIBUTES, *METHODS, *self._attributes_set, *declared}
        for name, finding in self._attributes_read.items():
            if name not in known:
                raise StateError(finding)

    # Containers

    def item(self, owner: Sharing) -> Sharing:
        # A user's __getitem__ or __iter__ may give back the object itself.
        item = owner.anything() if self._has_special_methods else owner.item()
        return either([item, Sharing(self._stored, self._stored)])

    def store(self, value: Sharing) -> None:
        if max(value) > self._stored:
            if self.is_probing:
                self.has_news |= not self._callback_keeps_argument
                self._callback_keeps_argument = True
            else:
                self._stored, self.has_news = max(value), True

    def mutate(self, target: Sharing, stored: Sharing, name: str) -> None:
        if target.is_shared:
            raise self.refuse(f"it may change {name}, which later calls can see")
        self.store(stored)

    def set_attribute(self, owner: Value, name: str, value: Sharing, label: str) -> None:
        if isinstance(owner, Known) or name.startswith("__"):
            raise self.refuse(f"it assigns to {label}, which later calls can see")
        self._attributes_set.add(name)
        self.mutate(self.sharing_of(owner), value, label)

    def operator_result(self, operands: Sharing, joins_items: bool) -> Sharing:
        if self._has_special_methods:
            return self.item(operands)
        return self.item(operands).wrapped() if joins_items else OWN

    def as_table(self, value: Value) -> Value:
        """For `in` and `get`, the only uses that leave a defaultdict unchanged."""
        if isinstance(value, Known) and type(value.value) is defaultdict:
            if value not in self._tables:
                self._tables[value] = self._search(dict(value.value), value.name)
            return self._table_sharing(value)
        return value

    # Objects that are used as values

    def sharing_of(self, value: Value) -> Sharing:
        """Let a value go where it cannot be followed. So all that could be done with it must be harmless."""
        if isinstance(value, Sharing):
            return value
        if not isinstance(value, Known):
            return self._callback(value).wrapped()
        found = value.value
        if self.allowed.is_constant(found) or found is _STDERR:
            return OWN
        if callable(found) and not self._is_instance_of_python_class(found):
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
        """A table's height, and the callables in it. It goes level by level, so most of the work is in C."""
        level, depth, height, seen, callables = [root], 0, 0, set[int](), []
        while level:
            depth, below = depth + 1, list[Any]()
            for kind in set(map(type, level)) - self.allowed.immutable_types:
                members: list[Any] = [value for value in level if type(value) is kind]
                if kind not in (tuple, frozenset):
                    fresh = {id(value): value for value in members if id(value) not in seen}
                    # What was met before at a smaller depth may hold itself.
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
                elif members and self._is_instance_of_python_class(members[0]):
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

    def _is_python_class(self, kind: type) -> bool:
        """Whether all that its instances do is written in its own and its bases' source."""
        if type(kind) not in (type, ABCMeta, enum.EnumType) or self.allowed.behaviour_of(kind):
            return False
        written = [base for base in kind.__mro__ if base not in self.allowed.base_classes]
        return bool(written) and all(map(_is_written_in_python, written))

    def _is_instance_of_python_class(self, value: Any) -> bool:
        return not isinstance(value, type) and self._is_python_class(type(value))

    # The user's classes

    def register(self, kind: type, name: str = "") -> None:
        """From now on, any value of unknown type may be an instance of it."""
        if kind not in self._classes:
            if not self._is_python_class(kind) or hasattr(kind, "__del__"):
                raise self.refuse(f"what {name or 'an instance of'} {kind.__name__} does is not known")
            self._classes[kind], self.has_news = None, True

    def _members(self, kind: type) -> Iterator[tuple[str, Any]]:
        """What the user wrote in a class and its bases."""
        for base in kind.__mro__:
            if base not in self.allowed.base_classes:
                yield from (
                    (name, member) for name, member in vars(base).items() if not _is_generated(base, member)
                )

    def read_implicit_methods(self) -> None:
        """Operators and library functions may call these on any value, so each is treated as a callback."""
        for kind in list(self._classes):
            self._callback(Known(kind))
            for name, member in self._members(kind):
                if isinstance(member, property):
                    for function in filter(None, (member.fset, member.fdel)):
                        self._callback(Method(Known(function), OWN))
                elif hasattr(type(member), "__set__") and not isinstance(member, _FIELD_DESCRIPTORS):
                    raise self.refuse(f"{kind.__name__}.{name} is a descriptor")
                elif _is_special(name) and callable(function := getattr(member, "__func__", member)):
                    self._has_special_methods = True
                    method = Method(Known(function), OWN) if name in _CHANGE_SELF else Known(function)
                    self.store(self._callback(method))

    def _callback(self, function: Value) -> Sharing:
        """What a function may return of its own accord. Its callers add what they gave it."""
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

    def _construct(self, kind: type, arguments: Arguments) -> Sharing:
        self.register(kind)
        given = list(map(self.sharing_of, arguments.values()))
        if isinstance(kind, enum.EnumType):
            if "_missing_" in dict(self._members(kind)):
                raise self.refuse(f"{kind.__name__} makes members as they are asked for")
            return self._enum_members(kind)
        for name, member in self._members(kind):
            if name == "__new__":
                raise self.refuse(f"{kind.__name__} has a __new__ of its own")
            if name == "__init__":
                self.call(Known(member), arguments.after(OWN))
            elif name == "__post_init__":
                self.store(either(given))
                self.call(Known(member), Arguments((OWN,), rest=self.item(OWN)))
        for field in getattr(kind, "__dataclass_fields__", {}).values():
            if field.default_factory is not dataclasses.MISSING:
                self.store(self._callback(Known(field.default_factory, field.name)))
            elif field.default is not dataclasses.MISSING:
                self.store(self.sharing_of(Known(field.default, field.name)))
        for default in getattr(kind, "_field_defaults", {}).values():
            self.store(self.sharing_of(Known(default)))
        return either(given).wrapped()

    def _enum_members(self, kind: Any) -> Sharing:
        if (key := Known(kind)) not in self._tables:
            own = [value for member in kind for name, value in vars(member).items() if name != "__objclass__"]
            self._attributes_set.update(name for member in kind for name in vars(member))
            self._tables[key] = self._search(own, kind.__name__)
        return self._table_sharing(key)

    # Attributes

    def attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner, Known) and (found := self._known_attribute(owner, name)) is not None:
            return found
        sharing = self.sharing_of(owner)
        if name == "__class__":
            return ANYTHING
        if name.startswith("__") and name not in ATTRIBUTES:
            raise self.refuse(f".{name} is not known to be harmless")
        self._attributes_read.setdefault(name, self.finding(f".{name} is not known to be harmless"))
        options = [sharing.anything() if name in METHODS else self.item(sharing), self.item(sharing)]
        if name in METHODS:  # It may be a bound method, to be called where that cannot be seen.
            self._library_method(owner, name, Arguments(rest=OWN), f"the owner of .{name}")
            if METHODS[name] in (Behaviour.MUTATES, Behaviour.ARRAY):
                if METHODS[name] is Behaviour.ARRAY or _is_class(owner):
                    self._callback(Known(list.append, f".{name}"))  # Like that, it can change an argument.
                self.has_news |= not self._callback_keeps_argument
                self._callback_keeps_argument = True
        options += [self.sharing_of(member) for member in self._class_members(sharing, name)]
        return either(options)

    def _class_members(self, owner: Sharing, name: str) -> list[Value]:
        """What `owner.name` may be, if the owner is one of the user's classes or an instance of one."""
        return [
            self._bound(member, owner, kind, name)
            for kind in list(self._classes)
            for member_name, member in self._members(kind)
            if member_name == name and not isinstance(member, _FIELD_DESCRIPTORS)
        ]

    def _bound(self, member: Any, instance: Value | None, kind: type, label: str) -> Value:
        """A member of a class, as Python's descriptor rules give it through the class or an instance."""
        if type(member) is FunctionType:
            return Known(member, label) if instance is None else Method(Known(member, label), instance)
        if type(member) is staticmethod:
            return Known(member.__func__, label)
        if type(member) is classmethod:
            return Method(Known(member.__func__, label), Known(kind))
        if type(member) is property and instance is not None:
            return self.call(Known(member.fget, label), Arguments((instance,)))
        if hasattr(type(member), "__get__"):
            raise self.refuse(f"what reading {label} does is not known")
        return Known(member, label)

    def _known_attribute(self, owner: Known, name: str) -> Value | None:
        """None if the owner is of a library's type, whose attributes are judged by name."""
        found, label = owner.value, f"{owner.name}.{name}".lstrip(".")
        if isinstance(found, Context):
            return self._context_attribute(owner, name)
        if found is _STDERR or isinstance(found, logging.Logger):
            if name not in ("write", "flush", *LOGGER_METHODS):
                raise self.refuse(f"{label} is not known to be harmless")
            return Known(print, label)
        if isinstance(found, ModuleType):
            if found is sys and name in ("stderr", "stdout"):  # A step's stdout goes to stderr.
                return Known(_STDERR, label)
            if name not in vars(found):
                raise self.refuse(f"{label} is not defined yet")
            return Known(vars(found)[name], label)
        is_class = isinstance(found, type)
        kind = found if is_class else type(found)
        if not self._is_python_class(kind) or name.startswith("__"):
            constant = inspect.getattr_static(found, name, found)
            return Known(constant, label) if is_class and self.allowed.is_constant(constant) else None
        if isinstance(kind, enum.EnumType) and (not is_class or name in kind.__members__):
            self.register(kind)
            return None if not is_class else self._enum_members(kind)
        if "__getattribute__" in dict(self._members(kind)):
            raise self.refuse(f"{kind.__name__} has a __getattribute__ of its own")
        try:
            member = inspect.getattr_static(found, name)
            if not is_class and isinstance(member, _FIELD_DESCRIPTORS):
                return Known(getattr(found, name), label)
        except AttributeError:
            raise self.refuse(f"{label} is not defined yet") from None
        if not is_class and getattr(found, "__dict__", {}).get(name, found) is member:
            return Known(member, label)
        if not any(member is written for _, written in self._members(kind)):
            return None
        return self._bound(member, None if is_class else owner, kind, label)

    def _context_attribute(self, context: Known, name: str) -> Value:
        # A mapper's side output is named after its piece.
        self.reads_position |= name in (*_CONTEXT_POSITION, "write")
        if name in _CONTEXT_METHODS:
            return Known(len, f"{context.name}.{name}")  # Like len, they keep nothing that a call can read.
        if name == "conf":
            self.reaches_shared = True
            return Sharing(1)
        if name not in (*_CONTEXT_CONSTANTS, *_CONTEXT_POSITION):
            raise self.refuse(f"{context.name}.{name} is not known to be harmless")
        return OWN

    # Calls

    def call(self, callee: Value, arguments: Arguments) -> Sharing:
        if isinstance(callee, Closure):
            return self.call_code(callee, arguments)
        if isinstance(callee, Method):
            return self.call(callee.function, arguments.after(callee.owner))
        if isinstance(callee, Sharing):  # Whatever it is was judged as a callback when it became a value.
            given = either(list(map(self.sharing_of, arguments.values())))
            self.store(given)
            return either([given.anything(), self.item(callee), callee.anything()])
        function, kind = callee.value, type(callee.value)
        if behaviour := self.allowed.behaviour_of(function):
            return self._library_call(behaviour, function, callee.name, arguments)
        if kind is FunctionType:
            return self.call_code(function, arguments)
        if kind is MethodType:
            return self.call(Known(function.__func__), arguments.after(Known(function.__self__, "self")))
        if kind is functools.partial:
            return self._call_partial(function, callee.name, arguments)
        if kind is itemgetter:
            return self._library_call(Behaviour.SELECTS, function, callee.name, arguments)
        if (
            function is type
            and len(arguments.positional) == 1
            and arguments == Arguments(arguments.positional)
        ):
            self.sharing_of(arguments.positional[0])
            return ANYTHING if self._classes else Sharing(1)
        if isinstance(function, type) and self._is_python_class(function):
            return self._construct(function, arguments)
        if self._is_instance_of_python_class(function):
            method = self._bound(inspect.getattr_static(kind, "__call__", None), callee, kind, callee.name)
            return self.call(method, arguments)
        if kind is MethodDescriptorType:  # Such as str.lower.
            return self._library_method(
                Known(function.__objclass__), function.__name__, arguments, callee.name
            )
        if kind is BuiltinFunctionType and not isinstance(function.__self__, ModuleType | None):
            owner = Known(function.__self__, callee.name)
            return self._library_method(owner, function.__name__, arguments, callee.name)
        raise self.refuse(f"{callee.name or 'a function that it calls'} is not known to be harmless")

    def _call_partial(self, partial: functools.partial[Any], label: str, arguments: Arguments) -> Sharing:
        function = Known(partial.func, label)
        given = arguments.after(*(Known(value, label) for value in partial.args))
        named = {name: Known(value, name) for name, value in partial.keywords.items()} | dict(given.named)
        result = self.call(function, given._replace(named=tuple(named.items())))
        # Arguments whose names are not known may take the place of the fixed ones.
        return either([result, self.call(function, given)]) if given.rest else result

    def call_method(
        self,
        owner: Value | Super,
        name: str,
        arguments: Arguments,
        label: str,
    ) -> Sharing:
        if isinstance(owner, Super):
            return self._call_inherited(owner, name, arguments)
        if isinstance(owner, Known) and (found := self._known_attribute(owner, name)) is not None:
            return self.call(found, arguments)
        sharing = self.sharing_of(self.as_table(owner) if name == "get" else owner)
        results = [self.call(member, arguments) for member in self._class_members(sharing, name)]
        if name in METHODS or not results:
            results.append(
                self._library_method(owner if _is_class(owner) else sharing, name, arguments, label)
            )
        if self._classes:  # It may be a class, or an instance with a function in a field of this name.
            results.append(self.call(self.item(sharing), arguments) if name in self._attributes_set else OWN)
        return either(results)

    def _call_inherited(
        self,
        owner: Super,
        name: str,
        arguments: Arguments,
    ) -> Sharing:
        instance = owner.owner
        kinds = [type(instance.value)] if isinstance(instance, Known) else list(self._classes)
        results = []
        for kind in (kind for kind in kinds if owner.after in kind.__mro__):
            bases = kind.__mro__[kind.__mro__.index(owner.after) + 1 :]
            base = next((base for base in bases if name in vars(base)), object)
            if name == "__init__" and (
                base in self.allowed.base_classes or _is_generated(base, vars(base)[name])
            ):
                results.append(self.call(OWN, arguments))  # It only keeps its arguments.
            else:
                results.append(self.call(self._bound(vars(base).get(name), instance, kind, name), arguments))
        if not results:
            raise self.refuse(f"super().{name} is not followed here")
        return either(results)

    def _library_method(
        self,
        owner: Value,
        name: str,
        arguments: Arguments,
        label: str,
    ) -> Sharing:
        if name not in METHODS:
            raise self.refuse(f".{name}() is not known to be harmless")
        behaviour, sharing = METHODS[name], self.sharing_of(owner)
        if _is_class(owner):  # The first argument is the owner.
            return self._library_call(behaviour, None, label, arguments)
        if name == "partition" and sharing.is_shared == UNBOUNDED:  # An array's works in place.
            behaviour = Behaviour.MUTATES
        if name.endswith(("extend", "extendleft", "update")) and not arguments.rest:  # They keep only items.
            items = (self.item(self.sharing_of(value)) for value in arguments.positional)
            arguments = arguments._replace(positional=tuple(items))
        if behaviour is Behaviour.SELECTS:  # None of these returns its owner.
            sharing = self.item(sharing)
        return self._library_call(behaviour, None, label, arguments.after(sharing))

    def _library_call(
        self,
        behaviour: Behaviour,
        function: Any,
        label: str,
        arguments: Arguments,
    ) -> Sharing:
        unseen = [arguments.rest] * 3 if arguments.rest else []  # They could be in any place that matters.
        positional = [*map(self.sharing_of, arguments.positional), *unseen]
        by_name = either([*(self.sharing_of(value) for _, value in arguments.named), *unseen])
        given = either([*positional, by_name])
        if self._callback_keeps_argument:
            self.store(given)
        match behaviour:
            case Behaviour.NOTICEABLE:
                self.noticeable = self.noticeable or self.finding(f"a call of {label} can be noticed")
            case Behaviour.MUTATES:
                self.mutate(
                    positional[0] if positional else by_name, either([*positional[1:], by_name]), label
                )
                return either([self.item(given), either([*positional[1:], by_name])])
            case Behaviour.ARRAY:
                outputs = positional[getattr(function, "nin", 2) :]
                self.mutate(either([*outputs, by_name]), OWN, f"an array that {label} is given")
                if given != OWN and dict(arguments.named).keys() & {"copy", "overwrite_input"}:
                    raise self.refuse(f"{label} may change a shared array")
            case Behaviour.COPIES:
                return either([self.item(either(positional)), by_name]).wrapped()
        if behaviour in (Behaviour.COMPUTES, Behaviour.NOTICEABLE) and not self._has_special_methods:
            return OWN
        return either([given.anything(), self.item(given)])


def _is_special(name: str) -> bool:
    """Whether Python may call a method of this name on an instance that exists already."""
    return name.startswith("__") and name.endswith("__") and name not in (*_CONSTRUCTORS, *_CLASS_MAKING)


def _is_class(value: Value) -> bool:
    return isinstance(value, Known) and isinstance(value.value, type)


def _is_written_in_python(kind: type) -> bool:
    is_heap_type, is_immutable = kind.__flags__ & 1 << 9, kind.__flags__ & 1 << 8
    in_c = (MethodDescriptorType, type(object.__init__))
    borrowed = (member for member in vars(kind).values() if type(member) in in_c)
    return bool(is_heap_type and not is_immutable) and all(
        member.__objclass__ is not kind for member in borrowed
    )


def _is_generated(kind: type, member: Any) -> bool:
    """Whether namedtuple, dataclass or enum gave the class this function, which then only handles fields."""
    function = getattr(member, "__func__", member)
    if isinstance(kind, enum.EnumType) and not isinstance(function, FunctionType):
        return callable(function)  # Such as the __format__ of int.
    if not isinstance(function, FunctionType):
        return False
    home = function.__globals__.get("__name__", "")
    if home in ("collections", "dataclasses", "enum") or (
        home.startswith("namedtuple_") and "_fields" in vars(kind)
    ):
        return True
    return "__dataclass_params__" in vars(kind) and inspect.unwrap(function).__code__.co_qualname.startswith(
        "__create_fn__"
    )
