"""--profile: look at a thread's stack every few milliseconds, and note what it is doing."""

from __future__ import annotations

import contextlib
import dis
import functools
import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from mapmill.kernels.kernel import Kernel
from mapmill.model.events import Activity
from mapmill.runtime.tasks.profiler_deadlock import current_frames
from mapmill.usercode.files import PACKAGE, is_user_file

_INTERVAL = 0.003
#: The sampler needs the GIL. If it had to wait long for that, it would mostly see the code that lets go.
_SWITCH_INTERVAL = 0.0002
_COMPILED, _CALLING = "compiled", "calling the functions, and taking their pairs"
_SHUFFLING, _READING, _WRITING = "sorting, combining and merging", "reading input", "writing output"
#: What the engine is doing, by the start of a file's path. The innermost frame that is listed decides.
_ENGINE = {
    "compiler/running.py": _COMPILED,
    **dict.fromkeys(["compiler/", "kernels/translate", "kernels/linker", "kernels/cache"], "compiling"),
    **dict.fromkeys(["formats/encoding.py", "runtime/output/", "runtime/tasks/folder_sorter"], _WRITING),
    "runtime/tasks/attempt.py": _WRITING,
    **dict.fromkeys(["shuffle/", "runtime/tasks/map_output.py", "runtime/tasks/reduce_task.py"], _SHUFFLING),
    "runtime/tasks/map_task.py": _READING,
    "formats/rows/lazy_dicts.py": _READING,
    **dict.fromkeys(
        ["runtime/tasks/stage_runner", "runtime/tasks/collector", "runtime/tasks/compiled_"], _CALLING
    ),
    "runtime/planning/": "planning",
    "jobs/": "the built-in job's own work",
    "compat/": "Streaming commands and mrjob's protocols",
}
_KERNEL_CALL = Kernel.__call__.__code__
#: These are part of running compiled code when that calls them, and of compiling otherwise.
_USED_BY_COMPILED_CODE = tuple(f"compiler/{name}.py" for name in ("inputs", "outputs", "buffer"))
#: The driver is there while it waits for tasks, or runs one itself. Each task has its own sampler.
_WAITING = "runtime/scheduling/scheduler.py"
_DECODING = "runtime/scheduling/one_large_file.py"


class Sampler:
    """Samples the thread that enters it, below the frame that does so."""

    def __init__(self) -> None:
        self.seconds: defaultdict[Activity, float] = defaultdict(float)
        #: The function that the thread's compiled code stands for.
        self.compiled: Any = None
        self._done = threading.Event()

    def __enter__(self) -> Sampler:
        self._target, self._root = threading.get_ident(), sys._getframe(1)
        self._thread = threading.Thread(target=self._sample, args=[time.perf_counter()], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()
        del self._root

    def _sample(self, last: float) -> None:
        with _switching_often():
            while not self._done.wait(_INTERVAL):
                # One long call can keep the GIL, so a sample stands for all the time since the last one.
                activity, now = self._activity(), time.perf_counter()
                if activity:
                    self.seconds[activity] += now - last
                last = now

    def _activity(self) -> Activity | None:
        frames = current_frames()
        stack = list(self._stack(frames.get(self._target)))
        files = list(map(_engine_file, stack))
        if _WAITING in files:
            return Activity(_READING) if _DECODING in files[: files.index(_WAITING)] else None
        if any(frame.f_code.co_name == "_call_on_job_thread" for frame in stack):
            handed = list(self._stack(frames.get(threading.main_thread().ident or 0)))
            stack = handed if any(frame.f_code.co_name == "_answer" for frame in handed) else stack
        for frame in stack:
            if _is_users(frame):
                code = frame.f_code
                return Activity(code.co_name, code.co_filename, frame.f_lineno or _line_after_jump(frame))
            if (path := _engine_file(frame)) and not path.startswith(_USED_BY_COMPILED_CODE):
                for start, work in _ENGINE.items():
                    if path.startswith(start):
                        return self._compiled_activity() if work == _COMPILED else Activity(work)
        return Activity("other work")

    def _stack(self, frame: FrameType | None) -> Iterator[FrameType]:
        while frame is not None and frame is not self._root:
            yield frame
            frame = frame.f_back

    def _compiled_activity(self) -> Activity:
        function = self.compiled
        while hasattr(function, "func"):  # It is a partial.
            function = function.func
        code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
        if code is None:
            return Activity("planning")  # The driver tries each function on the first records.
        return Activity(code.co_name, code.co_filename, code.co_firstlineno, is_compiled=True)


def _engine_file(frame: FrameType) -> str:
    path = frame.f_code.co_filename
    return path[len(PACKAGE) :].replace(os.sep, "/") if path.startswith(PACKAGE) else ""


def _is_users(frame: FrameType) -> bool:
    """A step may also come from an installed package or a prompt. Then its own frame is all that counts."""
    code, caller = frame.f_code, frame.f_back
    if not caller or (caller.f_code is not _KERNEL_CALL and _engine_file(caller) != "kernels/cpython.py"):
        return is_user_file(code.co_filename)
    # The kernel that calls a step keeps the GIL, so its time shows up just as the step starts or resumes.
    is_resuming = code.co_code[max(frame.f_lasti, 0)] == dis.opmap["RESUME"]
    return not is_resuming and not code.co_filename.startswith(PACKAGE)


def _line_after_jump(frame: FrameType) -> int:
    """Python 3.11 gives no line to the jump at the end of some loops. That counts for the loop's first."""
    lines = _jump_lines(frame.f_code)
    return lines.get(frame.f_lasti) or frame.f_code.co_firstlineno


@functools.lru_cache(maxsize=64)
def _jump_lines(code: CodeType) -> dict[int, int | None]:
    instructions = list(dis.get_instructions(code))
    lines = {each.offset: each.positions.lineno for each in instructions if each.positions}
    return {each.offset: lines.get(each.argval) for each in instructions if "JUMP" in each.opname}


_samplers: list[float] = []
_lock = threading.Lock()


@contextlib.contextmanager
def _switching_often() -> Iterator[None]:
    """The interval is the whole process's, so the last sampler to end puts it back."""
    with _lock:
        _samplers.append(_samplers[0] if _samplers else sys.getswitchinterval())
        sys.setswitchinterval(_SWITCH_INTERVAL)
    try:
        yield
    finally:
        with _lock:
            before = _samplers.pop()
            if not _samplers:
                sys.setswitchinterval(before)
