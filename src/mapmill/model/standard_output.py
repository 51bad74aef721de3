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


def script_prints_to_stderr() -> contextlib.AbstractContextManager[object]:
    """Send the script's prints to stderr, through a file object of their own.

    Scripts often wrap sys.stdout to change its encoding, which closes the original object.
    """
    return contextlib.redirect_stdout(open(2, "w", 1, sys.stderr.encoding, sys.stderr.errors, closefd=False))
