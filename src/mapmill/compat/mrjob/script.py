"""Run a job file's `if __name__ == "__main__":` block, up to the call that would start the job."""

from __future__ import annotations

import ast
import contextlib
import sys
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING

from mapmill.model.standard_output import script_prints_to_stderr
from mapmill.usercode.source import parse_file
from mapmill.usercode.worker_imports import is_main_guard

if TYPE_CHECKING:
    from mapmill.compat.mrjob.job import MRJob

_stops_at_start = ContextVar("stops_at_start", default=False)


class _StopAtStart(BaseException):
    """Ends a script at the point where it would start its job."""


def names_run_in(script: ast.Module) -> set[str]:
    """Each X for which the script calls X.run()."""
    called = (ast.unparse(node.func) for node in ast.walk(script) if isinstance(node, ast.Call))
    return {name.removesuffix(".run") for name in called if name.endswith(".run")}


def run_up_to_start(kind: type[MRJob], arguments: Sequence[str]) -> None:
    """In mrjob, each task runs the file as a script, and so sees the globals that its main block sets."""
    if not (path := kind.mr_job_script()) or not path.endswith(".py"):
        return
    tree = parse_file(path)
    if kind.__name__ not in names_run_in(tree):
        return
    block = ast.Module([line for node in tree.body if is_main_guard(node) for line in node.body], [])
    with stopping_at_start([path, *arguments]):
        exec(compile(block, path, "exec", dont_inherit=True), vars(sys.modules[kind.__module__]))


@contextlib.contextmanager
def stopping_at_start(argv: list[str]) -> Iterator[None]:
    """Run a script's code with this sys.argv, until it would start its job."""
    before, sys.argv, token = sys.argv, argv, _stops_at_start.set(True)
    try:
        with contextlib.suppress(_StopAtStart), script_prints_to_stderr():
            yield
    finally:
        sys.argv = before
        _stops_at_start.reset(token)


def stop_if_only_loading() -> None:
    if _stops_at_start.get():
        raise _StopAtStart
