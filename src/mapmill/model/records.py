"""Dataclasses that are quick to define.

`dataclass` compiles up to six methods for each class, and for all of ours that takes a fifth of a small
job's time. A record's methods are ordinary functions, and it is mypy that refuses changes to its fields.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


def _initializer(kind: Any) -> Callable[..., None]:
    declared, positional = fields(kind), kind.__match_args__
    names = {each.name for each in declared}
    defaults = {each.name: each.default for each in declared if each.default is not MISSING}
    factories = {each.name: each.default_factory for each in declared if each.default_factory is not MISSING}
    finish = getattr(kind, "__post_init__", None)
    # A job may make a record for each of 100,000 files, so plain positional calls take a short way.
    is_plain = len(positional) == len(declared) and not factories and not finish
    plain_counts = range(len(declared) - len(defaults), len(declared) + 1 if is_plain else 0)
    padding = tuple(each.default for each in declared)

    def initialize(self: Any, /, *arguments: Any, **named: Any) -> None:
        if not named and len(arguments) in plain_counts:
            for name, value in zip(positional, arguments + padding[len(arguments) :]):
                setattr(self, name, value)
            return
        given = dict(zip(positional, arguments), **named)
        values = defaults | {name: make() for name, make in factories.items() if name not in given} | given
        if len(given) < len(arguments) + len(named) or values.keys() != names:
            raise TypeError(f"{kind.__name__} takes {', '.join(each.name for each in declared)}, once each")
        for each in declared:
            setattr(self, each.name, values[each.name])
        if finish:
            self.__post_init__()

    return initialize


def _compared(self: Any) -> tuple[Any, ...]:
    return tuple(getattr(self, each.name) for each in fields(self) if each.compare)


def _equal(self: Any, other: Any) -> Any:
    return _compared(self) == _compared(other) if type(other) is type(self) else NotImplemented


def _hash(self: Any) -> int:
    return hash(_compared(self))


@functools.cache
def _template(kind: Any) -> str:
    shown = ", ".join(f"{each.name}={{0.{each.name}!r}}" for each in fields(kind) if each.repr)
    return f"{kind.__qualname__}({shown})"


def _repr(self: Any) -> str:
    return _template(self.__class__).format(self)


@overload
def record(kind: type[T]) -> type[T]: ...
@overload
def record(
    *, frozen: bool = ..., eq: bool = ..., slots: bool = ..., kw_only: bool = ...
) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(kind: Any = None, *, frozen: bool = True, eq: bool = True, **options: bool) -> Any:
    """The options are those of `dataclass`."""
    if kind is None:
        return functools.partial(record, frozen=frozen, eq=eq, **options)
    kind.__doc__ = kind.__doc__ or kind.__name__  # `dataclass` is slow to make one up.
    kind = dataclass(kind, init=False, repr=False, eq=False, **options)
    methods: dict[str, Any] = {"__init__": _initializer(kind), "__repr__": _repr}
    if eq:
        methods |= {"__eq__": _equal, "__hash__": _hash if frozen else None}
    for name in methods.keys() - vars(kind).keys():
        setattr(kind, name, methods[name])
    return kind
