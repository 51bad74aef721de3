"""Say what went wrong in a user's code, in their terms and without the engine's frames."""

from __future__ import annotations

import contextlib
import traceback

from mapmill.columns.arrays import UnwritableError
from mapmill.columns.ops.key_encoding import UnusableKeyError
from mapmill.model.errors import BadRecordError, JobError
from mapmill.usercode.causes import job_error
from mapmill.usercode.files import PACKAGE, is_user_file
from mapmill.usercode.hints import hint_for

KEY_KINDS = "None, numbers, str, bytes, dates, timedeltas or tuples of them"
_ENGINE = PACKAGE, contextlib.__file__


def summary(error: BaseException) -> str:
    if isinstance(error, UnusableKeyError):
        return f"a {error} cannot be sorted; only {KEY_KINDS} can"
    is_complete = isinstance(error, BadRecordError | UnwritableError)
    return str(error) if is_complete else f"{type(error).__name__}: {error}"


def describe(headline: str, error: BaseException, subject: str = "", role: str | None = None) -> str:
    """`subject` is a line that shows the record or key. With the `role` of a step, it may end in a hint."""
    shown = f"\n  {subject}" if subject else ""
    if isinstance(error, BadRecordError | UnusableKeyError | UnwritableError):
        return f"{headline}: {summary(error)}{shown}"
    report = traceback.TracebackException.from_exception(error)
    _drop_engine_frames(report)
    hint = role and hint_for(role, error)
    return f"{headline}{shown}\n{''.join(report.format()).rstrip()}" + (f"\nHint: {hint}." if hint else "")


def failure(headline: str, error: BaseException, subject: str = "", role: str | None = None) -> JobError:
    """The error for a task whose user code raised `error`."""
    return job_error(describe(headline, error, subject, role), error)


def _drop_engine_frames(report: traceback.TracebackException | None) -> None:
    if report is not None:
        report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_ENGINE)]
        _drop_engine_frames(report.__cause__ or report.__context__)


def passed_through_user_code(error: BaseException) -> bool:
    """Whether the error came from user code that the engine called, such as a value's own __str__."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(map(is_user_file, files))
