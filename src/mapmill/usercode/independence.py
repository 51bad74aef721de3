"""Whether a stage's work may be shared out among copies of it, or done twice."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mapmill.model.context import Context
from mapmill.model.stages import overrides
from mapmill.model.step import is_stage
from mapmill.usercode.effects import Effects, effects_of

#: These run once for each copy, so their effects and their pairs would show how many copies there were.
_HOOKS = "__new__", "__init__", "setup", "cleanup", "close"


def is_independent(code: Any, role: str, value_classes: Iterable[type] = ()) -> bool:
    """True if its author promises so, or if the effect analysis proves it.

    `value_classes` are the user's classes whose instances earlier stages may send it.
    """
    if code is None:
        return True
    if is_stage(code) and (code.independent_records if role == "mapper" else code.independent_keys):
        return True
    effects = _effects(code, role, value_classes)
    if effects is None or effects.state:
        return False
    return not (is_stage(code) and role == "mapper" and effects.reads_position)


def is_repeatable(code: Any, role: str, value_classes: Iterable[type] = ()) -> bool:
    """Whether the effect analysis proves that nobody could tell if the stage ran twice on the same data."""
    # Even with no code of its own, a stage loads and writes values, which may run their classes' methods.
    effects = _effects(_identity if code is None else code, role, value_classes)
    return effects is not None and not effects.obstacle


def _identity(key: Any, value: Any) -> Any:
    yield key, value


def _effects(code: Any, role: str, value_classes: Iterable[type]) -> Effects | None:
    """None for a class with hooks or a batch method, which the analysis does not read."""
    if not is_stage(code):
        return effects_of(code, value_classes)
    method, is_class = "map" if role == "mapper" else "reduce", isinstance(code, type)
    hooks = _HOOKS if is_class else _HOOKS[2:]  # An instance has been made already.
    if any(overrides(code, name) for name in (*hooks, f"{method}_batch")):
        return None
    stage = object.__new__(code if is_class else type(code))
    vars(stage).update({} if is_class else vars(code), context=Context())
    return effects_of(getattr(stage, method), value_classes)
