"""Failures to write a result to standard output."""

from __future__ import annotations

import contextlib
import errno
import sys
from collections.abc import Iterator

from mapmill.model.errors import OutputError


@contextlib.contextmanager
def writing_to_stdout() -> Iterator[None]:
    """A closed pipe raises BrokenPipeError, which ends a command quietly. Other failures get a message."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if sys.platform == "win32" and error.errno == errno.EINVAL:  # Windows reports a closed pipe so.
            raise BrokenPipeError(errno.EPIPE, error.strerror) from None
        raise OutputError(f"cannot write to standard output: {error.strerror}") from None
