"""Members of enums. One is its place among its class's members, and all else about it is looked up."""

from __future__ import annotations

import enum
from collections.abc import Callable
from types import FunctionType
from typing import Any

from mapmill.columns.classes import current, token_of
from mapmill.compiler.captures import is_constant, path_to_class, signature_of, take_step
from mapmill.compiler.emitter import Emitter
from mapmill.compiler.types import MemberOf, Value, is_storable

_MOST_MEMBERS = 256
_AS_IN_ITS_DATA = "eq", "ne", "lt", "le", "gt", "ge", "bool", "len", "getattr", "getattribute"


def _inherited(python: type, name: str) -> Any:
    """Unlike `getattr`, this does not go on to the metaclass."""
    return next((vars(base)[name] for base in python.__mro__ if name in vars(base)), None)


def _data_type(python: type) -> type:
    return int if issubclass(python, int) else str if issubclass(python, str) else object


def _is_usual(python: Any) -> bool:
    """Whether its members are equal only to themselves, or else act in every way as their values do."""
    if type(python) is not enum.EnumType or enum.Flag in python.__mro__:
        return False
    data: Any = _data_type(python)
    members = list[Any](python)
    usual = {f"__{name}__": data for name in _AS_IN_ITS_DATA} | {"name": enum.Enum, "value": enum.Enum}
    usual["__hash__"] = enum.Enum if data is object else data
    return (
        0 < len(members) <= _MOST_MEMBERS
        and all(_inherited(python, name) is _inherited(owner, name) for name, owner in usual.items())
        and all(is_constant(member.value) for member in members)
        and (data is object or all(type(each.value) is data and each == each.value for each in members))
    )


def type_of(out: Emitter, python: Any) -> MemberOf | None:
    """None unless it is an enum whose members are compiled."""
    if not isinstance(python, enum.EnumType):
        return None
    own = current(token := token_of(python)) or python
    kind = out.facts.get(("enum", token), lambda: MemberOf(own) if _is_usual(own) else None)
    if kind:
        out.guards[*path_to_class(own), ("members", None)] = signature_of(take_step(own, "members", None))
    return kind


def as_value(out: Emitter, member: Any) -> Value | None:
    python: Any = type(member)
    if not (kind := type_of(out, python)):
        return None
    return next((Value(kind, [place]) for place, each in enumerate(python) if each is member), None)


def looked_up(out: Emitter, member: Value, read: Callable[[Any], Any]) -> Value:
    """`read(member)`, which is worked out for every member while compiling."""
    python: Any = member.kind.python
    try:
        found = list(map(read, python))
    except (LookupError, TypeError, ValueError):
        found = [NotImplemented]
    if not all(map(is_constant, found)):
        out.fall_back(f"this use of a member of {python.__name__} is not compiled")
    if type(member.word) is int:
        return out.constant(found[member.word])
    options = list(map(out.constant, found))
    if not is_storable(kind := out.facts.join_all(each.kind for each in options)):
        out.fall_back(f"the values of {python.__name__} are not compiled")
    words: Any = [word for each in options for word in out.widened(each, kind)]
    return out.load_value(out.data.add_words(words) + 8 * kind.words * member.word, kind)


def attribute(out: Emitter, member: Value, name: str) -> Value | None:
    """Its name, its value, or what its `__init__` has set."""
    if name in ("name", "value"):
        return looked_up(out, member, lambda each: getattr(each, name))
    if _inherited(member.kind.python, name) is None:
        return looked_up(out, member, lambda each: vars(each)[name])
    return None


def as_data(out: Emitter, value: Value) -> Value:
    """The int or the str that a member also is, if it is one. Any other value stays as it is."""
    is_data = isinstance(value.kind, MemberOf) and _data_type(value.kind.python) is not object
    return looked_up(out, value, lambda each: each.value) if is_data else value


def text(out: Emitter, member: Value, show: Callable[[Any], str]) -> Value:
    """What str, repr or format gives, unless that would run the user's code."""
    methods = (_inherited(member.kind.python, f"__{name}__") for name in ("str", "repr", "format"))
    if any(isinstance(each, FunctionType) and each.__module__ != "enum" for each in methods):
        out.fall_back(f"this text of a member of {member.kind.python.__name__} is not compiled")
    return looked_up(out, member, show)
