"""Send what steps print to stderr, and leave the rest of the caller's program its stdout."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

_in_task = ContextVar("in_task", default=False)


class _Switch:
    """Stands in for sys.stdout while a job runs, and picks the stream for each use."""

    def __init__(self, stdout: Any) -> None:
        self.stdout = stdout
        # If the caller has one thread, any other that appears was started by a step.
        self._only_thread = threading.current_thread() if threading.active_count() == 1 else None
        self.runs = 0

    def __getattr__(self, name: str) -> Any:
        is_steps_thread = self.runs and self._only_thread not in (None, threading.current_thread())
        return getattr(sys.stderr if _in_task.get() or is_steps_thread else self.stdout, name)


_lock = threading.Lock()


@contextlib.contextmanager
def switched() -> Iterator[None]:
    """For the length of a run. Runs in several threads share one switch, and the last takes it away."""
    if sys.stdout is None or sys.stderr is None:  # Under pythonw.exe.
        yield
        return
    with _lock:
        switch = sys.stdout if isinstance(sys.stdout, _Switch) else _Switch(sys.stdout)
        sys.stdout = switch
        switch.runs += 1
    try:
        yield
    finally:
        with _lock:
            switch.runs -= 1
            if not switch.runs and sys.stdout is switch:
                sys.stdout = switch.stdout


@contextlib.contextmanager
def to_stderr() -> Iterator[None]:
    """For the length of a task, in its thread."""
    before = _in_task.set(True)
    try:
        yield
    finally:
        _in_task.reset(before)
