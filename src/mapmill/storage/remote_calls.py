"""How calls to a remote store's library are made, and how their failures are reported."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mapmill.model.errors import MapmillError
from mapmill.storage.paths import without_secrets
from mapmill.storage.store import FileChangedError, StoreError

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


def in_parallel(request: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Make a request for each item, many at a time. After a failure, no more are started."""
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return list(pool.map(request, items))
    finally:
        pool.shutdown(cancel_futures=True)
