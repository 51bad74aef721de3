"""What a name from outside the function stands for, and what an attribute of a value is."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import os
import re
import sys
from abc import abstractmethod
from collections import Counter, OrderedDict, defaultdict
from decimal import Decimal
from pathlib import PurePath
from types import (
    FunctionType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any, NamedTuple

import numpy as np

from mapmill.compiler.captures import (
    MOMENTS,
    Captured,
    Path,
    captured_class,
    holds_code,
    is_constant,
    is_translation,
    path_to_class,
    signature_of,
    take_step,
)
from mapmill.compiler.emitter import Emitter, Facts, one_of
from mapmill.compiler.library import dates, decimals, enums, objects
from mapmill.compiler.library.iterators import Listed, ListedDict, Range
from mapmill.compiler.library.registry import ATTRIBUTES, Invocable
from mapmill.compiler.types import (
    NOTHING,
    ConstantList,
    InstanceOf,
    MemberOf,
    Scalar,
    Static,
    Translation,
    TupleOf,
    Type,
    Value,
    static,
    tuple_of,
)
from mapmill.model.context import Context

TABLE_TYPES = list, dict, set, frozenset, Counter, OrderedDict, defaultdict
_NUMPY_DATA = np.ndarray, np.float64, np.int64
_MISSING: Any = object()
_STANDARD_FOLDER = os.path.dirname(inspect.__file__) + os.sep


class BoundMethod(NamedTuple):
    owner: Value
    #: A name, or a function that gets the owner as its first argument.
    method: str | Value


@dataclasses.dataclass
class Primitive(Invocable):
    operation: Any

    def call(self, out: Any, /, *arguments: Value, **named: Value) -> Value:
        return self.operation(out, *arguments, **named) or NOTHING


def is_standard(module_name: str | None) -> bool:
    """A user's own `statistics.py` has the name of a standard module, but lies elsewhere."""
    name = str(module_name).partition(".")[0]
    if name not in sys.stdlib_module_names:
        return False
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return not path.endswith(".py") or path.startswith(_STANDARD_FOLDER)


def lacks(kind: Type, name: str) -> bool:
    """Whether Python is sure to find no such attribute."""
    return (isinstance(kind, Scalar) or kind.python in TABLE_TYPES) and not hasattr(kind.python, name)


def _is_private(name: str) -> bool:
    """Inside a class, Python changes such a name."""
    return name.startswith("__") and not name.endswith("__")


class Attributes(Emitter):
    def __init__(self, facts: Facts, varying: frozenset[Path]) -> None:
        """`varying` are the captured constants that have turned out to differ between copies of the code."""
        super().__init__(facts)
        self._varying = varying
        self._captures: dict[object, Value] = {}

    @abstractmethod
    def table(self, value: Any, path: Path) -> Value:
        """Captured data that is copied into the buffer, once for each copy of the code."""

    def capture(self, value: Any, path: Path, description: str) -> Value:
        if value is NotImplemented:
            self.fall_back("NotImplemented is not compiled")
        is_table = type(value) in TABLE_TYPES or (isinstance(value, tuple) and not is_constant(value))
        is_short = is_table and len(value) <= 16
        if is_short and (type(value) is tuple or (type(value) is list and any(map(holds_code, value)))):
            items = self._each_item(value, path, description)
            return tuple_of(items) if type(value) is tuple else static(Listed(items))
        if is_short and type(value) is list and is_constant(tuple(value)):
            listed = ConstantList((table := self.table(value, path)).kind, table.words)
            listed.as_tuple = lambda: tuple_of(self._each_item(value, path, description))
            return listed
        if (
            is_short
            and type(value) is dict
            and any(map(holds_code, value.values()))
            and is_constant(tuple(value))
        ):
            self._guard(path, value)
            owner = Captured(value, path, description)
            keys = self.member(owner, "keys", None).items()
            return static(ListedDict(keys, [self.member(owner, "item", key) for key in value]))
        if is_translation(value):
            return self.translation(value, path)
        if is_table or type(value) in _NUMPY_DATA or path in self._varying:
            return self.table(value, path)
        self._guard(path, value)
        if is_constant(value):
            return self.constant(value)
        if type(value) is range and max(map(abs, bounds := (value.start, value.stop, value.step))) < 2**62:
            return static(Range(self, *bounds))
        if member := enums.as_value(self, value):
            return member
        if isinstance(value, type) and path is not None:
            path = path_to_class(value)
        return self._captures.setdefault(path or id(value), static(Captured(value, path, description)))

    def translation(self, table: dict[int, Any], path: Path) -> Value:
        def items_now() -> tuple[tuple[int, Any], ...]:
            self._guard(path and (*path, ("contents", None)), repr(table))
            return tuple(table.items())

        made = Translation((loaded := self.table(table, path)).kind, loaded.words)
        made.items_now = items_now
        return made

    def _each_item(self, sequence: Any, path: Path, description: str) -> list[Value]:
        self._guard(path, sequence)
        return [self.member(Captured(sequence, path, description), "item", n) for n in range(len(sequence))]

    def _guard(self, path: Path, value: Any) -> None:
        if path is not None:
            self.guards[path] = signature_of(value)

    def constant(self, value: Any) -> Value:
        if type(value) is Decimal:
            return decimals.as_value(self, value)
        is_moment = type(value) in MOMENTS
        return (dates.as_value(value) if is_moment else None) or super().constant(value)

    def member(self, owner: Captured, kind: str, argument: Any) -> Value:
        description = argument if kind in ("name", "default") else f"{owner.description}.{argument}"
        try:
            value = take_step(owner.value, kind, argument)
        except (LookupError, AttributeError):
            self.fall_back(f"{description} is not defined")
        return self.capture(value, owner.step(kind, argument), description)

    def attribute(self, owner: Value, name: str) -> Value:
        def of_one(one: Value) -> Value:
            kind = one.kind
            if captured := self.thing(one, Captured):
                return self._captured_attribute(captured, name)
            if isinstance(kind, InstanceOf) and name in kind.fields:
                return objects.field_values(self, one, [name])[0]
            if isinstance(kind, MemberOf) and (own := enums.attribute(self, one, name)):
                return own
            if operation := ATTRIBUTES.get((kind.python, name)):
                return operation(self, one) or NOTHING
            if member := self._class_member(one, name):
                return member
            if isinstance(kind, TupleOf) and name in getattr(kind.python, "_fields", ()):
                return one.items()[kind.python._fields.index(name)]  # type: ignore[attr-defined]
            if not callable(getattr(kind.python, name, None)) or name == "__class__":
                self.raise_if(lacks(kind, name), AttributeError)
                self.fall_back(f".{name} of {one_of(kind)} is not compiled")
            return static(BoundMethod(one, name))

        if _is_private(name):
            self.fall_back(f"the private name {name} is not compiled")
        return self.dispatch(owner, of_one)

    def require_method(self, owner: Value, name: str) -> None:
        """Python looks for a method before it evaluates the arguments."""

        def may_lack(kind: Type) -> bool:
            is_captured = isinstance(kind, Static) and isinstance(kind.thing, Captured)
            holder = kind.thing.value if is_captured else kind.python  # type: ignore[attr-defined]
            holder = dict if isinstance(getattr(kind, "thing", None), ListedDict) else holder
            return inspect.getattr_static(holder, name, _MISSING) is _MISSING

        def look_for_it(one: Value) -> None:
            if may_lack(one.kind):
                self.attribute(one, name)

        if any(map(may_lack, owner.kind.members)):
            self.dispatch(owner, look_for_it)

    def _class_member(self, instance: Value, name: str) -> Value | None:
        """What the user's class of a compiled object defines under this name, as the object gives it."""
        python = instance.kind.python
        if not isinstance(instance.kind, InstanceOf | MemberOf | TupleOf):
            return None
        member = inspect.getattr_static(python, name, _MISSING)
        function = getattr(member, "__func__", member)
        is_generated = isinstance(function, FunctionType) and (
            function.__module__ in ("collections", "dataclasses", "enum")
            or inspect.unwrap(function).__code__.co_filename == "<string>"
        )
        is_builtin = hasattr(type(member), "__get__") and not isinstance(function, FunctionType | property)
        if (
            member is _MISSING
            or is_generated
            or is_builtin
            or name in getattr(python, "__dataclass_fields__", ())
        ):
            return None
        owner = captured_class(python)
        return self._bound(
            Captured(member, owner.step("member", name), f"{owner.description}.{name}"), instance, owner
        )

    def _bound(self, member: Captured, instance: Value | None, kind: Captured) -> Value:
        """By Python's rules for descriptors."""
        found = member.value
        captured = self.capture(found, member.path, member.description)
        if type(found) is FunctionType:
            return static(BoundMethod(instance, captured)) if instance else captured
        if type(found) in (staticmethod, classmethod):
            function = self.member(member, "attribute", "__func__")
            return function if type(found) is staticmethod else static(BoundMethod(static(kind), function))
        if type(found) is property and instance:
            return self.call(self.member(member, "attribute", "fget"), instance)
        if hasattr(type(found), "__get__"):
            self.fall_back(f"{member.description} is not compiled")
        return captured

    def _captured_attribute(self, owner: Captured, name: str) -> Value:
        found = owner.value
        kind = found if isinstance(found, type) else type(found)
        if isinstance(found, Context | re.Pattern) and callable(getattr(found, name, None)):
            return static(BoundMethod(static(owner), name))
        is_users = not is_standard(kind.__module__)
        if isinstance(found, ModuleType | PurePath | Context) or (isinstance(found, type) and not is_users):
            return self.member(owner, "attribute", name)
        if issubclass(kind, enum.Enum) and name in (kind.__members__ if found is kind else ("name", "value")):
            return self.member(owner, "attribute", name)
        member = inspect.getattr_static(found, name, _MISSING)
        if member is _MISSING:
            self.fall_back(f"{owner.description}.{name} is not defined")
        if found is not kind and (
            type(member) is MemberDescriptorType
            or getattr(found, "__dict__", {}).get(name, _MISSING) is member
        ):
            return self.member(owner, "attribute", name)
        its_class = captured_class(kind)
        described = Captured(member, owner.step("member", name), f"{owner.description}.{name}")
        return self._bound(described, None if found is kind else static(owner), its_class)

    def inherited(self, instance: Value, after: type, name: str) -> Value:
        """`super().name` in a method of the class `after`."""
        captured = self.thing(instance, Captured)
        python = type(captured.value) if captured else self.expect(instance, InstanceOf).kind.python
        bases = python.__mro__[python.__mro__.index(after) + 1 :] if after in python.__mro__ else ()
        base = next((base for base in bases if name in vars(base)), None)
        if base is object and name == "__init__":
            return static(
                Primitive(
                    lambda out, *given, **named: out.fall_back_if(bool(given or named), "it raises TypeError")
                )
            )
        if base is None or type(vars(base)[name]) is not FunctionType:
            self.fall_back(f"super().{name} is not compiled")
        return static(
            BoundMethod(instance, self.member(Captured(base, path_to_class(base), "super()"), "member", name))
        )

    def special_method(self, owner: Value, name: str, *arguments: Value) -> Value | None:
        method = self._class_member(owner, name)
        return method and self.call(method, *arguments)

    def set_attribute(self, owner: Value, name: str, value: Value) -> None:
        python: Any = (owner := self.expect(owner, InstanceOf)).kind.python
        member = inspect.getattr_static(python, name, None)
        has_setter = hasattr(type(member), "__set__") and type(member) is not MemberDescriptorType
        if (
            has_setter
            or _is_private(name)
            or python.__setattr__ is not object.__setattr__
            or (not python.__dictoffset__ and not member)
        ):
            self.fall_back(f"setting {python.__name__}.{name} is not compiled")
        objects.set_field(self, owner, name, value)
