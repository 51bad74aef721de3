"""Save the time that Python would spend on collecting garbage at the start, and on tidying up at the end."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
import sys

_may_exit_at_once = False


def start() -> None:
    gc.set_threshold(500_000)  # Imports create many objects but no garbage.
    atexit.register(_exit)  # It is the first handler, so it runs last.


def imports_are_done() -> None:
    gc.freeze()
    gc.set_threshold(50_000)


def allow_quick_exit() -> None:
    """Only after a command that succeeded and ran none of the user's code, which may leave files open."""
    global _may_exit_at_once
    _may_exit_at_once = True


def _exit() -> None:
    gc.freeze()  # This skips the last collection.
    if _may_exit_at_once:
        with contextlib.suppress(AttributeError, OSError, ValueError):  # The usual way out reports these.
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(0)
