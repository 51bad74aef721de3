"""Jobs that read a task's settings while their file is imported.

A task usually gets a copy of the job's class, with its module's globals as the caller has them. But a line
such as `WEIGHT = jobconf_from_env("weight")` has the right value only in a task. So each task of such a job
imports the job's file again, as under mrjob's local runner.
"""

from __future__ import annotations

import ast
import contextlib
import linecache
import operator
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from mapmill.compat.mrjob.compat import READ_AT_IMPORT
from mapmill.compat.mrjob.script import names_run_in, run_up_to_start, stopping_at_start
from mapmill.compat.mrjob.task_process import modules_hidden
from mapmill.model.errors import UsageError
from mapmill.usercode.executed import executed_code
from mapmill.usercode.files import import_file, user_modules
from mapmill.usercode.source import imported_modules, parse_file

if TYPE_CHECKING:
    from mapmill.compat.mrjob.job import MRJob

_HADOOP_PREFIXES = "mapreduce_", "mapred_", "map_input_"


@dataclass(frozen=True)
class JobFile:
    """Where a task finds the job's class."""

    module: str
    class_name: str
    #: The modules to import again, with their paths. The job's own module is one of them.
    modules: dict[str, str]

    @contextlib.contextmanager
    def imported(self, arguments: Sequence[str]) -> Iterator[type[MRJob]]:
        path, name = self.modules[self.module], "__job__" if self.module == "__main__" else self.module
        with modules_hidden(lambda other: other == name or other in self.modules.keys() - {"__main__"}):
            with stopping_at_start([path, *arguments]):
                import_file(name, path)
            kind = operator.attrgetter(self.class_name)(sys.modules[name])
            run_up_to_start(kind, arguments)
            yield kind


def class_or_file(kind: type[MRJob], variables: Collection[str]) -> type[MRJob] | JobFile:
    """The class itself, if tasks can use a copy of it. `variables` are those that the job sets."""
    paths = {module.__name__: str(module.__file__) for module in user_modules()}
    stale = {
        name
        for name, path in paths.items()
        if any(read in variables or read.startswith(_HADOOP_PREFIXES) for read in _read_at_import(path))
    }
    # A module that imports a stale one holds its values, and a package holds its stale modules.
    imports = {name: _imported_names(path) for name, path in paths.items()} if stale else {}
    while more := {
        name
        for name in imports.keys() - stale
        for other in stale
        if other.rpartition(".")[2] in imports[name] or other.startswith(f"{name}.")
    }:
        stale |= more
    if kind.__module__ not in stale:
        return kind
    if kind.__module__ == "__main__" and kind.__name__ not in names_run_in(parse_file(paths["__main__"])):
        return kind  # The script is a program that makes a runner. A task must not repeat what it does.
    if "<locals>" in kind.__qualname__:
        raise UsageError(
            f"{paths[kind.__module__]} reads a task's settings when it is imported, so each task must import "
            f"it again. For that, define {kind.__name__} outside any function"
        )
    return JobFile(kind.__module__, kind.__qualname__, {name: paths[name] for name in sorted(stale)})


def _read_at_import(path: str) -> set[str]:
    """The environment variables that a file reads when it is imported.

    `jobconf_from_env` notes its own calls. Uses of `os.environ` are found in the source: any string counts
    that stands in the same expression.
    """
    names, tree = set(READ_AT_IMPORT.get(path, ())), parse_file(path)
    mentions_them = any("environ" in line or "getenv" in line for line in linecache.getlines(path))
    for _, _, expression, _ in executed_code({path: tree}, [], set(), set()) if mentions_them else ():
        nodes = list(ast.walk(expression)) if isinstance(expression, ast.expr) else []
        if any(getattr(node, "attr", getattr(node, "id", "")) in ("environ", "getenv") for node in nodes):
            names |= {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}
    return names


def _imported_names(path: str) -> set[str]:
    return {part for name in imported_modules(parse_file(path)) for part in name.split(".")}
