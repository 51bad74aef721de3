"""Where the library's operations are found by the object or the name that the user's code has.

An operation takes the emitter and then values, with Python's own parameter names. A method's first value is
its owner. Arguments that do not fit make the record fall back.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from mapmill.compiler.types import Value

Operation = Callable[..., Value | None]
Registered = TypeVar("Registered", bound=Operation)

#: By "module.name", so that no module is imported only to be listed. Text names a function of the prelude.
FUNCTIONS: dict[str, Operation | str] = {}
METHODS: dict[tuple[type, str], Operation | str] = {}
ATTRIBUTES: dict[tuple[type, str], Operation] = {}


class Invocable:
    """Something static that knows how to call itself."""

    def call(self, out: Any, /, *arguments: Value, **named: Value) -> Value:
        raise NotImplementedError


def _register(table: dict[Any, Any], keys: list[Any]) -> Callable[[Registered], Registered]:
    def register(operation: Registered) -> Registered:
        table.update(dict.fromkeys(keys, operation))
        return operation

    return register


def function(*names: str) -> Callable[[Registered], Registered]:
    return _register(FUNCTIONS, [name if "." in name else f"builtins.{name}" for name in names])


def method(owners: type | tuple[type, ...], *names: str) -> Callable[[Registered], Registered]:
    kinds = owners if isinstance(owners, tuple) else (owners,)
    return _register(METHODS, [(kind, name) for kind in kinds for name in names])


def attribute(owners: tuple[type, ...], name: str) -> Callable[[Registered], Registered]:
    return _register(ATTRIBUTES, [(kind, name) for kind in owners])
