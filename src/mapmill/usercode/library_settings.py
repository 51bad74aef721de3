"""Find where the user's program configures a library that its steps use.

Steps are copied to workers, but libraries are not. After `jieba.load_userdict(...)`, a step would cut words
one way in the calling process and another way in a worker. So workers import the modules that may make such
settings, and run a script's preamble if it has one. The rest of a script, like a notebook, is never run
again, so a setting that is made there keeps the job in the calling process.
"""

from __future__ import annotations

import ast
import inspect
import re
import sys
import traceback
from collections.abc import Iterable
from types import FunctionType, ModuleType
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
from mapmill.usercode.worker_imports import Import, Preamble, is_unrepeatable, preamble_of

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
    unknown = {library for library in libraries if not is_understood(library)}
    cells, modules = interactive_sources(), {str(each.__file__): each.__name__ for each in user_modules()}
    # With this frame in its own list, the callers' variables would live until a garbage collection.
    frames = list(traceback.walk_stack(sys._getframe(1)))
    stack = [frame.f_code for frame, _ in frames]
    callers = (code.co_filename for code in stack if not code.co_filename.startswith(NEVER_THE_USERS))
    if unknown and next(callers, "") in ("<stdin>", "<string>"):
        problem = f"the program has no file to read, so mapmill cannot tell what it does to {min(unknown)}"
        return LibrarySettings([], Finding("", 0, problem))
    script = str(getattr(sys.modules["__main__"], "__file__", ""))
    paths = {*sources, *(code.co_filename for code in stack), *cells, *(modules if unknown else ())}
    files = {
        path: parse_file(path)
        for path in sorted(paths)
        if path in cells or is_user_file(path) or (path == script and not is_installed(path))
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
    only_here: list[Finding] = []
    namespaces = {frame.f_code.co_filename: frame.f_globals for frame, _ in frames}
    namespaces = {path: vars(sys.modules[name]) for path, name in modules.items()} | namespaces
    # A notebook may have run the same cell before, so there even the later lines count.
    ahead = statements_ahead(files, [each for each in frames if each[0].f_code.co_filename not in cells])
    preamble = preamble_of(files[script], running.get(script, 0)) if script in files else []
    executed = list(executed_code(files, stack, ahead, {*importable, *preamble}))
    if any(origin == script and is_unrepeatable(node) for origin, _, node, _ in executed):
        preamble = []

    def extends_a_library(package: str) -> bool:
        return bool(package and unknown) and not is_understood(package) and _refers_to(package, unknown)

    for origin, path, node, is_discarded in executed:
        names = in_notebook if path in cells else imported[path]
        namespace = namespaces.get(path) or vars(sys.modules["__main__"])
        for name, function, used_callee in changes_made(node, is_discarded):
            library = names.get(name) or (names.get("*", "") if name not in bound_in(files[path]) else "")
            is_direct = not function or (is_mutator(function) and type(namespace.get(name)) in _TABLES)
            is_direct |= (library, function) in _SETTERS
            is_needed = library in (libraries if is_direct else unknown) and library not in _INHERITED
            is_needed |= (library, function) in _AFFECT_ALL_CODE
            if not is_needed and (used_callee or not extends_a_library(library)):
                continue
            if used_callee and _only_builds(library, function, _found_at(used_callee, namespace)):
                continue
            if origin in importable or (origin == script and preamble):
                imports[origin] = True
            else:
                verb = "does" if is_direct or not used_callee else "may do"
                problem = f"worker processes would not see what this line {verb} to {library}"
                only_here.append(Finding(path, node.lineno, problem))
    plugins = {
        module
        for path in (files.keys() - imports.keys() if unknown else ())
        for module in imported_for_effect(files[path])
        if module in sys.modules and extends_a_library(module.partition(".")[0])
    }
    in_order: list[Import | Preamble] = [Import(name, "", True) for name in sys.modules if name in plugins]
    in_order += [Import(name, path, imports[path]) for path, name in importable.items() if path in imports]
    if script in imports.keys() - importable:
        in_order.append(Preamble.of(script, preamble))
    return LibrarySettings(in_order, min(only_here, default=None))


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
