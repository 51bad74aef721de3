"""What a worker process does: load a job's plan, then run and answer each task that the driver sends."""

from __future__ import annotations

import contextlib
import gc
import linecache
import os
import pickle
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO, NoReturn

from mapmill.columns import pickling
from mapmill.model.errors import JobError, MapmillError
from mapmill.model.processes import descendants_of, kill_all
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.tasks.attempt import WorkerState
from mapmill.runtime.tasks.running import AttemptLostError, run_task
from mapmill.usercode import tracebacks
from mapmill.usercode.worker_imports import import_for_settings

READY = b"mapmill worker\n"


def serve() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The driver answers Ctrl-C, and ends the workers.
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    requests, answers = _take_pipes()
    gc.freeze()  # Imports made many objects and no garbage, so the collector has been off until now.
    gc.enable()
    gc.set_threshold(50_000)  # Steps make many short-lived tuples, and few cycles.
    inbox = queue.SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    answers.write(READY)
    answers.flush()
    state: list[WorkerState] = []

    def obey() -> Any:
        request = pickle.loads(inbox.get())
        if not callable(request):
            return run_task(state[0], request)
        state.clear()  # What the last job cached goes before the next job's plan is loaded.
        return state.append(_load(request))

    while True:
        _answer(answers, obey)


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Move the driver's pipes out of the way, so that a step reads nothing and prints to stderr."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    if sys.stderr is None:  # Under pythonw.exe, which IDLE uses.
        sys.stderr = os.fdopen(nothing, "w", encoding="utf-8", errors="backslashreplace")
    os.dup2(sys.stderr.fileno(), 1)
    sys.stdout = sys.stderr
    return pipes


def _listen(requests: BinaryIO, inbox: queue.SimpleQueue[bytes]) -> NoReturn:
    """Read requests, also while a task runs. If the pipe closes, the driver has died, so we exit too."""
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(requests))
    kill_all(descendants_of(os.getpid()))
    os._exit(1)


def _load(load_plan: Callable[[], Plan]) -> WorkerState:
    try:
        plan = load_plan()
        linecache.cache.update(plan.sources)
        import_for_settings(plan.worker_imports)
        plan.settings.apply_to_process()
    except BaseException as error:
        raise JobError(tracebacks.describe("a worker could not load the job", error)) from None
    return WorkerState(plan)


def _answer(answers: BinaryIO, compute: Callable[[], Any]) -> None:
    try:
        answer = compute()
    except (MapmillError, AttemptLostError, KeyboardInterrupt) as error:  # A step may raise that too.
        answer = error
    except Exception:
        answer = RuntimeError(f"a worker failed:\n{traceback.format_exc()}")
    sys.stderr.flush()
    try:
        answers.write(pickling.dumps(answer))
        answers.flush()
    except OSError:  # The driver has died.
        os._exit(1)
