"""The Python definitions of the operations that the standard library has no function for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

#: The most items that a loop holds at once, over all its rows.
MOST_ITEMS = 1 << 19
#: Assignments that build up `a` over a loop, with the name of the operation that does it on lists.
FOLDS = {
    "a += b": "fold_add",
    "a = a + b": "fold_add",
    "a.append(b)": "fold_append",
    "a.add(b)": "fold_set",
    "a = max(a, b)": "fold_max",
    "a = max(b, a)": "fold_max",
    "a = min(a, b)": "fold_min",
    "a = min(b, a)": "fold_min",
    "if b > a: a = b": "fold_max",
    "if a < b: a = b": "fold_max",
    "if b < a: a = b": "fold_min",
    "if a > b: a = b": "fold_min",
    "if a is None or b > a: a = b": "fold_max_or_none",
    "if a is None or b < a: a = b": "fold_min_or_none",
}


class UnsettledError(Exception):
    """The whole batch is for the interpreter."""


class TooLargeError(UnsettledError):
    """The batch would grow beyond what a task may hold. Fewer rows might not."""


def unchanging(value: Any) -> Any:
    """The value, unless it could change: that has no hash, so its row is deferred.

    Shipped code that named `hash` itself would be kept off threads.
    """
    hash(value)
    return value


def fold(statement: str) -> Callable[[Any, list[Any]], Any]:
    """The loop around one of FOLDS. Rows share their start value, so each works on a copy."""
    start = "a = a.copy()" if statement.startswith("a.") else "unchanging(a)"
    scope: dict[str, Any] = {"unchanging": unchanging}
    exec(f"def fold(a, items):\n {start}\n for b in items:\n  {statement}\n return a", scope)
    function: Callable[[Any, list[Any]], Any] = scope["fold"]
    return function


def items(values: Iterable[Any]) -> list[Any]:
    listed = list(islice(values, MOST_ITEMS + 1))
    if len(listed) > MOST_ITEMS:
        raise UnsettledError("a loop has too many items to hold")
    return listed


def reusable(value: Any) -> Any:
    return items(value) if isinstance(value, Iterator) else value


def listing(function: Callable[..., Iterable[Any]]) -> Callable[..., list[Any]]:
    return lambda *arguments: items(function(*arguments))


def unpack(values: Iterable[Any], count: int, has_star: bool) -> list[Any]:
    listed = items(values)
    if len(listed) < count or (len(listed) > count and not has_star):
        raise ValueError("wrong number of values to unpack")
    return listed


def returned(result: Any) -> list[Any]:
    """The pairs of a function that does not yield. Anything unusual is for the engine to judge."""
    if result is not None and type(result) is not list:
        raise TypeError("not a list of pairs")
    return result or []


def method(name: str) -> Callable[..., Any]:
    return lambda owner, *arguments: getattr(owner, name)(*arguments)


def in_place(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`a += b` for an `a` that cannot change."""
    return lambda left, right: function(unchanging(left), right)


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """A user's function, given only arguments that it cannot change."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        unchanging((*arguments, *keywords.values()))
        return function(*arguments, **keywords)

    return call


def make_tuple(*fields: Any) -> tuple[Any, ...]:
    return fields


def make_record(kind: type, *fields: Any) -> Any:
    return kind(*fields)


def cut(value: Any, start: Any, stop: Any) -> Any:
    return value[start:stop]
