"""The errors that mapmill raises. Each message is complete, and fit to show to a user as it is."""

from __future__ import annotations

import contextlib
import reprlib
from collections.abc import Iterator
from typing import Any


class MapmillError(Exception):
    exit_code = 1


class UsageError(MapmillError, ValueError):
    """A job or an option is written wrongly."""

    exit_code = 2


class InputError(MapmillError):
    """An input cannot be read."""


class InputMissingError(InputError, FileNotFoundError):
    """An input does not exist, or matches nothing."""


class OutputError(MapmillError):
    """The output cannot be written."""


class OutputExistsError(OutputError, FileExistsError):
    """The output is there already."""


class ScratchError(OutputError):
    """The scratch folder cannot be used."""


class DamagedScratchError(ScratchError):
    """A file there no longer holds what was written to it."""


class JobError(MapmillError):
    """A step failed. If your code raised an exception, a copy of that is the `__cause__`."""

    #: That exception on its way from a task, since pickle drops `__cause__`.
    packed_cause: bytes | None = None


class Terminated(SystemExit):
    """SIGTERM, as an exception, so that a run cleans up on its way out."""

    exit_code = 143


class BadRecordError(ValueError):
    """Raise it in a step to refuse a record or key. Its place and message are shown, with no traceback."""


@contextlib.contextmanager
def os_errors_as(kind: type[MapmillError], lead: str) -> Iterator[None]:
    """Report an OSError in the block as `kind`, with its reason after `lead`."""
    try:
        yield
    except MapmillError:  # Some of ours are OSErrors too.
        raise
    except OSError as error:
        raise kind(f"{lead}: {error.strerror or error}") from None


_BRIEF = reprlib.Repr()
_BRIEF.maxstring = _BRIEF.maxother = 200
_BRIEF.maxdict = _BRIEF.maxlist = _BRIEF.maxtuple = 12


def brief(value: Any) -> str:
    """A repr short enough for a message."""
    return _BRIEF.repr(value)
