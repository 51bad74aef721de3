"""Pickle a user's code, so that every use, here or in another process, starts from the same copy."""

from __future__ import annotations

import contextlib
import functools
import io
import linecache
import marshal
import os
import sys
import threading
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from mapmill.model.description import name_of
from mapmill.model.errors import UsageError

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_CACHED_FUNCTION = type(functools.cache(len))
_registry_lock = threading.Lock()


def is_user_file(path: str | None) -> bool:
    """Whether a source file is the user's own, and not part of an installed package."""
    if not path or not path.endswith(".py") or path.startswith((PACKAGE, _STANDARD_LIBRARY)):
        return False
    return "site-packages" not in path and "dist-packages" not in path


def _recache(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, classes: dict[type, dict[str, Any]]) -> None:
        super().__init__(file)
        self._classes = classes

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is _CACHED_FUNCTION:  # It would go by name, which a script's functions do not have.
            return _recache, (obj.__wrapped__, obj.cache_parameters())
        if type(obj) is CodeType:  # cloudpickle would drop its file name, which tracebacks need.
            return marshal.loads, (marshal.dumps(obj),)
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and isinstance(reduced, tuple) and len(reduced) > 2:
            self._classes.setdefault(obj, dict(vars(obj)))
        return reduced


class Shipper:
    def __init__(self) -> None:
        self._classes: dict[type, dict[str, Any]] = {}

    def pack(self, code: Any, role: str) -> bytes:
        """The user's modules go by value, with their globals as they are now; those that cannot, by name."""
        home = sys.modules.get(getattr(code, "__module__", ""))
        own = [home] if home and is_user_file(getattr(home, "__file__", None)) else []
        attempts = [] if home and not own and not self._may_hold_user_code(code) else [_user_modules(), own]
        for modules in attempts:
            with contextlib.suppress(Exception):
                return self._dump(code, modules)
        try:
            return self._dump(code, [])
        except Exception as error:
            raise UsageError(
                f"the {role} {name_of(code)} cannot be copied to a worker: {error}. "
                "Open files, locks and connections in the setup() of a Mapper or Reducer"
            ) from None

    @staticmethod
    def _may_hold_user_code(code: Any) -> bool:
        return not (isinstance(code, type) and code.__module__.startswith("mapmill."))

    def _dump(self, code: Any, modules: list[ModuleType]) -> bytes:
        file = io.BytesIO()
        with _by_value(modules):
            _Pickler(file, self._classes).dump(code)
        return file.getvalue()

    def restore_classes(self) -> None:
        """Loading a class where it was made rebinds its methods to copies of their globals. Undo that."""
        for kind, members in self._classes.items():
            for name in vars(kind).keys() - members.keys():
                delattr(kind, name)
            for name, member in members.items():
                if vars(kind).get(name) is not member:
                    type.__setattr__(kind, name, member)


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
