"""Find where the user's program configures a library that its steps use.

Steps are copied to workers, but libraries are not. After `jieba.load_userdict(...)`, a step would cut words
one way in the calling process and another way in a worker. So workers import the modules that may make such
settings. A script or a notebook cannot be imported, so its job stays in the calling process instead.
"""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import inspect
import io
import linecache
import re
import sys
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any, NamedTuple

from mapmill.usercode.effects import allow_list, effects_of
from mapmill.usercode.files import import_file, interactive_sources, is_user_file, user_modules
from mapmill.usercode.setting_statements import bound_in, changes_made, imported_names, is_mutator
from mapmill.usercode.source import Finding, parse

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
#: These calls only build a table.
_BUILDS_TABLE = re.compile(r"(pandas|polars|pyarrow)\.(DataFrame|Series|read_\w+)")
_TABLES = dict, list, set
_is_importing = False


class Import(NamedTuple):
    """A module of the user's that each worker imports before its first task."""

    name: str
    path: str
    #: False if it only might make a setting. Then the job can go on where it cannot be imported.
    is_required: bool


class LibrarySettings(NamedTuple):
    imports: list[Import]
    #: A setting that no worker can be given.
    only_here: Finding | None
    #: Whether that line is there for its effect. If not, it is a call that may well make no setting.
    is_certain: bool = False


class _JobStartedError(BaseException):
    """Ends a worker's import of a module that goes on to run a job."""


def is_understood(library: str) -> bool:
    return library in _UNDERSTOOD or (library.startswith("_") and library in sys.stdlib_module_names)


def find_library_settings(libraries: set[str], sources: Iterable[str]) -> LibrarySettings:
    """`libraries` are the packages that the steps use, and `sources` the files that the steps are from."""
    unknown = {library for library in libraries if not is_understood(library)}
    cells, modules = (
        interactive_sources(),
        {str(module.__file__): module.__name__ for module in user_modules()},
    )
    # With this frame in its own list, the callers' variables would live until a garbage collection.
    frames = list(traceback.walk_stack(sys._getframe(1)))
    stack = [frame.f_code for frame, _ in frames]
    paths = {*sources, *(code.co_filename for code in stack), *cells, *(modules if unknown else ())}
    files = {
        path: parse("".join(linecache.getlines(path)))
        for path in sorted(paths)
        if path in cells or is_user_file(path)
    }
    running = {frame.f_code.co_filename: line for frame, line in frames if frame.f_code.co_name == "<module>"}
    importable = {path: name for path, name in modules.items() if name != "__main__" and path not in running}
    imported = {path: imported_names(tree) for path, tree in files.items()}
    in_notebook = {name: library for path in cells for name, library in imported[path].items()}
    imports = {
        path: False for path in files.keys() & importable if not unknown.isdisjoint(imported[path].values())
    }
    if unknown:  # The job's file may configure a library through another, or through a helper.
        imports |= dict.fromkeys(importable.keys() & sources, False)
    only_here: dict[bool, Finding] = {}
    namespaces = {frame.f_code.co_filename: frame.f_globals for frame, _ in frames}
    namespaces = {path: vars(sys.modules[name]) for path, name in modules.items()} | namespaces
    # A notebook may have run the same cell before, so there even the later lines count.
    reached = {path: line for path, line in running.items() if path not in cells}
    for origin, path, node, is_discarded in _executed(files, stack, reached):
        names = in_notebook if path in cells else imported[path]
        namespace = namespaces.get(path) or vars(sys.modules["__main__"])
        for name, function, used_callee in changes_made(node, is_discarded):
            library = names.get(name) or (names.get("*", "") if name not in bound_in(files[path]) else "")
            is_direct = not function or (is_mutator(function) and type(namespace.get(name)) in _TABLES)
            is_needed = library in (libraries if is_direct else unknown) and library not in _INHERITED
            if not is_needed and (library, function) not in _AFFECT_ALL_CODE:
                continue
            if used_callee and _only_builds(library, function, _found_at(used_callee, namespace)):
                continue
            is_certain = is_direct or not used_callee
            if origin in importable:
                imports[origin] = imports.get(origin, False) or is_certain
            else:
                verb = "does" if is_certain else "may do"
                problem = f"worker processes would not see what this line {verb} to {library}"
                only_here.setdefault(is_certain, Finding(path, node.lineno, problem))
    # In the order in which the caller imported them.
    in_order = [Import(name, path, imports[path]) for path, name in importable.items() if path in imports]
    return LibrarySettings(in_order, only_here.get(True) or only_here.get(False), True in only_here)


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


def _executed(
    files: dict[str, ast.Module], stack: list[CodeType], reached: dict[str, int]
) -> Iterator[tuple[str, str, ast.stmt | ast.expr, bool]]:
    """Yield each statement and expression that may have run by now.

    Each comes as (file whose import runs it, its file, itself, whether its value is thrown away). They are
    at the top level of each file, in functions that are running, and in functions that any of those call.
    For a file that is still running, `reached` has the line that it has come to.
    """
    functions = defaultdict[str, list[tuple[str, ast.FunctionDef]]](list)
    for path, tree in files.items():
        for owner in ast.walk(tree):
            for function in ast.iter_child_nodes(owner):
                if isinstance(function, ast.FunctionDef):
                    for name in _called_as(function, owner):
                        functions[name].append((path, function))
    pending: list[tuple[str, str, ast.AST, bool]] = [
        (path, path, node, False)
        for path, tree in files.items()
        for node in tree.body
        if node.lineno <= reached.get(path, node.lineno)
    ]
    pending += [
        ("", path, line, False)
        for code in stack
        for path, function in functions[f".{code.co_name}"]
        if path == code.co_filename
        for line in function.body
    ]
    followed = set()
    while pending:
        origin, path, node, is_discarded = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            continue
        if isinstance(node, ast.stmt | ast.expr):
            yield origin, path, node, is_discarded
        if isinstance(node, ast.Call):
            name = (
                f".{node.func.attr}" if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
            )
            if (origin, name) not in followed:
                followed.add((origin, name))
                pending += [
                    (origin, home, line, False) for home, each in functions[name] for line in each.body
                ]
            if name == "map" and node.args and isinstance(node.args[0], ast.Lambda):
                pending.append((origin, path, node.args[0].body, False))
        discards = isinstance(node, ast.Expr) or (isinstance(node, ast.withitem) and not node.optional_vars)
        pending += [(origin, path, child, discards) for child in ast.iter_child_nodes(node)]


def _called_as(function: ast.FunctionDef, owner: ast.AST) -> list[str]:
    """How a call may name the function: by itself, or after a dot."""
    if not isinstance(owner, ast.ClassDef):
        return [function.name, f".{function.name}"]
    return [f".{function.name}", *([owner.name, f".{owner.name}"] if function.name == "__init__" else [])]


def import_for_settings(imports: Iterable[Import]) -> None:
    """Import the user's modules in a worker, silently: the caller already showed what they print."""
    global _is_importing
    _is_importing = True
    try:
        for name, path, is_required in imports:
            ignored = (_JobStartedError,) if is_required else (_JobStartedError, Exception, SystemExit)
            with (
                contextlib.suppress(*ignored),
                contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")),
            ):
                if name in sys.modules or importlib.util.find_spec(name):
                    importlib.import_module(name)
                else:
                    import_file(name, path)
    finally:
        _is_importing = False


def stop_if_importing() -> None:
    """The caller has run this job already, and a worker must not run it again."""
    if _is_importing:
        raise _JobStartedError
