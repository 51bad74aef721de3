"""What a worker runs before its first task, so that its libraries have the settings of the caller's."""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import io
import linecache
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import NamedTuple, TypeGuard

from mapmill.usercode.files import import_file

_MAIN_GUARDS = {"__name__ == '__main__'", "'__main__' == __name__"}
_is_importing = False


class _JobStartedError(BaseException):
    """Ends a worker's import of a module that goes on to run a job."""


class Import(NamedTuple):
    """A module that each worker imports."""

    name: str
    path: str
    #: False if no line of it was seen to call a library. Then the job can go on where it cannot be imported.
    is_required: bool

    def run(self) -> None:
        with contextlib.suppress(*(() if self.is_required else (Exception, SystemExit))):
            if self.name in sys.modules or not self.path or importlib.util.find_spec(self.name):
                importlib.import_module(self.name)
            else:
                import_file(self.name, self.path)


class Preamble(NamedTuple):
    """The lines of an mrjob script before its `if __name__ == "__main__":`. mrjob runs them in every task."""

    path: str
    source: str
    arguments: list[str]

    @classmethod
    def of(cls, path: str, statements: list[ast.stmt]) -> Preamble:
        return cls(path, "".join(linecache.getlines(path)[: statements[-1].end_lineno]), sys.argv[:])

    def run(self) -> None:
        if "__preamble__" in sys.modules:  # This worker has run it for an earlier job of the script.
            return
        module = sys.modules["__preamble__"] = ModuleType("__preamble__")
        module.__file__, sys.argv = self.path, self.arguments[:]
        exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))


def is_main_guard(node: ast.stmt) -> TypeGuard[ast.If]:
    return isinstance(node, ast.If) and ast.unparse(node.test) in _MAIN_GUARDS


def preamble_of(script: ast.Module, reached: int) -> list[ast.stmt]:
    """The statements before the script's guard, if it has one and has come as far as that."""
    for number, node in enumerate(script.body):
        if is_main_guard(node):
            return script.body[:number] if node.lineno <= reached else []
    return []


def import_for_settings(imports: Iterable[Import | Preamble]) -> None:
    """Run them in a worker, silently: the caller already showed what they print."""
    global _is_importing
    _is_importing = True
    try:
        for each in imports:
            with (
                contextlib.suppress(_JobStartedError),
                contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8")),
            ):
                each.run()
    finally:
        _is_importing = False


def stop_if_importing() -> None:
    """The caller has run this job already, and a worker must not run it again."""
    if _is_importing:
        raise _JobStartedError
