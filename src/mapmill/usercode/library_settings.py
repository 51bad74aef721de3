"""Find where the user's program configures a library that its steps use.

Steps are copied to workers, but libraries are not. After `jieba.load_userdict(...)`, a step would cut words
one way in the calling process and another way in a worker. So workers import the modules that may make such
settings, and run the preamble of an mrjob script, which is written for that. Any other script or notebook may
do things that must happen only once, so a setting that is made there keeps the job in the calling process.
"""

from __future__ import annotations

import ast
import inspect
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType, FunctionType, ModuleType
from typing import Any, NamedTuple

from mapmill.usercode.effects import allow_list, effects_of
from mapmill.usercode.executed import executed_code, statements_ahead
from mapmill.usercode.files import (
    NEVER_THE_USERS,
    interactive_sources,
    is_installed,
    is_user_file,
    user_modules,
)
from mapmill.usercode.setting_statements import (
    bound_in,
    changes_made,
    imported_for_effect,
    imported_names,
    is_mutator,
)
from mapmill.usercode.source import Finding, parse_file
from mapmill.usercode.worker_imports import Import, Preamble, preamble_of

#: A call into these makes no setting, or only one that `interpreter_settings` takes to the workers.
_UNDERSTOOD = frozenset({
    *(module.partition(".")[0] for module in allow_list.MODULES),
    "argparse", "array", "bz2", "cloudpickle", "copyreg", "gc", "glob", "gzip", "importlib", "io", "locale",
    "lzma", "marshal", "mrjob", "pickle", "pprint", "random", "secrets", "shutil", "signal", "subprocess",
    "sys", "tempfile", "threading", "traceback", "warnings",
})  # fmt: skip
#: Workers inherit the environment and sys.path, and have standard streams of their own.
_INHERITED = "os", "sys"
#: These calls change Python itself, so they matter even to a step that never names their module.
_AFFECT_ALL_CODE = {("codecs", "register"), ("codecs", "register_error"), ("gettext", "install")}
#: These are the other calls that configure a library which is understood.
_SETTERS = {
    ("email", "add_alias"), ("email", "add_charset"), ("email", "add_codec"), ("urllib", "install_opener"),
    ("xml", "register_namespace"), ("zoneinfo", "reset_tzpath"),
}  # fmt: skip
#: These calls only build a table.
_BUILDS_TABLE = re.compile(r"(pandas|polars|pyarrow)\.(DataFrame|Series|read_\w+)")
_TABLES = dict, list, set


class LibrarySettings(NamedTuple):
    imports: list[Import | Preamble]
    #: A line that may make a setting which no worker can be given.
    only_here: Finding | None


def is_understood(library: str) -> bool:
    return library in _UNDERSTOOD or (library.startswith("_") and library in sys.stdlib_module_names)


def find_library_settings(libraries: set[str], sources: Iterable[str]) -> LibrarySettings:
    """`libraries` are the packages that the steps use, and `sources` the files that the steps are from."""
    # With this frame in its own list, the callers' variables would live until a garbage collection.
    return _Program(libraries, set(sources), list(traceback.walk_stack(sys._getframe(1)))).settings()


class _Program:
    """The user's files, as far as they have run."""

    def __init__(self, libraries: set[str], sources: set[str], frames: list[tuple[FrameType, int]]) -> None:
        self._libraries, self._sources, self._frames = libraries, sources, frames
        self._unknown = {library for library in libraries if not is_understood(library)}
        self._stack = [frame.f_code for frame, _ in frames]
        self._script = str(getattr(sys.modules["__main__"], "__file__", ""))
        self._cells, modules = interactive_sources(), {str(each.__file__): each for each in user_modules()}
        paths = {*sources, *(code.co_filename for code in self._stack), *self._cells}
        self._files = {
            path: parse_file(path)
            for path in sorted(paths.union(modules if self._unknown else ()))
            if path in self._cells or is_user_file(path) or (path == self._script and not is_installed(path))
        }
        #: The line that each file has come to, if its top level is still running.
        self._running = {f.f_code.co_filename: line for f, line in frames if f.f_code.co_name == "<module>"}
        #: The names of the modules that a worker can import, by path, in the order of the caller's imports.
        self._importable = {
            path: module.__name__
            for path, module in modules.items()
            if module.__name__ != "__main__" and path not in self._running
        }
        self._globals = {path: vars(module) for path, module in modules.items()}
        self._globals |= {frame.f_code.co_filename: frame.f_globals for frame, _ in frames}
        #: For each file, the library that each name comes from. A notebook's cells share their names.
        self._names = {path: imported_names(tree) for path, tree in self._files.items()}
        in_notebook = {name: library for path in self._cells for name, library in self._names[path].items()}
        self._names |= dict.fromkeys(self._cells, in_notebook)

    def settings(self) -> LibrarySettings:
        files, script, unknown = self._files, self._script, self._unknown
        callers = (
            code.co_filename for code in self._stack if not code.co_filename.startswith(NEVER_THE_USERS)
        )
        if unknown and next(callers, "") in ("<stdin>", "<string>"):
            problem = (
                f"the program has no file to read, so mapmill cannot tell what it does to {min(unknown)}"
            )
            return LibrarySettings([], Finding("", 0, problem))
        # A notebook may have run the same cell before, so there even the later lines count.
        frames = [
            (frame, line) for frame, line in self._frames if frame.f_code.co_filename not in self._cells
        ]
        is_for_mrjob = script in self._sources and "mrjob" in self._names.get(script, {}).values()
        preamble = preamble_of(files[script], self._running.get(script, 0)) if is_for_mrjob else []
        executed = executed_code(
            files, self._stack, statements_ahead(files, frames), {*self._importable, *preamble}
        )
        required, only_here = set[str](), list[Finding]()
        for origin, path, node, is_discarded in executed:
            for problem in self._problems(path, node, is_discarded):
                if origin in self._importable or (origin == script and preamble):
                    required.add(origin)
                else:
                    only_here.append(Finding(path, node.lineno, problem))
        last = [Preamble.of(script, preamble)] if script in required and preamble else []
        return LibrarySettings([*self._imports(required), *last], min(only_here, default=None))

    def _problems(self, path: str, node: ast.AST, is_discarded: bool) -> Iterator[str]:
        """Describe each setting that a statement or expression may make, and that the steps could notice."""
        names, namespace = self._names[path], self._globals.get(path) or vars(sys.modules["__main__"])
        for name, function, used_callee in changes_made(node, is_discarded):
            library = names.get(name) or (
                names.get("*", "") if name not in bound_in(self._files[path]) else ""
            )
            is_direct = not function or (is_mutator(function) and type(namespace.get(name)) in _TABLES)
            is_direct |= (library, function) in _SETTERS
            is_needed = (
                library in (self._libraries if is_direct else self._unknown) and library not in _INHERITED
            )
            is_needed |= (library, function) in _AFFECT_ALL_CODE or (
                not used_callee and self._is_plugin(library)
            )
            if is_needed and not (
                used_callee and _only_builds(library, function, _found_at(used_callee, namespace))
            ):
                verb = "does" if is_direct or not used_callee else "may do"
                yield f"worker processes would not see what this line {verb} to {library}"

    def _imports(self, required: set[str]) -> list[Import]:
        """The plug-ins, and then the user's modules. `required` are the files that may make a setting."""
        wanted = required | {path for path, names in self._names.items() if self._unknown & {*names.values()}}
        if self._unknown:  # The job's file may configure a library through another, or through a helper.
            wanted |= self._sources
        modules = [
            Import(name, path, path in required) for path, name in self._importable.items() if path in wanted
        ]
        others = self._files.keys() - {module.path for module in modules} if self._unknown else ()
        unused = {name for path in others for name in imported_for_effect(self._files[path])}
        loaded = [name for name in list(sys.modules) if name in unused]
        return [
            Import(name, "", True) for name in loaded if self._is_plugin(name.partition(".")[0])
        ] + modules

    def _is_plugin(self, package: str) -> bool:
        is_candidate = bool(package and self._unknown) and not is_understood(package)
        return is_candidate and _refers_to(package, self._unknown)


def _refers_to(package: str, libraries: set[str]) -> bool:
    """Whether an installed package has imported any of these libraries, as a plug-in for them would."""
    if is_user_file(getattr(sys.modules.get(package), "__file__", None)):
        return False  # Its source is read instead.
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package]
    return any(
        str(value.__name__ if type(value) is ModuleType else value.__module__).partition(".")[0] in libraries
        for module in modules
        for value in list(getattr(module, "__dict__", {}).values())
        if type(value) in (ModuleType, FunctionType, type)
    )


def _found_at(name: ast.expr, namespace: dict[str, Any]) -> Any:
    """The object that a dotted name stands for, or None. No code runs."""
    if isinstance(name, ast.Attribute):
        return inspect.getattr_static(_found_at(name.value, namespace), name.attr, None)
    return namespace.get(name.id) if isinstance(name, ast.Name) else None


def _only_builds(library: str, function: str, callee: Any) -> bool:
    """Whether a call is known to make a new object and do nothing else."""
    if _BUILDS_TABLE.fullmatch(f"{library}.{function}"):
        return True
    return isinstance(callee, type) and not effects_of(callee).state
