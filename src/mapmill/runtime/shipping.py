"""Pickle a user's code, so that every use, here or in another process, starts from the same copy."""

from __future__ import annotations

import contextlib
import io
import linecache
import os
import pickle
import sys
import threading
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from mapmill.model.description import name_of
from mapmill.model.errors import UsageError
from mapmill.model.steps import Stage
from mapmill.runtime.copying import CopyingPickler
from mapmill.runtime.interpreter_settings import InterpreterSettings

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_registry_lock = threading.Lock()


def is_user_file(path: str | None) -> bool:
    """Whether a source file is the user's own, and not part of an installed package."""
    if not path or not path.endswith(".py") or path.startswith((PACKAGE, _STANDARD_LIBRARY)):
        return False
    return "site-packages" not in path and "dist-packages" not in path


class Parcel(NamedTuple):
    """One copy of a function, class or instance."""

    code: Any
    #: Its own copies of the classes whose instances may reach it, by token.
    classes: dict[str, type]
    settings: InterpreterSettings


def unpack(packed: bytes) -> Parcel:
    parcel: Parcel = pickle.loads(packed)
    parcel.settings.apply()
    return parcel


class Shipper:
    """Packs a job's code. Pack it in the order in which pairs flow."""

    def __init__(self) -> None:
        self._tokens: dict[type, str] = {}
        self.calls_hash = False
        #: Whether the code that was packed last refers to regular expressions.
        self.last_uses_re = False

    @property
    def classes(self) -> dict[str, type]:
        """The originals of the classes copied so far that can be keys or values."""
        return _value_classes(self._tokens)

    def pack(self, code: Any, role: str) -> bytes:
        """The user's modules go by value, with their globals as they are now; those that cannot, by name."""
        home = sys.modules.get(getattr(code, "__module__", ""))
        own = [home] if home and is_user_file(getattr(home, "__file__", None)) else []
        for modules in _user_modules(), own:
            with contextlib.suppress(Exception):
                return self._dump(code, modules)
        try:
            return self._dump(code, [])
        except Exception as error:
            raise UsageError(
                f"the {role} {name_of(code)} cannot be copied to a worker: {error}. "
                "Open files, locks and connections in the setup() of a Mapper or Reducer"
            ) from None

    def _dump(self, code: Any, modules: list[ModuleType]) -> bytes:
        file, tokens = io.BytesIO(), dict(self._tokens)
        pickler = CopyingPickler(file, tokens)
        with _by_value(modules):
            pickler.dump(Parcel(code, _ClassesMet(tokens), InterpreterSettings.capture()))
        self._tokens, self.calls_hash = tokens, self.calls_hash or pickler.calls_hash
        self.last_uses_re = pickler.uses_re
        return file.getvalue()


class _ClassesMet(dict[str, type]):
    """Is pickled after the code, and so as all the classes that were met in that or before it."""

    def __init__(self, tokens: dict[type, str]) -> None:
        self._tokens = tokens

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (_value_classes(self._tokens),)


def _value_classes(tokens: dict[type, str]) -> dict[str, type]:
    return {token: kind for kind, token in tokens.items() if not issubclass(kind, Stage)}


def _user_modules() -> list[ModuleType]:
    modules = [(name, module) for name, module in list(sys.modules.items()) if type(module) is ModuleType]
    return [m for name, m in modules if m.__name__ == name and is_user_file(vars(m).get("__file__"))]


@contextlib.contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    with _registry_lock:
        already = cloudpickle.list_registry_pickle_by_value()
        added = [module for module in modules if module.__name__ not in already]
        try:
            for module in added:
                cloudpickle.register_pickle_by_value(module)
            yield
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)


def interactive_sources() -> dict[str, Any]:
    """The source of notebook cells, which is in no file, so that workers' tracebacks can show it."""
    return {name: entry for name, entry in linecache.cache.copy().items() if entry[1:2] == (None,)}
