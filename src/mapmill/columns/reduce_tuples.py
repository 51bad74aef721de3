"""Edit the tuples by which cloudpickle describes a class or function that it pickles by value.

Their layout is private to cloudpickle, and no other module relies on it. pyproject.toml has an upper bound
on cloudpickle's version, and tests/columns/test_reduce_tuples.py fails if the layout changes.

A tuple is (make, arguments, state, None, None, set_state). On loading, `make(*arguments)` builds an empty
class or function, and `set_state(it, state)` fills it in.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

Reduced = tuple[Any, ...]


def is_by_value(obj: Any, reduced: Any) -> bool:
    """Whether `obj` is a class or function that cloudpickle has taken apart into `reduced`."""
    is_code = isinstance(obj, type | FunctionType) and isinstance(reduced, tuple)
    return is_code and getattr(reduced[0], "__name__", "").startswith(("_make_skeleton", "_make_function"))


def with_slots(kind: type, reduced: Reduced) -> Reduced:
    """Declare a class's __slots__ when it is made. cloudpickle sets them later, when they have no effect."""
    if "__slots__" not in vars(kind) or isinstance(kind, enum.EnumType):
        return reduced
    make, (metaclass, name, bases, namespace, *rest), *filling = reduced
    if NamedTuple in bases:  # It declares them itself.
        return reduced
    namespace = namespace | {"__slots__": vars(kind)["__slots__"]}
    return make, (metaclass, name, bases, namespace, *rest), *filling


def with_globals(reduced: Reduced, namespace: Any) -> Reduced:
    """Give a function the dict that `namespace` is loaded as, for its globals."""
    make, (code, _, *rest), *filling = reduced
    return make, (code, namespace, *rest), *filling


def as_new_class(reduced: Reduced, finish: Callable[[Any, Any], None], extra: Any) -> Reduced:
    """Make every load create a new class, and then call `finish(the class, extra)`.

    Normally cloudpickle passes a tracking id, by which all loads in a process share one class.
    """
    make, (*arguments, _tracking_id, last), state, _, _, set_state = reduced
    fill = functools.partial(_fill, set_state, finish)
    return make, (*arguments, None, last), (state, extra), None, None, fill


def _fill(set_state: Any, finish: Callable[[Any, Any], None], kind: type, states: tuple[Any, Any]) -> None:
    set_state(kind, states[0])
    finish(kind, states[1])


def with_aliases(kind: Any, reduced: Any) -> Any:
    """cloudpickle would make an enum's second names, and a Flag's named unions, no members of its copy."""
    make, (bases, name, qualified_name, _, *others), (attributes, slots), *rest = reduced
    members = {alias: member.value for alias, member in kind.__members__.items()}
    attributes = {key: value for key, value in attributes.items() if key not in members}
    return make, (bases, name, qualified_name, members, *others), (attributes, slots), *rest
