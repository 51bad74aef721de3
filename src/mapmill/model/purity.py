"""Decide, from its bytecode, whether one call of a function can affect another.

The answer errs towards yes: anything not known to be constant counts as state.
"""

from __future__ import annotations

import builtins
import dis
import enum
import functools
import sys
from collections import ChainMap
from collections.abc import Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

# fmt: off
STATELESS_MODULES = frozenset({
    "_bisect", "_collections", "_csv", "_functools", "_hashlib", "_heapq", "_operator", "_struct", "base64",
    "bisect", "builtins", "calendar", "cmath", "collections", "copy", "csv", "dataclasses", "datetime",
    "decimal", "fractions", "functools", "hashlib", "heapq", "html", "ipaddress", "itertools", "json", "math",
    "operator", "re", "statistics", "string", "struct", "textwrap", "typing", "unicodedata", "urllib", "zlib",
})
_STATEFUL_BUILTINS = frozenset({
    "__import__", "breakpoint", "delattr", "eval", "exec", "globals", "hash", "input", "open",
    "setattr", "vars",
})
_IMMUTABLE_TYPES = frozenset({
    "NoneType", "bool", "bytes", "complex", "float", "int", "range", "slice", "str", "method_descriptor",
    "Decimal", "Fraction", "Pattern", "Struct", "attrgetter", "date", "datetime", "itemgetter", "timedelta",
})
# fmt: on
_ONLINE = "urllib.request", "urllib.robotparser"
_WRITES = ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR")


def is_stateless(function: Any) -> bool:
    return is_constant(function, {})


def is_constant(value: Any, seen: dict[int, FunctionType]) -> bool:
    """Whether using a value can neither change it nor reach anything that changes.

    `seen` gathers the user's functions that it reaches.
    """
    kind = type(value)
    if kind.__name__ in _IMMUTABLE_TYPES and _is_library(kind.__module__):
        return True
    if isinstance(value, enum.Enum):
        return _methods_are_constant(kind, seen)
    if isinstance(value, tuple | frozenset):
        return is_constant(kind, seen) and all(is_constant(item, seen) for item in value)
    if isinstance(value, ModuleType):
        return _is_library(value.__name__)
    if kind is functools.partial:
        return is_constant((value.func, value.args, *value.keywords.values()), seen)
    if isinstance(value, BuiltinFunctionType):  # Also a bound method, such as seen.add.
        owner = value.__self__
        return value.__name__ not in _STATEFUL_BUILTINS and (owner is None or is_constant(owner, seen))
    if isinstance(value, type):
        is_named_tuple = value.__bases__ == (tuple,) and "_make" in vars(value)
        return _is_library(value.__module__) or (is_named_tuple and _methods_are_constant(value, seen))
    if kind is not FunctionType:
        return False
    if id(value) in seen or not is_users_function(value):
        return True
    seen[id(value)] = value
    defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values(), *vars(value).values())
    return is_constant(defaults, seen) and all(_keeps_no_state(value, c, seen) for c in codes(value.__code__))


def _methods_are_constant(kind: type, seen: dict[int, FunctionType]) -> bool:
    """For a named tuple or an enum. Those that Python gave it are left out."""
    for member in vars(kind).values():
        method: Any = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        is_users = type(method) is FunctionType and method.__module__ not in ("enum", "collections")
        if is_users and method.__name__ != "__new__" and not is_constant(method, seen):
            return False
    return True


def codes(code: CodeType) -> Iterator[CodeType]:
    """A code object and those nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes(constant)


def closure_of(function: FunctionType) -> dict[str, Any]:
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            cells[name] = cell.cell_contents
        except ValueError:  # Not assigned yet.
            cells[name] = None
    return cells


def value_of(function: FunctionType, name: str) -> Any:
    """What a name that is not local means in a function. Raises KeyError."""
    return ChainMap(closure_of(function), function.__globals__, vars(builtins))[name]


def is_users_function(value: Any) -> bool:
    return type(value) is FunctionType and not _is_library(value.__globals__.get("__name__", ""))


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in STATELESS_MODULES and module not in _ONLINE


def _keeps_no_state(function: FunctionType, code: CodeType, seen: dict[int, FunctionType]) -> bool:
    closure = closure_of(function)
    instructions = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
    for at, instruction in enumerate(instructions):
        operation, name = instruction.opname, instruction.argval
        if operation in _WRITES or (operation in ("STORE_DEREF", "DELETE_DEREF") and name in closure):
            return False
        if operation == "IMPORT_NAME" and not _is_library(name):
            return False
        if operation in ("LOAD_GLOBAL", "LOAD_NAME"):
            value = function.__globals__.get(name, getattr(builtins, name, None))
        elif operation == "LOAD_DEREF" and name in closure:
            value = closure[name]
        else:
            continue
        after = instructions[at + 1 : at + 3]
        if isinstance(value, ModuleType) and isinstance(
            inner := vars(value).get(str(after[0].argval)), ModuleType
        ):
            value = inner  # urllib.request, say.
        prints_to_stderr = value is sys and after[0].argval == "stderr"
        if not (prints_to_stderr or _only_looked_up(value, after, seen) or is_constant(value, seen)):
            return False
    return True


def _only_looked_up(table: Any, after: list[dis.Instruction], seen: dict[int, FunctionType]) -> bool:
    """Whether this use of a table of constants is `x in table`, `table[x]` or `table.get`."""
    if type(table) not in (dict, set, list):
        return False
    first, second = after[0], after[-1]
    simple_index = first.opname in ("LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_CONST", "LOAD_DEREF")
    looks_up = (
        first.opname == "CONTAINS_OP"
        or (first.opname in ("LOAD_METHOD", "LOAD_ATTR") and first.argval == "get")
        or (simple_index and (second.opname == "BINARY_SUBSCR" or second.argrepr == "[]"))
    )
    return looks_up and is_constant(tuple(table.values() if type(table) is dict else table), seen)
