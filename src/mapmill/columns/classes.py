"""Which class a stored value comes back as.

Every use of a step has its own copies of the user's classes. A copy bears its original's token, so
a value that a mapper made comes back as an instance of the reducer's copy, or of the caller's class.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

TOKEN = "__mapmill_token__"
_current: ContextVar[Mapping[str, type] | None] = ContextVar("classes", default=None)


def token_of(definition: Any) -> str:
    """The same for all copies of a class. Any other class or function has one of its own."""
    return str(vars(definition).get(TOKEN) or f"{definition.__qualname__}@{id(definition):x}")


def current(token: str) -> type | None:
    return (_current.get() or {}).get(token)


def current_by_name(name: str) -> type | None:
    """By "module:qualname", with which a copy's token starts."""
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
