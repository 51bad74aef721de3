"""Keep a sampling profiler, ours or Dask's, from freezing a worker on Python 3.11.

A profiler calls `sys._current_frames`, which holds the lock on the list of threads. If the garbage
collector runs meanwhile while a thread starts or ends, as a task's often do, the process deadlocks. This is
CPython's issue 106883. From 3.12 on, the collector cannot run there.
"""

from __future__ import annotations

import gc
import sys
import threading
from types import FrameType

_current_frames = sys._current_frames
_switching = threading.RLock()


def current_frames() -> dict[int, FrameType]:
    return _without_collecting() if sys.version_info < (3, 12) else _current_frames()


def _without_collecting() -> dict[int, FrameType]:
    with _switching:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return _current_frames()
        finally:
            if was_collecting:
                gc.enable()


def prevent() -> None:
    if sys.version_info < (3, 12):
        sys._current_frames = _without_collecting
