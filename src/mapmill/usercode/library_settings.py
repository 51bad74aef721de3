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
import sys
import traceback
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import NamedTuple

from mapmill.usercode.effects import allow_list
from mapmill.usercode.files import import_file, interactive_sources, is_user_file, user_modules
from mapmill.usercode.setting_statements import bound_in, changes_made, imported_names, names_read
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
    frames = list(traceback.walk_stack(inspect.currentframe()))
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
    only_here = None
    used = {name for tree in files.values() for name in names_read(tree)}
    # A notebook may have run the same cell before, so there even the later lines count.
    reached = {path: line for path, line in running.items() if path not in cells}
    for origin, path, statement in _executed(files, stack, reached):
        names = in_notebook if path in cells else imported[path]
        for name, function in changes_made(statement, used):
            library = names.get(name) or (names.get("*", "") if name not in bound_in(files[path]) else "")
            is_needed = library in (unknown if function else libraries) and library not in _INHERITED
            if not is_needed and (library, function) not in _AFFECT_ALL_CODE:
                continue
            if origin in importable:
                imports[origin] = True
            else:
                problem = f"worker processes would not see what this line does to {library}"
                only_here = only_here or Finding(path, statement.lineno, problem)
    # In the order in which the caller imported them.
    return LibrarySettings(
        [Import(name, path, imports[path]) for path, name in importable.items() if path in imports], only_here
    )


def _executed(
    files: dict[str, ast.Module], stack: list[CodeType], reached: dict[str, int]
) -> Iterator[tuple[str, str, ast.stmt]]:
    """Yield each statement that may have run by now, as (file whose import runs it, its file, statement).

    These are the statements at the top level of each file, in functions that are running, and in functions
    that any of those call. For a file that is still running, `reached` has the line that it has come to.
    """
    functions = [
        (path, node)
        for path, tree in files.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    ]
    running = {(code.co_filename, code.co_name) for code in stack}
    pending: list[tuple[str, str, ast.AST]] = [
        (path, path, node)
        for path, tree in files.items()
        for node in tree.body
        if node.lineno <= reached.get(path, node.lineno)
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
