"""A pickler whose every load gives an independent copy of the user's code that behaves like the original.

cloudpickle does the work. It is corrected where it would share a class between loads, or part a module
from its functions' globals.
"""

from __future__ import annotations

import enum
import functools
import io
import marshal
import operator
import re
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from mapmill.columns.classes import TOKEN
from mapmill.columns.pickling import Call, Pickler

_MODULE_BASICS = "__name__", "__package__", "__path__", "__file__"


class CopyingPickler(Pickler):
    def __init__(self, file: io.BytesIO, tokens: dict[type, str]) -> None:
        """`tokens` gains each class that is copied."""
        super().__init__(file)
        self._tokens = tokens
        self._modules: dict[int, Call] = {}
        #: Whether the code calls hash(), which for strings differs from one interpreter to the next.
        self.calls_hash = False
        self.uses_re = False

    def reducer_override(self, obj: Any) -> Any:
        self.uses_re |= _is_of_re(obj)
        if type(obj) is CodeType:  # cloudpickle would drop its file name, which tracebacks need.
            self.calls_hash |= _calls_hash(obj)
            return marshal.loads, (marshal.dumps(obj),)
        if type(obj) is ModuleType and obj.__name__ in cloudpickle.list_registry_pickle_by_value():
            members = {name: value for name, value in vars(obj).items() if name != "__builtins__"}
            return operator.getitem, ((self._module(vars(obj)),), 0), members, None, None, _fill_module
        reduced = super().reducer_override(obj)
        if not isinstance(reduced, tuple) or len(reduced) < 6 or reduced[0] is functools.singledispatch:
            return reduced
        make, arguments, state, *_, set_state = reduced
        if isinstance(obj, FunctionType):
            return (
                make,
                (arguments[0], Call(vars, self._module(obj.__globals__)), *arguments[2:]),
                *reduced[2:],
            )
        # With no tracking id, which comes last but one, a load makes a new class.
        named: Any = obj.__members__ if isinstance(obj, enum.EnumType) else {}
        members = {name: _own_attributes(member) for name, member in named.items()}
        finish = functools.partial(_finish_class, set_state, self._token(obj))
        return make, (*arguments[:-2], None, arguments[-1]), (state, members), None, None, finish

    def _module(self, namespace: dict[str, Any]) -> Call:
        basics = {name: namespace[name] for name in _MODULE_BASICS if name in namespace}
        return self._modules.setdefault(id(namespace), Call(_new_module, basics))

    def _token(self, kind: type) -> str:
        return self._tokens.setdefault(kind, f"{kind.__module__}:{kind.__qualname__}#{len(self._tokens)}")


def _calls_hash(code: CodeType) -> bool:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code.co_name != "__hash__" and ("hash" in code.co_names or any(map(_calls_hash, nested)))


def _is_of_re(obj: Any) -> bool:
    if type(obj) is CodeType:  # It may import the module itself.
        return "re" in obj.co_names or any(map(_is_of_re, obj.co_consts))
    return obj is re or type(obj) is re.Pattern or (type(obj) is FunctionType and obj.__module__ == "re")


def _new_module(basics: dict[str, Any]) -> ModuleType:
    module = ModuleType(basics.get("__name__", ""))
    _fill_module(module, basics)
    return module


def _fill_module(module: ModuleType, members: dict[str, Any]) -> None:
    vars(module).update(members)


def _own_attributes(member: enum.Enum) -> dict[str, Any]:
    return {name: value for name, value in vars(member).items() if not name.endswith("_")}


def _finish_class(set_state: Callable[..., Any], token: str, kind: Any, state: tuple[Any, Any]) -> None:
    set_state(kind, state[0])
    type.__setattr__(kind, TOKEN, token)
    for name, attributes in state[1].items():
        vars(kind[name]).update(attributes)
