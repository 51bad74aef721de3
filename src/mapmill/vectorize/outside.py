"""What a function reads from outside itself, and whether using that is free of side effects."""

from __future__ import annotations

import enum
import functools
import gc
import inspect
import math
import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, is_dataclass
from itertools import count, cycle, groupby, repeat, tee
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from types import FunctionType, ModuleType
from typing import Any

from mapmill.columns.instances import is_named_tuple
from mapmill.usercode.effects import effects_of
from mapmill.usercode.effects.allow_list import METHODS, Behaviour, allow_list
from mapmill.usercode.source import value_of

#: Pure functions that columns cannot use: their results never end, share an iterator or change with use.
_NOT_FOR_COLUMNS = count, cycle, defaultdict, groupby, repeat, tee
_ATOMS = frozenset({str, bytes, int, bool, type(None), PurePosixPath, PureWindowsPath})
_CONTAINERS = list, tuple, dict, set, frozenset, deque
_UNCHANGING: tuple[type, ...] = type(None), type, re.Match, enum.Enum, type({}.values())
_DEEPEST = 32


class UnknownError(LookupError):
    """A name cannot be looked up without running the user's code."""


@dataclass(frozen=True)
class Outside:
    """A global or closure variable of `function` or, with none, `self`; then attributes of it."""

    function: FunctionType | None
    path: tuple[str, ...]
    #: The function or class that the program was compiled for. Pickled together, they stay the same object.
    expected: Any = None

    def look_up(self, instance: Any) -> Any:
        try:
            value = value_of(self.function, self.path[0]) if self.function else instance
            for name in self.path[1:]:
                found = inspect.getattr_static(value, name)
                is_trusted = (
                    isinstance(value, PurePath | ModuleType)
                    or _is_library_class(value)
                    or allow_list().is_constant(value)
                )
                if not is_trusted and hasattr(found, "__get__"):
                    if not isinstance(found, FunctionType | staticmethod):
                        raise UnknownError(name)  # A property, say.
                    value = getattr(found, "__func__", found)
                else:
                    value = getattr(value, name) if is_trusted else found
        except (AttributeError, KeyError) as error:
            raise UnknownError(error) from None
        return value

    def accepts(self, value: Any, may_mutate: bool) -> bool:
        if self.expected is None:
            return is_plain(value, mutable=not may_mutate)
        return callable(value) and bool(value == self.expected)


def _is_library_class(value: Any) -> bool:
    return isinstance(value, type) and allow_list().behaviour_of(value) is not None


def has_effects(name: str) -> bool:
    """Whether an attribute of this name might do more than give a value."""
    return METHODS.get(name) in (Behaviour.MUTATES, Behaviour.NOTICEABLE) or name.startswith("__")


def is_users_function(value: Any) -> bool:
    return type(value) is FunctionType and not allow_list().behaviour_of(value)


def is_pure(function: Any) -> bool:
    """Whether a call depends on its arguments alone, and ends. A user's function may still change those."""
    if function in _NOT_FOR_COLUMNS or isinstance(function, functools.partial):
        return False
    if isinstance(function, type) and holds_state(function):
        return False
    is_users = is_users_function(function)
    if is_users and inspect.isgeneratorfunction(function):  # A loop would list all of its items first.
        return False
    return not effects_of(function, shares_arguments=not is_users).obstacle


def holds_state(kind: type) -> bool:
    """Whether a class attribute could change, which its instances would show."""
    if _is_library_class(kind):
        return False
    own = (member for name, member in vars(kind).items() if not name.startswith(("__", "_field")))
    return not all(hasattr(member, "__get__") or is_plain(member, mutable=False) for member in own)


def is_plain(value: Any, mutable: bool = True) -> bool:
    """Whether it is data that runs none of the user's code. NaN is not: its identity can show."""
    level = [value]
    for _ in range(_DEEPEST):
        kinds = set(map(type, level)) - _ATOMS
        if not kinds:
            return True
        below: list[Any] = []
        for kind in kinds:
            members: list[Any] = [member for member in level if type(member) is kind]
            if kind in (tuple, frozenset) or (mutable and kind in (list, set, dict, Counter)):
                for member in {id(member): member for member in members}.values():
                    below += [*member, *member.values()] if isinstance(member, dict) else member
            elif issubclass(kind, tuple) and _is_pure_type(kind):
                if not is_plain(tuple(map(tuple, members)), mutable=False):
                    return False
            elif kind is float:
                if any(map(math.isnan, members)):
                    return False
            elif kind not in allow_list().immutable_types or callable(members[0]):
                return False
        level = below
    return False  # It may hold itself.


@functools.lru_cache(maxsize=64)
def _is_pure_type(kind: Any) -> bool:
    return is_named_tuple(kind) and is_pure(kind)


def are_shareable(values: list[Any], deep: bool) -> bool:
    """Whether rows that would each have made one of these can use the same object instead.

    Not if it is or, if `deep`, holds something that changes with use (an iterator, a hash object,
    a defaultdict), or a NaN, whose identity shows in a set.
    """
    for _ in range(_DEEPEST):
        if not values:
            return True
        kinds = set(map(type, values))
        if not all(map(_is_a_value, kinds)):
            return False
        if float in kinds and any(type(value) is float and value != value for value in values):
            return False
        containers = {kind for kind in kinds if deep and issubclass(kind, _CONTAINERS)}
        if containers != kinds:
            values = [value for value in values if type(value) in containers] if containers else []
        values = gc.get_referents(*values)
    return False


def holds_something_twice(values: list[Any]) -> bool:
    """Whether a list, set, dict or record can be reached from these in two ways."""
    met: list[int] = []
    for _ in range(_DEEPEST):
        kinds = {
            kind for kind in set(map(type, values)) if issubclass(kind, _CONTAINERS) or is_dataclass(kind)
        }
        if not kinds:
            return len(set(met)) < len(met)
        values = [value for value in values if type(value) in kinds]
        met += [id(value) for value in values if not isinstance(value, tuple | frozenset)]
        values = gc.get_referents(*values)
    return True


def _is_a_value(kind: Any) -> bool:
    compares_by_value = kind.__eq__ is not object.__eq__ and kind is not defaultdict
    return compares_by_value or issubclass(kind, _UNCHANGING)
