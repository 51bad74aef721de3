"""Named tuples and dataclasses that only hold their fields, so that a column for each can stand for them."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from types import FunctionType, GetSetDescriptorType
from typing import Any

from mapmill.columns.instances import is_just_its_dict, is_named_tuple
from mapmill.vectorize.outside import holds_state, is_pure


@functools.lru_cache(maxsize=64)
def field_names(kind: type) -> tuple[str, ...]:
    """In the order of its constructor's parameters. Empty if it is anything else."""
    if is_named_tuple(kind):
        names = tuple(vars(kind)["_fields"]) if is_pure(kind) else ()
    elif _is_plain_dataclass(kind):
        names = tuple(field.name for field in dataclasses.fields(kind))
    else:
        return ()
    parameters = inspect.signature(kind).parameters.values()
    is_regular = tuple(part.name for part in parameters if part.kind is part.POSITIONAL_OR_KEYWORD) == names
    return names if is_regular and len(parameters) == len(names) else ()


def _is_plain_dataclass(kind: type) -> bool:
    own = vars(kind)
    is_one = dataclasses.is_dataclass(kind) and kind.__bases__ == (object,) and is_just_its_dict(kind)
    return (
        is_one and "__eq__" in own and not holds_state(kind) and all(map(_runs_no_users_code, own.values()))
    )


def _runs_no_users_code(member: Any) -> bool:
    if type(member) is not FunctionType:
        return isinstance(member, GetSetDescriptorType) or not (
            hasattr(member, "__get__") or callable(member)
        )
    is_generated = inspect.unwrap(member).__code__.co_qualname.startswith("__create_fn__")
    return is_generated or member.__module__ == "dataclasses"
