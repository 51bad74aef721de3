"""Which source files and modules are the user's own."""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.util
import itertools
import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
NEVER_THE_USERS = PACKAGE, _STANDARD_LIBRARY
_DEPENDENCIES = (
    "charset_normalizer", "click", "cloudpickle", "fsspec", "llvmlite", "msgspec", "numpy", "psutil", "rich",
    "wcmatch",
)  # fmt: skip
#: The folders of installed packages that define a job, or the files of such modules.
_adopted: set[str] = set()


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def adopt_packages_of(steps: Iterable[Any], caller: str) -> None:
    """Count the packages of a job's steps, and that of the module which builds it, as the user's own.

    A job must not behave differently once it is installed with pip. So its modules are copied as any others.
    """
    modules = {caller}
    for step in steps:
        while isinstance(step, functools.partial):
            step = step.func
        if "<locals>" not in getattr(step, "__qualname__", ""):  # That may be a library's wrapper.
            modules.add(getattr(step, "__module__", None) or "")
    for module in modules:
        # A namespace package has no file, and is shared with other projects.
        for package in itertools.accumulate(module.split("."), "{}.{}".format):
            if path := getattr(sys.modules.get(package), "__file__", None):
                _adopted.add(path.removesuffix("__init__.py"))
                break


def is_user_file(path: str | None) -> bool:
    """Whether a source file is the user's own, and not part of a library."""
    if not path or not path.endswith(".py") or path.startswith(NEVER_THE_USERS):
        return False
    return not is_installed(path) or path.startswith(tuple(_adopted))


def is_mapmill_stage(stage: Any) -> bool:
    """Whether a stage's class is defined in mapmill itself. A user's subclass of such a class is not."""
    kind = stage if isinstance(stage, type) else type(stage)
    return (getattr(sys.modules.get(kind.__module__), "__file__", None) or "").startswith(PACKAGE)


def is_built_in(stage: Any) -> bool:
    """Whether a stage belongs to a built-in job. See `Stage.built_in`."""
    return is_mapmill_stage(stage) and getattr(stage, "built_in", False)


def user_modules() -> list[ModuleType]:
    modules = [(name, module) for name, module in list(sys.modules.items()) if type(module) is ModuleType]
    return [m for name, m in modules if m.__name__ == name and is_user_file(vars(m).get("__file__"))]


def interactive_sources() -> dict[str, Any]:
    """The linecache entries of notebook cells, whose source is in no file."""
    entries = linecache.cache.copy().items()
    return {name: entry for name, entry in entries if entry[1:2] == (None,) and not os.path.exists(name)}


@contextlib.contextmanager
def standard_library_first() -> Iterator[None]:
    """Keep a user's queue.py or select.py from standing in for a module that is imported during a run.

    Large jobs import more than small ones, and workers import everything afresh.
    """
    reserved = {f"{name}.py" for name in (*sys.stdlib_module_names, *_DEPENDENCIES)}
    ahead = itertools.takewhile(lambda folder: folder + os.sep != _STANDARD_LIBRARY, sys.path)
    shadowing = [folder for folder in ahead if not reserved.isdisjoint(_names_in(folder))]
    places = [(sys.path.index(folder), folder) for folder in shadowing]
    if shadowing:
        sys.path.sort(key=shadowing.__contains__)
    try:
        yield
    finally:
        for place, folder in places:
            if folder in sys.path:
                sys.path.remove(folder)
                sys.path.insert(place, folder)


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder or ".")
    except OSError:
        return []


def import_file(name: str, path: str) -> ModuleType:
    """Import a file under any name, and leave no __pycache__ beside it."""
    spec = importlib.util.spec_from_file_location(
        name, path, loader=importlib.machinery.SourceFileLoader(name, path)
    )
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
