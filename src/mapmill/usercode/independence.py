"""Whether a mapper's records, or a reducer's keys, may be shared out among copies of it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mapmill.model.context import Context
from mapmill.model.stages import overrides
from mapmill.model.step import is_stage
from mapmill.usercode.effects import effects_of

#: These run once for each copy, so their effects and their pairs would show how many copies there were.
_HOOKS = "__new__", "__init__", "setup", "cleanup", "close"


def is_independent(code: Any, role: str, value_classes: Iterable[type] = ()) -> bool:
    """True if its author promises so, or if the effect analysis proves it.

    `value_classes` are the user's classes whose instances earlier stages may send it.
    """
    if code is None:
        return True
    if not is_stage(code):
        return not effects_of(code, value_classes).state
    if code.independent_records if role == "mapper" else code.independent_keys:
        return True
    method, is_class = "map" if role == "mapper" else "reduce", isinstance(code, type)
    hooks = _HOOKS if is_class else _HOOKS[2:]  # An instance has been made already.
    if any(overrides(code, name) for name in (*hooks, f"{method}_batch")):
        return False
    stage = object.__new__(code if is_class else type(code))
    vars(stage).update({} if is_class else vars(code), context=Context())
    effects = effects_of(getattr(stage, method), value_classes)
    return not effects.state and not (role == "mapper" and effects.reads_position)
