"""How calls to a remote store's library are made, and how their failures are reported."""

from __future__ import annotations

import contextlib
import functools
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from mapmill.model.errors import MapmillError
from mapmill.storage.paths import without_secrets
from mapmill.storage.store import FileChangedError, StoreError

P = ParamSpec("P")
T = TypeVar("T")

#: The statuses with which an HTTP server says that it is busy or briefly out of order.
BUSY_STATUSES = {408, 429, 500, 502, 503, 504}
_RETRY_PAUSES: tuple[float, ...] = 0.25, 0.5, 1, 2, 4, 8, 8
_RETRY_SECONDS = 60
#: Once a call has run out of tries, the following ones get none until this time. A job that fails
#: because its store is down would otherwise wait again for each step of its clean-up.
_no_retries_until = 0.0
#: Jitter must not draw from the generator that the user's code may have seeded.
_JITTER = random.SystemRandom()
#: Python's and botocore's classes, by name because botocore may not be installed.
_CONNECTION_ERRORS = {"ConnectionError", "TimeoutError", "HTTPClientError"}
_REQUESTS_AT_ONCE = 32
_LASTING_ERRORS = FileNotFoundError, FileExistsError, PermissionError, IsADirectoryError, NotADirectoryError
#: hdfs-native passes most of a NameNode's refusals on as text: a Java class, a message and a stack trace.
_JAVA_ERROR = re.compile(r"(?:fatal )?RPC error: [\w.]+\.([\w$]+) (.*)")
_LASTING_JAVA_ERRORS = re.compile(
    r"Quota|AccessControl|Authorization|ParentNotDirectory|InvalidPath|PathComponentTooLong|MaxDirectoryItems"
)


@contextlib.contextmanager
def as_os_errors() -> Iterator[None]:
    """Turn any library's error into an OSError of one line. All but the lasting kinds become StoreError."""
    try:
        yield
    except (MapmillError, MemoryError, ImportError, StoreError, FileChangedError):
        raise
    except Exception as error:
        kind = next((kind for kind in _LASTING_ERRORS if isinstance(error, kind)), StoreError)
        text = getattr(error, "strerror", None) or str(error) or type(error).__name__
        if java := _JAVA_ERROR.match(text):
            kind, text = PermissionError if _LASTING_JAVA_ERRORS.search(java[1]) else kind, java[2]
        if kind is FileNotFoundError:
            text = "No such file or directory"
            # fsspec also raises FileNotFoundError when a web server is down.
            if isinstance(error.__cause__, OSError) and not isinstance(error.__cause__, FileNotFoundError):
                kind, text = StoreError, str(error.__cause__)
        raise kind(None, without_secrets(text.partition("\n")[0])) from None


def retried(call: Callable[P, T]) -> Callable[P, T]:
    """For a call that is safe to repeat: `as_os_errors`, with backoff while the store is busy or away.

    botocore's own retries are not enough. They end after three tries within a fraction of a second, and
    many requests that fail together use up a quota that they share.
    """

    @functools.wraps(call)
    def with_retries(*arguments: P.args, **options: P.kwargs) -> T:
        global _no_retries_until
        pauses, deadline = iter(_RETRY_PAUSES), time.monotonic() + _RETRY_SECONDS
        with as_os_errors():
            while True:
                try:
                    return call(*arguments, **options)
                except Exception as error:
                    if not _may_pass(error) or time.monotonic() < _no_retries_until:
                        raise
                    if (pause := next(pauses, None)) is None or time.monotonic() > deadline:
                        _no_retries_until = time.monotonic() + _RETRY_SECONDS
                        raise
                time.sleep(pause * _JITTER.uniform(0.5, 1.5))

    return with_retries


def _may_pass(error: BaseException | None) -> bool:
    """Whether an error, or one that led to it, is a lost connection or a busy server."""
    if error is None or isinstance(error, (StoreError, *_LASTING_ERRORS)):  # A StoreError has had its tries.
        return False
    if status := _s3_response(error).get("ResponseMetadata", {}).get("HTTPStatusCode"):
        return status in BUSY_STATUSES
    if {kind.__name__ for kind in type(error).__mro__} & _CONNECTION_ERRORS:
        return True
    return _may_pass(error.__cause__ or error.__context__)


def _s3_response(error: BaseException | None) -> dict[str, Any]:
    response = getattr(error, "response", None)
    return response if isinstance(response, dict) else {}


def s3_error_code(error: OSError) -> str | None:
    """s3fs raises an OSError from botocore's error, which has S3's answer."""
    code: str | None = _s3_response(error.__cause__).get("Error", {}).get("Code")
    return code


def in_parallel(request: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Make a request for each item, many at a time. After a failure, no more are started."""
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return list(pool.map(request, items))
    finally:
        pool.shutdown(cancel_futures=True)
