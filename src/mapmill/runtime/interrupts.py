"""Ctrl-C and SIGTERM during a run. Each becomes an exception, so that the run cleans up on its way out.

A step on the calling thread may catch that exception with a bare `except:`, and so lose a record.
So the exception is raised again as soon as the step discards it, and the run still ends.
"""

from __future__ import annotations

import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from mapmill.model.errors import Terminated

_DEFAULTS: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}
#: A second signal is ignored for this long after the first, so that it does not cut the cleanup short.
_SECONDS_TO_CLEAN_UP = 3


class Interrupts:
    """A context around a run. It leaves alone a signal that the program handles or ignores."""

    def __init__(self) -> None:
        self._taken: list[int] = []
        self._received: int | None = None
        self._received_at = 0.0
        self._is_cleaning_up = False
        self._outermost: FrameType | None = None

    def __enter__(self) -> None:
        self._outermost = sys._getframe(1)
        if threading.current_thread() is threading.main_thread():
            self._taken = [number for number, usual in _DEFAULTS.items() if signal.getsignal(number) == usual]
        for number in self._taken:
            signal.signal(number, self._handle)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._is_cleaning_up, self._outermost = True, None
        for number in self._taken:
            signal.signal(number, _DEFAULTS[number])
        if not isinstance(error, KeyboardInterrupt | Terminated):
            self.check()

    def start_cleaning_up(self) -> None:
        """From now on, a signal raises its exception only when the context ends."""
        self._is_cleaning_up = True

    def check(self) -> None:
        """Raise the exception again, in case a step has caught it and kept it."""
        if self._received is not None:
            self._raise()

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._received is None:
            self._received, self._received_at = number, time.monotonic()
            if not self._is_cleaning_up:
                self._raise()
        elif time.monotonic() - self._received_at > _SECONDS_TO_CLEAN_UP:
            self._raise()

    def _raise(self, *_: object) -> NoReturn:
        # A variable would be kept alive by the exception's own traceback, and `_OnDrop` would never fire.
        raise self._exception()

    def _exception(self) -> BaseException:
        error = KeyboardInterrupt() if self._received == signal.SIGINT else Terminated(Terminated.exit_code)
        vars(error)["_on_drop"] = _OnDrop(self._raise_at_next_line)
        return error

    def _raise_at_next_line(self, frame: FrameType | None) -> None:
        """Raise it again on the line after the `except` block, which that block cannot catch."""
        if self._is_cleaning_up or threading.current_thread() is not threading.main_thread():
            return
        while frame and frame is not self._outermost:
            frame.f_trace, frame = self._raise, frame.f_back
        sys.settrace(lambda *_: None)  # Python stops tracing as soon as a trace function raises.


class _OnDrop:
    """Calls a function with the running frame when the exception that holds this object is discarded."""

    def __init__(self, function: Callable[[FrameType | None], None]) -> None:
        self._function = function

    def __del__(self) -> None:
        self._function(sys._getframe().f_back)

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()  # The exception may be pickled, as a process pool does.
