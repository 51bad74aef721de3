"""What a function reads from outside itself: globals, closure variables, defaults and attributes of `self`.

Each task has its own copy of the user's code, and `setup` may give each other values. So a capture is named
by its path from the function, and machine code is reused only for a copy whose captures look the same.
"""

from __future__ import annotations

import datetime
import decimal
import enum
import functools
import inspect
import re
import sys
from ipaddress import IPv4Network
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from mapmill.columns import classes
from mapmill.model.records import record
from mapmill.usercode.source import value_of

#: Steps such as ("attribute", "limit"). A path that is None leads to something of mapmill's or Python's own.
Path = tuple[tuple[str, Any], ...] | None
MOMENTS = datetime.date, datetime.datetime, datetime.time, datetime.timedelta
CONSTANT_TYPES = type(None), bool, int, float, str, bytes, decimal.Decimal, *MOMENTS
DECIMAL_CONTEXT: Path = (("decimal context", None),)
NUMPY_SETTINGS: Path = (("NumPy settings", None),)


@record(frozen=False, eq=False)
class Captured:
    """An object that stays outside compiled code, such as a function, a module or `self`."""

    value: Any
    path: Path
    description: str

    def step(self, kind: str, argument: Any = None) -> Path:
        return None if self.path is None else (*self.path, (kind, argument))


def captured_class(python: type) -> Captured:
    return Captured(python, path_to_class(python), python.__name__)


def follow(root: Any, path: Path) -> Any:
    """It runs none of the user's code. Raises LookupError or AttributeError if the path is gone."""
    for kind, argument in path or ():
        root = take_step(root, kind, argument)
    return root


def take_step(value: Any, kind: str, argument: Any) -> Any:
    match kind:
        case "name":
            return value_of(value, argument)
        case "default":
            return inspect.signature(value, follow_wrapped=False).parameters[argument].default
        case "member":  # As the class or the instance holds it, before any descriptor has acted.
            return inspect.getattr_static(value, argument)
        case "attribute":
            return getattr(value, argument)
        case "table":  # A table that the function makes from constants.
            return dict(argument)
        case "contents":
            return repr(value) if is_translation(value) else None
        case "decimal context":
            return decimal_settings(decimal.getcontext())
        case "NumPy settings":
            return numpy_settings()
        case "keys":  # Of a dict. A calendar's names are listed in the same way.
            return tuple(value)
        case "members":  # Of an enum, with the constants that each holds.
            return repr([[item for item in vars(each).items() if is_constant(item)] for each in value])
        case "identity":  # Whether two paths lead to one object.
            return follow(value, argument[0]) is follow(value, argument[1])
        case "item":
            return value[argument]
    return classes.current(classes.token_of(argument)) or argument


def decimal_settings(context: decimal.Context) -> tuple[Any, ...]:
    traps = sorted(signal.__name__ for signal, is_trapped in context.traps.items() if is_trapped)
    return context.prec, context.rounding, context.Emin, context.Emax, context.capitals, context.clamp, *traps


def numpy_settings() -> tuple[Any, ...]:
    """Those that could change a finite result, or its text."""
    return np.geterr()["under"], np.get_printoptions()["legacy"], np.getbufsize()


def path_to_class(kind: type) -> tuple[tuple[str, Any], ...]:
    return (("class", kind),)


def is_constant(value: Any) -> bool:
    if type(value) is tuple:
        return len(value) <= 16 and all(map(is_constant, value))
    return type(value) in CONSTANT_TYPES


def is_translation(value: Any) -> bool:
    """Whether it is a table for `str.translate`, and short enough to be compared for each task."""
    return (
        type(value) is dict
        and len(value) <= 1000
        and all(type(key) is int and type(new) in (int, str, type(None)) for key, new in value.items())
    )


def is_zone_info(kind: object) -> bool:
    """It does not import `zoneinfo`, since that would slow every job's start."""
    return kind is getattr(sys.modules.get("zoneinfo"), "ZoneInfo", NotImplemented)


def holds_code(value: Any) -> bool:
    """Whether it is a pattern, a function or a network, or a tuple with one in it."""
    return (
        any(map(holds_code, value))
        if type(value) is tuple
        else isinstance(value, re.Pattern | FunctionType | IPv4Network)
    )


def signature_of(value: Any) -> object:
    """Equal for captures that give the same code. What is read from an object has a path of its own."""
    if is_constant(value) or type(value) in (datetime.timezone, range) or is_zone_info(type(value)):
        return repr(value)
    if type(value) in (tuple, list):
        return type(value), len(value)
    if isinstance(value, FunctionType):
        return value.__code__
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, type):
        return classes.token_of(value)
    if isinstance(value, re.Pattern | re.RegexFlag | np.ufunc):
        return value
    if type(value) is functools.partial:
        return functools.partial, len(value.args), tuple(value.keywords)
    if isinstance(value, enum.Enum):
        return classes.token_of(type(value)), vars(value).get("_name_")
    if inspect.isroutine(value) and not isinstance(value, MethodType):
        return type(value), getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    return classes.token_of(type(value)), repr(value) if type(value).__module__ == "operator" else None
