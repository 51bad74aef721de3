"""What a run changes in its process for as long as it lasts."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

from mapmill.model.errors import Terminated

_lock = threading.Lock()
_stdouts: list[Any] = []


@contextlib.contextmanager
def print_to_stderr() -> Iterator[None]:
    """Like redirect_stdout, but right also when runs in several threads end out of turn."""
    with _lock:
        _stdouts.append(sys.stdout)
        sys.stdout = sys.stderr
    try:
        yield
    finally:
        with _lock:
            sys.stdout = _stdouts.pop()


@contextlib.contextmanager
def sigterm_as_exception() -> Iterator[None]:
    def terminate(*_: object) -> None:
        raise Terminated(Terminated.exit_code)

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
