"""Whether a stage's work may be shared out among copies of it, or done twice."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any

from mapmill.model.context import Context
from mapmill.model.stages import method_of, overrides
from mapmill.model.step import is_stage
from mapmill.usercode.effects import Effects, effects_of
from mapmill.usercode.files import is_mapmill_stage

#: These run once for each copy, so their effects and their pairs would show how many copies there were.
_HOOKS = "__new__", "__init__", "setup", "cleanup", "close"


def _identity(key: Any, value: Any) -> Any:
    yield key, value


def _values_are_harmless(value_classes: Collection[type]) -> bool:
    """The engine itself calls methods of values, as when it adds them up or writes them with str()."""
    return not value_classes or not effects_of(_identity, value_classes).state


def is_independent(code: Any, role: str, value_classes: Collection[type] = ()) -> bool:
    """True if its author promises so, or if the effect analysis proves it.

    `value_classes` are the user's classes whose instances earlier stages may send it.
    """
    if code is None:
        return _values_are_harmless(value_classes)
    flag = "independent_records" if role == "mapper" else "independent_keys"
    if is_stage(code) and getattr(code, flag):
        kind = code if isinstance(code, type) else type(code)
        promiser = next(owner for owner in (code, *kind.__mro__) if flag in vars(owner))
        if not isinstance(promiser, type) or not is_mapmill_stage(promiser):
            return True
        # A class such as Sum vouches for its own code, and not for what a subclass adds.
        if is_mapmill_stage(kind):
            return _values_are_harmless(value_classes)
    effects = stage_effects(code, role, value_classes)
    if effects is None or effects.state:
        return False
    return not (is_stage(code) and role == "mapper" and effects.reads_position)


def is_repeatable(code: Any, role: str, value_classes: Collection[type] = ()) -> bool:
    """Whether the effect analysis proves that nobody could tell if the stage ran twice on the same data."""
    # Even with no code of its own, a stage loads and writes values, which may run their classes' methods.
    effects = stage_effects(_identity if code is None else code, role, value_classes)
    return effects is not None and not effects.obstacle


def has_hooks(code: Any) -> bool:
    hooks = _HOOKS if isinstance(code, type) else _HOOKS[2:]  # An instance has been made already.
    return is_stage(code) and (hasattr(code, "__del__") or any(overrides(code, name) for name in hooks))


def stage_effects(code: Any, role: str, value_classes: Collection[type]) -> Effects | None:
    """None for a class with hooks or a batch method, which the analysis does not read."""
    if not is_stage(code):
        return effects_of(code, value_classes)
    method = method_of(role)
    if has_hooks(code) or overrides(code, f"{method}_batch"):
        return None
    return effects_of(getattr(_stand_in(code), method), value_classes)


def has_pure_setup(code: Any, role: str, value_classes: Collection[type]) -> bool:
    """Whether a stage's `__init__`, `setup` and method are proved to change nothing but the stage itself."""
    method = method_of(role)
    unread = "__new__", "__getattribute__", "cleanup", "close", f"{method}_batch"
    if hasattr(code, "__del__") or any(overrides(code, name) for name in unread):
        return False
    stage = _stand_in(code)
    initialize = stage.__init__ if isinstance(code, type) and overrides(code, "__init__") else tuple
    life = functools.partial(_set_up_and_call, initialize, stage.setup, getattr(stage, method))
    return not effects_of(life, value_classes, new_stage=stage).obstacle


def _set_up_and_call(initialize: Any, setup: Any, method: Any, key: Any, value: Any) -> Any:
    return initialize(), setup(), method(key, value)


def _stand_in(code: Any) -> Any:
    """An instance of the stage's class, made without running any of its code."""
    is_class = isinstance(code, type)
    stage = object.__new__(code if is_class else type(code))
    vars(stage).update({} if is_class else vars(code), context=Context())
    return stage
