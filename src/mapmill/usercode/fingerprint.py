"""A digest of everything that a job's result depends on. --resume reuses work only if it is unchanged.

The digest must be equal in every process that runs the same job. A hash of the job's pickle would not be,
because a pickle holds random class ids, and sets in an order that varies.
"""

from __future__ import annotations

import ast
import contextlib
import dis
import hashlib
import importlib.util
import io
import json
import os
import pickle
import sys
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MemberDescriptorType, ModuleType
from typing import Any

from mapmill.columns.pickling import reduce_special
from mapmill.model.version import __version__
from mapmill.usercode import named_files
from mapmill.usercode.files import is_user_file
from mapmill.usercode.interpreter_settings import InterpreterSettings
from mapmill.usercode.source import closure_of, imported_modules, nested_code

# For each type that cannot be pickled, a function that gives the parts that determine its behaviour.
_PARTS: dict[type, Callable[[Any], Any]] = {
    MappingProxyType: dict,
    MemberDescriptorType: attrgetter("__name__"),
    classmethod: attrgetter("__func__"),
    staticmethod: attrgetter("__func__"),
    property: attrgetter("fget", "fset"),
}
_DIGEST_BYTES = 32
_BOOKKEEPING = {"__dict__", "__weakref__", "__slotnames__", "_abc_impl", "_value2member_map_"}


def fingerprint(description: Any, side_files: Iterable[str]) -> bytes:
    """Return the digest, followed by the state of the files that the code names. See `still_holds`."""
    describer, settings = _Describer(), InterpreterSettings.capture().describe()
    try:
        digest = hashlib.sha256(describer.describe((__version__, sys.version, settings, description)))
    except Exception:  # What cannot be described cannot be shown to be unchanged.
        return os.urandom(_DIGEST_BYTES)
    side = [file for path in side_files for file in (Path(path), *sorted(Path(path).rglob("*")))]
    sources = {*describer.sources, *_with_imports(describer).values(), *_imported_by_scripts(side)}
    for path in (*sorted(sources), *side):
        if path.is_file():
            with path.open("rb") as file:
                digest.update(os.fsencode(path) + hashlib.file_digest(file, "sha256").digest())
    return digest.digest() + json.dumps(describer.named.states(describer.sources)).encode()


def still_holds(earlier: bytes, now: bytes) -> bool:
    states = json.loads(earlier[_DIGEST_BYTES:] or "{}")
    return earlier[:_DIGEST_BYTES] == now[:_DIGEST_BYTES] and named_files.are_unchanged(states)


def importable_files(description: Any) -> dict[str, Path]:
    """The source files of the user's that the code in `description` may import."""
    describer = _Describer()
    with contextlib.suppress(Exception):  # What was found until then still helps.
        describer.describe(description)
    return _with_imports(describer)


class _Describer:
    """Turns a value into bytes that depend only on its contents, and notes the files that it refers to."""

    def __init__(self) -> None:
        self.sources: set[Path] = set()
        #: The top-level names of the modules that the code is in, or imports.
        self.modules: set[str] = set()
        self.named = named_files.Names()
        self._seen: set[int] = set()

    def describe(self, value: Any) -> bytes:
        class Pickler(pickle.Pickler):
            persistent_id = staticmethod(self._stand_in)

        file = io.BytesIO()
        pickler = Pickler(file)
        # Turn off the memo. With it, the pickle would depend on whether equal strings are the same object.
        pickler.fast = True
        pickler.dump(value)
        return file.getvalue()

    def _stand_in(self, value: Any) -> Any:
        if type(value) is str or isinstance(value, PurePath):
            self.named.add_value(value)
            return None
        if isinstance(value, set | frozenset):
            return sorted(map(self.describe, value))
        if isinstance(value, CodeType):
            imports = (step.argval for step in dis.get_instructions(value) if step.opname == "IMPORT_NAME")
            self.modules.update(name.partition(".")[0] for name in imports)
            self.named.add_code(value)
            return self.describe((value.co_code, value.co_consts, value.co_names, _environment_of(value)))
        for kind, parts in _PARTS.items():
            if isinstance(value, kind):
                return kind.__name__ + self.describe(parts(value)).hex()
        if isinstance(value, ModuleType):
            self._note(value.__name__, getattr(value, "__file__", None))
            return value.__name__ + _version_of(value.__name__)
        if parts_of_wrapper := reduce_special(value):
            return self.describe(parts_of_wrapper[1:3])
        if not isinstance(value, FunctionType | type):
            return None
        name = f"{value.__module__}.{value.__qualname__}{_version_of(value.__module__)}"
        if id(value) in self._seen:
            return name
        self._seen.add(id(value))
        return name + self.describe(self._contents(value)).hex()

    def _contents(self, value: FunctionType | type) -> Any:
        path = getattr(sys.modules.get(value.__module__), "__file__", None)
        is_installed = value.__module__.partition(".")[0] in sys.stdlib_module_names or (
            path is not None and not is_user_file(path) and value.__module__ != "__main__"
        )
        self._note(value.__module__, path)
        if isinstance(value, type):
            members = {name: member for name, member in vars(value).items() if name not in _BOOKKEEPING}
            return None if is_installed else (value.__bases__, members)
        names = sorted({name for code in nested_code(value.__code__) for name in code.co_names})
        used = {} if is_installed else {name: value.__globals__.get(name) for name in names}
        # A module's settings may have been changed since it was imported: settings.LIMIT = 5.
        modules = [
            m for m in used.values() if isinstance(m, ModuleType) and is_user_file(vars(m).get("__file__"))
        ]
        settings = [[vars(module).get(name) for name in names] for module in modules]
        return value.__code__, value.__defaults__, value.__kwdefaults__, closure_of(value), used, settings

    def _note(self, module: str, path: str | None) -> None:
        if path and is_user_file(path):
            self.sources.add(Path(path))
            self.modules.add(module.partition(".")[0])


def _environment_of(code: CodeType) -> list[str | None]:
    """The variables that the code may read by name."""
    if {"environ", "getenv"}.isdisjoint(code.co_names):
        return []
    return [os.environ.get(name) for name in code.co_consts if type(name) is str and name.isidentifier()]


def _version_of(module: str | None) -> str:
    package = sys.modules.get(str(module).partition(".")[0])
    return str(getattr(package, "__dict__", {}).get("__version__", ""))


def _with_imports(describer: _Describer) -> dict[str, Path]:
    """The user's modules that the code imports anywhere, also inside functions, by path below sys.path."""
    found: dict[str, Path] = {}
    pending = [*describer.modules, *(name for path in describer.sources for name in _imported_by(path))]
    seen = {"", "__main__", *sys.stdlib_module_names}
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            files = _files_of(name)
            found |= files
            pending += (imported for path in files.values() for imported in _imported_by(path))
    return found


def _imported_by_scripts(side_files: Iterable[Path]) -> set[Path]:
    """A side file that is run as a command imports from its own folder."""
    pending = [(path, path.resolve().parent) for path in side_files if path.suffix == ".py"]
    found: set[Path] = set()
    while pending:
        path, folder = pending.pop()
        for name in _imported_by(path):
            files = {*folder.glob(f"{name}.py"), *folder.glob(f"{name}/**/*.py")} - found
            found |= files
            pending += ((file, folder) for file in files)
    return found


def _files_of(module: str) -> dict[str, Path]:
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(module)
        folders = list(spec.submodule_search_locations or []) if spec else []
        # A namespace package has only folders, and a module that was made in memory has no place at all.
        if spec and is_user_file(spec.origin or (os.path.join(folders[0], "_.py") if folders else None)):
            files = ((folder, file) for folder in reversed(folders) for file in Path(folder).rglob("*.py"))
            package = {f"{module}/{file.relative_to(folder).as_posix()}": file for folder, file in files}
            return package if folders else {f"{module}.py": Path(str(spec.origin))}
    return {}


def _imported_by(path: Path) -> set[str]:
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        return {name.partition(".")[0] for name in imported_modules(ast.parse(path.read_bytes()))} - {""}
    return set()
