"""What the effect analysis knows of a value: how much of it may outlive the call.

An object is *shared* if it can change and other calls can reach it too: through a global, a closure, a
default argument, a class or `self`. A call's arguments, and all that it builds, are its own.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import field
from types import FunctionType
from typing import Any, NamedTuple

from mapmill.model.records import record
from mapmill.usercode.source import Definition

#: The height of a shared object that is nested without a known limit, or that holds itself.
UNBOUNDED = 6


class Sharing(NamedTuple):
    """Two heights. A shared set of strings has height 1, a shared dict of lists has 2, and 0 is unshared."""

    #: The height of the tallest shared object that the value may be.
    is_shared: int = 0
    #: The height of the tallest shared object that it may hold inside containers of its own, or may return.
    holds_shared: int = 0

    def item(self) -> Sharing:
        """An item or attribute of the value."""
        below = self.is_shared if self.is_shared == UNBOUNDED else self.is_shared - 1
        return Sharing(max(below, self.holds_shared), self.holds_shared)

    def wrapped(self) -> Sharing:
        """A new container that holds the value."""
        return Sharing(0, max(self))

    def anything(self) -> Sharing:
        """The value, any part of it, or a new container of those."""
        return Sharing(max(self), max(self))


OWN, ANYTHING = Sharing(), Sharing(UNBOUNDED, UNBOUNDED)


def either(options: Iterable[Sharing]) -> Sharing:
    return Sharing(*map(max, zip(OWN, *options)))


class Known:
    """A value that is one particular object, such as a module, a function or `self`."""

    def __init__(self, value: Any, name: str = "") -> None:
        """`name` is how the code refers to it, for messages."""
        self.value = value
        self.name = name or (value.__name__ if isinstance(value, type | FunctionType) else "")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


class Method(NamedTuple):
    """A callable that will get `owner` as its first argument."""

    function: Known
    owner: Value


class Closure(NamedTuple):
    """A function that is defined inside the code being read."""

    definition: Definition
    frame: Frame


class Super(NamedTuple):
    """`super()` in a method of the class `after`."""

    after: type
    owner: Value


Value = Sharing | Known | Method | Closure


class Arguments(NamedTuple):
    positional: tuple[Value, ...] = ()
    named: tuple[tuple[str, Value], ...] = ()
    #: Stands for any number of further arguments, by position or by name.
    rest: Sharing | None = None

    def after(self, *first: Value) -> Arguments:
        return self._replace(positional=(*first, *self.positional))

    def values(self) -> list[Value]:
        return [*self.positional, *(value for _, value in self.named), self.rest or OWN]


@record(frozen=False, eq=False)
class Frame:
    """One scope's variables. Each has the union of all that is ever assigned to it, in any order."""

    #: The function whose globals and closure hold the names that no frame has.
    function: Any
    names: frozenset[str]
    parent: Frame | None = None
    #: The names that it declares `global`, which therefore belong to no enclosing frame.
    global_names: frozenset[str] = frozenset()
    is_generator: bool = False
    variables: dict[str, Value] = field(default_factory=dict)
    result: Sharing = OWN
    #: The frames of the comprehensions in it.
    inner: dict[ast.AST, Frame] = field(default_factory=dict)

    def owner_of(self, name: str) -> Frame | None:
        if name in self.global_names:
            return None
        return self if name in self.names else self.parent and self.parent.owner_of(name)
