"""What a run changes in its process for as long as it lasts."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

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
