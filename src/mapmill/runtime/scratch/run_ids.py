"""Run ids. They go in the names of temporary folders, so that a dead run's folders can be found."""

from __future__ import annotations

import os
import platform
import re
import sys
import zlib

#: The host, the PID, the process's start time, and a random number.
RUN_ID_PATTERN = r"[0-9a-f]{8}-\d+-[0-9a-f]{4}-[0-9a-f]{8}"
_made_here: set[str] = set()


def _host() -> str:
    """Identifies the machine and its PID namespace. A container or WSL may share its host's name."""
    numbering = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2] if sys.platform == "linux" else ""
    return f"{zlib.crc32(os.fsencode(platform.node() + numbering)):08x}"


_HOST = _host()


def _start_of(pid: int) -> str:
    """The start time, which tells a process from a later one with its PID. It ignores clock changes."""
    ticks = 0  # On macOS and Linux, psutil's figure moves with the clock.
    if sys.platform == "win32":
        import psutil

        ticks = round(psutil.Process(pid).create_time() * 100)
    elif sys.platform == "linux":
        with open(f"/proc/{pid}/stat", "rb") as status:
            ticks = int(status.read().rpartition(b")")[2].split()[19])  # This is `starttime` in proc(5).
    return f"{ticks % 0x10000:04x}"


def new_run_id() -> str:
    run_id = f"{_HOST}-{os.getpid()}-{_start_of(os.getpid())}-{os.urandom(4).hex()}"
    _made_here.add(run_id)
    return run_id


def is_dead(run_id: str) -> bool:
    """A run on another machine cannot be seen from here, so it counts as alive."""
    if not re.fullmatch(RUN_ID_PATTERN, run_id) or not run_id.startswith(_HOST):
        return False
    _, number, start, _ = run_id.split("-")
    if (pid := int(number)) == os.getpid():
        return run_id not in _made_here
    import psutil

    try:
        return _start_of(pid) != start or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except (psutil.Error, OSError):
        return not psutil.pid_exists(pid)


def is_elsewhere(run_id: str) -> bool:
    return re.fullmatch(RUN_ID_PATTERN, run_id) is not None and not run_id.startswith(_HOST)


def release(run_id: str) -> None:
    """From now on, this process counts the run as dead."""
    _made_here.discard(run_id)
