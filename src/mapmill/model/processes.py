"""End a child process together with everything that it started."""

from __future__ import annotations

import contextlib
import subprocess
from typing import Any

import psutil


def descendants_of(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def kill_all(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.Error):  # It may have ended by itself.
            process.kill()


def kill_tree(process: subprocess.Popen[Any]) -> None:
    """Kill the process and its descendants, if it is still running, and wait for it to end."""
    if process.poll() is None:
        # List them while their parent lives, and kill it first, so that it cannot react to their deaths.
        descendants = descendants_of(process.pid)
        process.kill()
        kill_all(descendants)
        process.wait()
