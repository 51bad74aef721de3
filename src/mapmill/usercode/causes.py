"""Carry the exception that a user's code raised to the calling program, as `JobError.__cause__`.

It is copied as a value is, even within one process. So it is the same wherever the task ran, and its class
is the caller's own and not a task's copy. Its traceback stays behind, because the message has that.
"""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from mapmill.columns.building import from_list
from mapmill.columns.pickling import Call, dumps
from mapmill.model.errors import JobError


def job_error(message: str, cause: BaseException) -> JobError:
    error = JobError(message)
    for copy in _copies(cause):
        with contextlib.suppress(Exception):
            if str(_unpacked(packed := dumps(from_list([copy])))) == str(cause):
                error.packed_cause = packed
                break
    return error


def cause_of(error: JobError) -> BaseException | None:
    """Call it where the calling program's classes are in use."""
    with contextlib.suppress(Exception):  # Its class may be installed only on a cluster's workers.
        return _unpacked(error.packed_cause) if error.packed_cause else None
    return None


def _unpacked(packed: bytes) -> BaseException:
    cause: BaseException = pickle.loads(packed)[0]
    return cause


def _copies(error: BaseException) -> Iterator[Any]:
    """Ways to pickle it, the most faithful first."""
    kind, attributes = type(error), vars(error)
    # Pickle would call __init__ with `args`, which suits only a class that has not changed its parameters.
    if isinstance(kind.__init__, FunctionType):
        yield Call(_rebuilt, kind, error.args, attributes)
    with contextlib.suppress(Exception):  # Pickle would ask copyreg first, where Dask puts a lossy way.
        yield Call(_from_reduced, *error.__reduce__()[:3])
    yield Call(
        _rebuilt, kind, error.args, {name: each for name, each in attributes.items() if _pickles(each)}
    )
    with contextlib.suppress(Exception):
        yield Call(_rebuilt, kind, (str(error),), {})


def _pickles(value: Any) -> bool:
    try:
        dumps(value)
    except Exception:
        return False
    return True


def _from_reduced(make: Any, arguments: tuple[Any, ...], state: Any = None) -> Any:
    error = make(*arguments)
    if state:
        error.__setstate__(state)
    return error


def _rebuilt(kind: type[BaseException], arguments: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    error = kind.__new__(kind)
    error.args = arguments
    vars(error).update(attributes)
    return error
