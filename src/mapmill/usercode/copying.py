"""A pickler whose every load gives an independent copy of the user's code that behaves like the original.

cloudpickle does most of the work, with two corrections. It would let all loads in a process share one copy
of a class. And it would give a module and that module's functions separate globals.
"""

from __future__ import annotations

import dis
import enum
import functools
import importlib
import inspect
import io
import marshal
import operator
import pickle
import sys
import threading
import weakref
from collections import Counter
from dataclasses import field
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from mapmill.columns import reduce_tuples
from mapmill.columns.classes import TOKEN
from mapmill.columns.objects import ATOMS
from mapmill.columns.pickling import Call, Pickler
from mapmill.model.records import record
from mapmill.usercode import random_streams
from mapmill.usercode.library_settings import LibrarySettings, find_library_settings, is_understood
from mapmill.usercode.source import nested_code

_MODULE_BASICS = "__name__", "__package__", "__path__", "__file__"
_IMPORT_NAME, _BUILD_SET = dis.opmap["IMPORT_NAME"], dis.opmap["BUILD_SET"]
_PICKLED_BY_PICKLE = frozenset({*ATOMS, bytearray, dict, frozenset, list, set, tuple, FunctionType})
_tokens = weakref.WeakKeyDictionary[type, str]()
_classes_by_name, _tokens_lock = Counter[str](), threading.Lock()


@record(frozen=False)
class Contents:
    """What the pickler came across in the user's code."""

    #: For each class that was copied, the token that all of its copies bear.
    tokens: dict[type, str] = field(default_factory=dict)
    #: Random generators, by id.
    generators: dict[int, Any] = field(default_factory=dict)
    #: The globals and attributes that the code names.
    names: set[str] = field(default_factory=set)
    #: The modules that it refers to or imports, and that are not copied with it.
    modules: set[str] = field(default_factory=set)
    source_files: set[str] = field(default_factory=set)
    #: Whether it has or may make a set, whose order differs from one interpreter to the next.
    has_sets: bool = False
    #: Whether it calls hash(), which for strings differs from one interpreter to the next.
    calls_hash: bool = False

    @functools.cached_property
    def library_settings(self) -> LibrarySettings:
        """Ask only once all of the job's code is pickled."""
        return find_library_settings(self.libraries, self.source_files)

    @property
    def libraries(self) -> set[str]:
        return {module.partition(".")[0] for module in self.modules}

    @property
    def uses_unknown_library(self) -> bool:
        return not all(map(is_understood, self.libraries))

    @property
    def mentions_random(self) -> bool:
        uses_numpy_random = "numpy" in self.libraries and "random" in self.names
        return uses_numpy_random or any("random" in module.split(".") for module in self.modules)

    def add(self, other: Contents) -> None:
        self.tokens |= other.tokens
        self.generators |= other.generators
        self.names |= other.names
        self.modules |= other.modules
        self.source_files |= other.source_files
        self.calls_hash |= other.calls_hash


class CopyingPickler(Pickler):
    """Pickles the user's code by value, and records in `contents` what that code refers to."""

    def __init__(self, file: io.BytesIO, tokens: dict[type, str]) -> None:
        """`tokens` are the tokens that classes were given while earlier stages were pickled."""
        super().__init__(file)
        self.contents = Contents(dict(tokens))
        self.in_place: list[Any] = []
        self._modules: dict[int, Call] = {}

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is CodeType:  # cloudpickle would drop its file name, which tracebacks need.
            self._note_code(obj)
            return marshal.loads, (marshal.dumps(obj),)
        if type(obj) is ModuleType and obj.__name__ in cloudpickle.list_registry_pickle_by_value():
            members = {name: value for name, value in vars(obj).items() if self._keeps_member(name, value)}
            return operator.getitem, ((self._module(vars(obj)),), 0), members, None, None, _fill_module
        if random_streams.is_generator(obj):
            if place := random_streams.module_of(obj):
                self.contents.modules.add(place[0])
                return getattr, (Call(importlib.import_module, place[0]), place[1])
            self.contents.generators[id(obj)] = obj
        reduced = super().reducer_override(obj)
        if isinstance(obj, ModuleType):
            self.contents.modules.add(obj.__name__)
        elif reduced is NotImplemented and inspect.isroutine(obj) | isinstance(obj, type):
            self.contents.modules.add(getattr(obj, "__module__", None) or "builtins")
        if not reduce_tuples.is_by_value(obj, reduced):
            return reduced
        if isinstance(obj, FunctionType):
            return reduce_tuples.with_globals(reduced, Call(vars, self._module(obj.__globals__)))
        named: Any = obj.__members__ if isinstance(obj, enum.EnumType) else {}
        members = {name: _own_attributes(member) for name, member in named.items()}
        return reduce_tuples.as_new_class(reduced, _finish_class, (self._token(obj), members))

    def namespaces(self) -> list[Call]:
        """What loads as the globals of each module that was copied so far."""
        return [Call(vars, module) for module in self._modules.values()]

    def _module(self, namespace: dict[str, Any]) -> Call:
        basics = {name: namespace[name] for name in _MODULE_BASICS if name in namespace}
        return self._modules.setdefault(id(namespace), Call(_new_module, basics))

    def _token(self, kind: type) -> str:
        return self.contents.tokens.setdefault(kind, _lasting_token(kind))

    def _keeps_member(self, name: str, value: Any) -> bool:
        return name != "__builtins__"

    def _note_code(self, outermost: CodeType) -> None:
        self.contents.source_files.add(outermost.co_filename)
        for code in nested_code(outermost):
            self.contents.names.update(code.co_names)
            self.contents.calls_hash |= code.co_name != "__hash__" and "hash" in code.co_names
            self.contents.has_sets |= _makes_sets(code)
            if _IMPORT_NAME in code.co_code[::2]:
                steps = dis.get_instructions(code)
                self.contents.modules.update(step.argval for step in steps if step.opcode == _IMPORT_NAME)


class InPlacePickler(CopyingPickler):
    """Like CopyingPickler, but leaves objects that cannot be pickled in this process.

    Such an object is added to `in_place`, and the pickle holds only its index there. If `names` is given, a
    module's member that holds such an object is left out altogether, unless the code uses its name.
    """

    def __init__(self, file: io.BytesIO, tokens: dict[type, str], names: set[str] | None = None) -> None:
        super().__init__(file, tokens)
        self._names = names

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) in _PICKLED_BY_PICKLE or isinstance(obj, type) or type(obj) in self.dispatch_table:
            is_file = isinstance(obj, io.TextIOWrapper) and obj not in (sys.stdout, sys.stderr)
            if not is_file:
                return None
        try:
            if Pickler.reducer_override(self, obj) is NotImplemented:
                obj.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
        except Exception:
            self.in_place.append(obj)
            return len(self.in_place) - 1
        return None

    def _keeps_member(self, name: str, value: Any) -> bool:
        if (
            self._names is None
            or name in self._names
            or name == "__builtins__"
            or isinstance(value, ModuleType)
        ):
            return super()._keeps_member(name, value)
        trial = InPlacePickler(io.BytesIO(), {}, None)
        trial.dump(value)
        return not trial.in_place


def _makes_sets(code: CodeType) -> bool:
    """`a.keys() & b.keys()` is a set too. Python compiles some displays of sets to constants."""
    if not {"keys", "items"}.isdisjoint(code.co_names):
        steps = (step for step in dis.get_instructions(code) if step.opname == "BINARY_OP")
        if any(step.argrepr.rstrip("=") in ("&", "|", "^", "-") for step in steps):
            return True
    has_name = not {"set", "frozenset"}.isdisjoint(code.co_names)
    return has_name or _BUILD_SET in code.co_code[::2] or frozenset in map(type, code.co_consts)


def _lasting_token(kind: type) -> str:
    """A class has one token in all of a process's runs, so that one run can read the values of another."""
    with _tokens_lock:
        if kind not in _tokens:
            name = f"{kind.__module__}:{kind.__qualname__}"
            _tokens[kind] = f"{name}#{_classes_by_name[name]}"
            _classes_by_name[name] += 1
        return _tokens[kind]


def _new_module(basics: dict[str, Any]) -> ModuleType:
    module = ModuleType(basics.get("__name__", ""))
    _fill_module(module, basics)
    return module


def _fill_module(module: ModuleType, members: dict[str, Any]) -> None:
    vars(module).update(members)


def _own_attributes(member: enum.Enum) -> dict[str, Any]:
    return {name: value for name, value in vars(member).items() if not name.endswith("_")}


def _finish_class(kind: Any, extra: tuple[str, dict[str, Any]]) -> None:
    """Mark a copied class with its token, and restore the attributes of an enum's members."""
    token, members = extra
    type.__setattr__(kind, TOKEN, token)
    for name, attributes in members.items():
        vars(kind[name]).update(attributes)
