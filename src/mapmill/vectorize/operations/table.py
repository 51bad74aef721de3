"""The table of column operations, and the choice among them by the kinds of their arguments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mapmill.columns import Column, Numbers, Text
from mapmill.kernels.kernel import Function
from mapmill.vectorize.values import Same, typed

Mask = NDArray[np.bool_]
#: A class of column, or a tuple of the types that a value may have if it is the same in every row.
Kind = type[Column] | tuple[type, ...]
BOUND = (int, type(None))


class Partly(NamedTuple):
    """A result that Python has to finish. Unsettled rows hold anything."""

    values: Column
    unsettled: Mask


Result = Column | Partly | None
OPERATIONS: dict[str, list[tuple[Sequence[Kind], Callable[..., Result]]]] = defaultdict(list)


def operation(names: str, *kinds: Kind) -> Callable[[Function], Function]:
    """Register a function for each of the names. It may decline by returning None.

    With no kinds, it takes any columns.
    """

    def register(function: Function) -> Function:
        for name in names.split():
            OPERATIONS[name].append((kinds, function))
        return function

    return register


def on_columns(name: str | None, arguments: Sequence[Column]) -> Result:
    """The result, or None if it is for Python to work out."""
    if name not in OPERATIONS or all(isinstance(argument, Same) for argument in arguments):
        return None
    converted: dict[int, Column] = {}

    def as_kind(at: int, kind: Kind) -> Any:
        argument = arguments[at]
        if isinstance(kind, tuple):
            if not isinstance(argument, Same) or type(argument.value) not in kind:
                raise _MismatchError
            return argument.value
        if kind in (Text, Numbers):
            argument = converted[at] = converted[at] if at in converted else typed(argument)
        if not isinstance(argument, kind):
            raise _MismatchError
        return argument

    for kinds, function in OPERATIONS[name]:
        if kinds and len(kinds) != len(arguments):
            continue
        try:
            operands = [as_kind(at, kind) for at, kind in enumerate(kinds)] or arguments
        except _MismatchError:
            continue
        if (result := function(*operands)) is not None:
            return result
    return None


class _MismatchError(Exception):
    pass
