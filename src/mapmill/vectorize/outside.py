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
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from types import FunctionType, ModuleType
from typing import Any

from mapmill.model.purity import codes, is_constant, value_of

# fmt: off
#: Names in the stateless modules whose result is not decided by their arguments, or that act outside.
_IMPURE = frozenset({
    "attrgetter", "defaultdict", "dir", "getattr", "getcontext", "hash", "id", "locals", "methodcaller",
    "now", "object", "prcal", "print", "prmonth", "samples", "setcontext", "setfirstweekday", "super",
    "today", "utcnow",
})
#: Names that change an argument or their owner, or whose results share an iterator.
_MUTATING = frozenset({
    "add", "append", "appendleft", "clear", "delitem", "difference_update", "discard", "extend",
    "extendleft", "groupby", "heapify", "heappop", "heappush", "heappushpop", "heapreplace", "iadd", "iand",
    "iconcat", "imul", "insert", "insort", "insort_left", "insort_right", "intersection_update", "ior",
    "isub", "ixor", "move_to_end", "pack_into", "pop", "popitem", "popleft", "remove", "reverse", "rotate",
    "setdefault", "setitem", "sort", "subtract", "symmetric_difference_update", "tee", "update",
})
# fmt: on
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
                is_trusted = isinstance(value, PurePath | ModuleType) or is_constant(value, {})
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


def has_effects(name: str) -> bool:
    """Whether an attribute of this name might do more than give a value."""
    return name in _IMPURE or name in _MUTATING or name.startswith("__")


def is_pure(function: Any) -> bool:
    """Whether a call depends on its arguments alone. A user's function may still change those."""
    reached: dict[int, FunctionType] = {}
    if not is_constant(function, reached):
        return False
    if isinstance(function, type) and issubclass(function, tuple) and holds_state(function):
        return False
    if not reached:
        name = getattr(function, "__name__", None)
        return name is not None and not has_effects(name)
    names = {name for user in reached.values() for code in codes(user.__code__) for name in code.co_names}
    return not names & {*_IMPURE, "stderr"} - {"defaultdict"}


def holds_state(kind: type) -> bool:
    """Whether a class attribute could change, which its instances would show."""
    own = (member for name, member in vars(kind).items() if not name.startswith(("__", "_field")))
    return not all(hasattr(member, "__get__") or is_constant(member, {}) for member in own)


def is_plain(value: Any, mutable: bool = True) -> bool:
    """Whether it is data that runs none of the user's code. NaN is not: its identity can show."""
    kind: Any = type(value)
    if kind in (tuple, frozenset) or (mutable and kind in (list, set, dict, Counter)):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return _ATOMS.issuperset(map(type, items)) or all(is_plain(item, mutable) for item in items)
    if kind is float:
        return not math.isnan(value)
    if isinstance(value, tuple):
        return _is_pure_type(kind) and is_plain(tuple(value), mutable=False)
    is_data = not callable(value) and kind is not ModuleType
    return kind in _ATOMS or (is_data and _is_pure_type(kind) and is_constant(value, {}))


@functools.lru_cache(maxsize=64)
def _is_pure_type(kind: Any) -> bool:
    return is_pure(kind)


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
