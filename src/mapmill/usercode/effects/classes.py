"""Tell which classes the effect analysis can read, and which of their members the user wrote."""

from __future__ import annotations

import enum
import functools
import inspect
import sys
from abc import ABCMeta
from collections.abc import Iterator
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, MethodDescriptorType
from typing import Any, NamedTuple

from mapmill.usercode.effects.allow_list import allow_list
from mapmill.usercode.effects.sharing import Known, Value

FIELD_DESCRIPTORS = MemberDescriptorType, GetSetDescriptorType, type(NamedTuple("_", [("field", int)]).field)  # type: ignore[attr-defined]
_CONSTRUCTORS = "__new__", "__init__", "__post_init__"
#: Python calls these to build or change an object, so they may change `self`.
CHANGE_SELF = frozenset({
    *_CONSTRUCTORS, "__delitem__", "__iadd__", "__iand__", "__ifloordiv__", "__imul__", "__ior__", "__isub__",
    "__itruediv__", "__setattr__", "__setitem__", "__setstate__",
})  # fmt: skip
#: Functions of a class that Python calls only while it makes classes.
_CLASS_MAKING = "__annotate__", "__annotate_func__", "__init_subclass__"
#: Python checks that these return a string, a number or a bool, so they cannot hand out a shared object.
RETURN_SCALARS = frozenset({"__bool__", "__format__", "__hash__", "__len__", "__repr__", "__str__"})


def is_python_class(kind: type) -> bool:
    """Whether everything that its instances do is written in its own and its bases' source."""
    allowed = allow_list()
    if type(kind) not in (type, ABCMeta, enum.EnumType) or allowed.behaviour_of(kind):
        return False
    written = [base for base in kind.__mro__ if base not in allowed.base_classes]
    return bool(written) and all(map(_is_written_in_python, written))


def is_instance_of_python_class(value: Any) -> bool:
    return not isinstance(value, type) and is_python_class(type(value))


def written_members(kind: type) -> Iterator[tuple[str, Any]]:
    """The members that the user wrote in a class and its bases."""
    for base in kind.__mro__:
        if base not in allow_list().base_classes:
            yield from ((name, each) for name, each in vars(base).items() if not is_generated(base, each))


def is_special(name: str) -> bool:
    """Whether Python may call a method of this name on an instance that exists already."""
    return name.startswith("__") and name.endswith("__") and name not in (*_CONSTRUCTORS, *_CLASS_MAKING)


def is_class(value: Value) -> bool:
    return isinstance(value, Known) and isinstance(value.value, type)


def names_in_constructors(kind: type) -> set[str]:
    """The attributes and globals that the class's constructors name, and its declared fields."""
    functions = (member for name, member in written_members(kind) if name in _CONSTRUCTORS)
    codes = (function.__code__ for function in functions if isinstance(function, FunctionType))
    return {*(name for code in codes for name in code.co_names), *getattr(kind, "__dataclass_fields__", ())}


def members_in_python(kind: type) -> dict[str, Any]:
    """For a class with a base written in C, such as dict: the members that its other bases add."""
    bases = filter(_is_written_in_python, reversed(kind.__mro__))
    return {name: member for base in bases for name, member in vars(base).items()}


def _is_written_in_python(kind: type) -> bool:
    is_heap_type, is_immutable = kind.__flags__ & 1 << 9, kind.__flags__ & 1 << 8
    in_c = (MethodDescriptorType, type(object.__init__))
    borrowed = (member for member in vars(kind).values() if type(member) in in_c)
    return bool(is_heap_type and not is_immutable) and all(
        member.__objclass__ is not kind for member in borrowed
    )


def is_generated(kind: type, member: Any) -> bool:
    """Whether namedtuple, dataclass or enum gave the class this function, which then only handles fields."""
    function = getattr(member, "__func__", member)
    if isinstance(kind, enum.EnumType) and not isinstance(function, FunctionType):
        return callable(function)  # Such as the __format__ of int.
    if not isinstance(function, FunctionType):
        # From Python 3.15, a dataclass writes its docstring only when that is read.
        return type(member) is getattr(sys.modules.get("dataclasses"), "_AutoDocstring", None)
    if function.__globals__ is vars(functools) and "_from_" in function.__code__.co_name:
        return True  # total_ordering derives these from a comparison that the user wrote.
    home = function.__globals__.get("__name__", "")
    if home in ("collections", "dataclasses", "enum") or (
        home.startswith("namedtuple_") and "_fields" in vars(kind)
    ):
        return True
    return "__dataclass_params__" in vars(kind) and inspect.unwrap(function).__code__.co_qualname.startswith(
        "__create_fn__"
    )
