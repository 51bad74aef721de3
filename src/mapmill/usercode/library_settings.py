"""Find where the user's program configures a library that its steps use.

Steps are copied to workers, but libraries are not. After `jieba.load_userdict(...)`, a step would cut words
one way in the calling process and another way in a worker. So workers import the modules that may make such
settings. A script or a notebook cannot be imported, so its job stays in the calling process instead.
"""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import io
import linecache
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import NamedTuple

from mapmill.usercode.effects import allow_list
from mapmill.usercode.files import import_file, interactive_sources, is_user_file, user_modules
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
    stack = [frame.f_code for frame, _ in traceback.walk_stack(None)]
    paths = {*sources, *(code.co_filename for code in stack), *cells, *(modules if unknown else ())}
    files = {
        path: parse("".join(linecache.getlines(path)))
        for path in sorted(paths)
        if path in cells or is_user_file(path)
    }
    running = {code.co_filename for code in stack if code.co_name == "<module>"}
    importable = {path: name for path, name in modules.items() if name != "__main__" and path not in running}
    imported = {path: _imported_names(tree) for path, tree in files.items()}
    in_notebook = {name: library for path in cells for name, library in imported[path].items()}
    imports = {
        path: False for path in files.keys() & importable if not unknown.isdisjoint(imported[path].values())
    }
    if unknown:  # The job's file may configure a library through another, or through a helper.
        imports |= dict.fromkeys(importable.keys() & sources, False)
    only_here = None
    for origin, path, statement in _executed(files, stack):
        name, is_call = _configured_name(statement)
        library = (in_notebook if path in cells else imported[path]).get(name, "")
        if library in (unknown if is_call else libraries) and library not in _INHERITED:
            if origin in importable:
                imports[origin] = True
            else:
                problem = f"worker processes would not see what this line does to {library}"
                only_here = only_here or Finding(path, statement.lineno, problem)
    # In the order in which the caller imported them.
    return LibrarySettings(
        [Import(name, path, imports[path]) for path, name in importable.items() if path in imports], only_here
    )


def _imported_names(tree: ast.Module) -> dict[str, str]:
    """The package that each imported name comes from."""
    names: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.asname or _package(alias.name): _package(alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names |= {alias.asname or alias.name: _package(node.module) for alias in node.names}
    return names


def _package(module: str) -> str:
    return module.partition(".")[0]


def _executed(files: dict[str, ast.Module], stack: list[CodeType]) -> Iterator[tuple[str, str, ast.stmt]]:
    """Yield each statement that may have run by now, as (file whose import runs it, its file, statement).

    These are the statements at the top level of each file, in functions that are running, and in functions
    that any of those call.
    """
    functions = [
        (path, node)
        for path, tree in files.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    ]
    running = {(code.co_filename, code.co_name) for code in stack}
    pending: list[tuple[str, str, ast.AST]] = [
        (path, path, node) for path, tree in files.items() for node in tree.body
    ]
    pending += [
        ("", path, line) for path, node in functions if (path, node.name) in running for line in node.body
    ]
    followed = set()
    while pending:
        origin, path, node = pending.pop()
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            continue
        if isinstance(node, ast.stmt):
            yield origin, path, node
        if (
            isinstance(node, ast.Call)
            and (call := (origin, ast.unparse(node.func).rpartition(".")[2])) not in followed
        ):
            followed.add(call)
            pending += [
                (origin, home, line)
                for home, function in functions
                if function.name == call[1]
                for line in function.body
            ]
        pending += [(origin, path, child) for child in ast.iter_child_nodes(node)]


def _configured_name(statement: ast.stmt) -> tuple[str, bool]:
    """The `a` of `a.b = 1`, or of a call `a.b()` whose result is dropped; and whether a call is involved."""
    node: ast.expr
    match statement:
        case ast.Expr(ast.Call() as node):
            pass
        case ast.Assign([ast.Attribute() | ast.Subscript() as node, *_]) | ast.AugAssign(node):
            pass
        case _:
            return "", False
    is_call = False
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        is_call |= isinstance(node, ast.Call)
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", ""), is_call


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
