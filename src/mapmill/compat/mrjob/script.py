"""Run a job file's `if __name__ == "__main__":` block, up to the call that would start the job."""

from __future__ import annotations

import ast
import contextlib
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from mapmill.compat.mrjob.job import MRJob, StopBeforeRun

_GUARDS = {"__name__ == '__main__'", "'__main__' == __name__"}


def script_prints_to_stderr() -> contextlib.AbstractContextManager[object]:
    """Send the script's prints to stderr, through a file object of their own.

    Scripts often wrap sys.stdout to change its encoding, which closes the original object.
    """
    return contextlib.redirect_stdout(open(2, "w", 1, sys.stderr.encoding, sys.stderr.errors, closefd=False))


def names_run_in(script: ast.Module) -> set[str]:
    """Each X for which the script calls X.run()."""
    called = (ast.unparse(node.func) for node in ast.walk(script) if isinstance(node, ast.Call))
    return {name.removesuffix(".run") for name in called if name.endswith(".run")}


def run_up_to_start(kind: type[MRJob], arguments: Sequence[str]) -> None:
    """In mrjob, each task runs the file as a script, and so sees the globals that its main block sets."""
    if not (path := kind.mr_job_script()) or not path.endswith(".py"):
        return
    tree = ast.parse(Path(path).read_bytes())
    if kind.__name__ not in names_run_in(tree):
        return
    guards = (node for node in tree.body if isinstance(node, ast.If) and ast.unparse(node.test) in _GUARDS)
    block = ast.Module([statement for guard in guards for statement in guard.body], [])
    with _as_script([path, *arguments]), script_prints_to_stderr():
        exec(compile(block, path, "exec", dont_inherit=True), vars(sys.modules[kind.__module__]))


@contextlib.contextmanager
def _as_script(arguments: list[str]) -> Iterator[None]:
    before, sys.argv, MRJob.mapmill_starts_it = sys.argv, arguments, True
    try:
        with contextlib.suppress(StopBeforeRun):
            yield
    finally:
        sys.argv, MRJob.mapmill_starts_it = before, False
