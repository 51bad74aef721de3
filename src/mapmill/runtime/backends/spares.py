"""Worker processes that wait a few seconds for the next round of a loop, with the code that they compiled."""

from __future__ import annotations

import atexit
import contextlib
import hashlib
import os
import sys
import threading
from typing import Any

from mapmill.runtime.planning.plan import Plan
from mapmill.usercode.files import user_modules

_WAITING_SECONDS = 10
_lock = threading.Lock()
#: Each waiting worker, with what it is fit for and the timer that will end it.
_waiting: dict[Any, tuple[str, threading.Timer]] = {}


def fitness_for(plan: Plan) -> str:
    """A digest of all that a worker takes on once, when it starts. It is empty if none may be used twice."""
    if any(step.needs_own_process for step in plan.steps):
        return ""
    with contextlib.suppress(OSError):
        # A worker may have imported one of the user's modules, and it writes to the stderr that it was given.
        edits = [os.stat(module.__file__ or "").st_mtime_ns for module in user_modules()]
        place = os.getcwd(), sorted(os.environ.items()), sys.path, sys.argv, os.fstat(2)[1:3]
        return hashlib.sha256(ascii((plan.settings, plan.worker_imports, edits, place)).encode()).hexdigest()
    return ""


def keep(worker: Any, fitness: str) -> None:
    timer = threading.Timer(_WAITING_SECONDS, _end, [worker])
    timer.daemon = True
    with _lock:
        _waiting[worker] = fitness, timer
        timer.start()


def are_waiting() -> bool:
    return bool(_waiting)


def take(fitness: str) -> Any:
    """A waiting worker that is fit for a job, or None."""
    with _lock:
        worker = next((each for each, (own, _) in _waiting.items() if own == fitness and each.is_alive), None)
        if worker:
            _waiting.pop(worker)[1].cancel()
        return worker


@atexit.register
def dismiss(fitness: str = "", but: int = 0) -> None:
    """End the waiting workers, so that they take none of a job's memory, except `but` that are fit for it."""
    with _lock:
        spared = [worker for worker, (own, _) in _waiting.items() if own == fitness][:but]
        unwanted = [worker for worker in _waiting if worker not in spared]
    for worker in unwanted:
        _end(worker)


def _end(worker: Any) -> None:
    with _lock:
        entry = _waiting.pop(worker, None)
    if entry:
        entry[1].cancel()
        worker.kill()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_waiting.clear)  # They are the parent's.
