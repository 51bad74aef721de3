"""Decide which class a stored value comes back as.

Every use of a step gets its own copies of the user's classes, and all copies of a class carry the same
token. A stored value names its class by that token. So a value that a mapper made comes back as an instance
of the reducer's copy of the class, or of the original class in the calling program.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

TOKEN = "__mapmill_token__"
_current: ContextVar[Mapping[str, type] | None] = ContextVar("classes", default=None)


def token_of(definition: Any) -> str:
    """The token that all copies of a class share. A class that is no copy has a unique one."""
    return str(vars(definition).get(TOKEN) or f"{definition.__qualname__}@{id(definition):x}")


def current(token: str) -> type | None:
    """The running step's copy of the class with this token, if it has one."""
    return (_current.get() or {}).get(token)


def in_use() -> list[type]:
    """The running step's copies of all the classes whose instances may reach it."""
    return list((_current.get() or {}).values())


def current_by_name(name: str) -> type | None:
    """Like `current`, but by "module:qualname", which is how the token of a copied class starts."""
    return next(
        (kind for token, kind in (_current.get() or {}).items() if token.startswith(f"{name}#")), None
    )


@contextlib.contextmanager
def using(classes: Mapping[str, type]) -> Iterator[None]:
    before = _current.set(classes)
    try:
        yield
    finally:
        _current.reset(before)
