"""Keep Ctrl-C working during a call of `re`.

While a pattern backtracks, `re` keeps the GIL, and it looks for signals only on the main thread. On any
other thread, nothing could stop it. So a task's thread hands such a call to the thread that runs the job.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

#: On a task's thread, a function that makes a call on the job's thread and returns its result.
hand_over: ContextVar[Callable[[Callable[[], Any]], Any] | None] = ContextVar("hand_over", default=None)


def interruptibly(function: Callable[..., T], *arguments: Any) -> T:
    """Call a function on the job's thread. Use it only for work that holds the GIL anyway."""
    run = hand_over.get()
    return run(functools.partial(function, *arguments)) if run else function(*arguments)
