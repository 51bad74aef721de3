"""Import Dask, and turn its failures into errors that a user can read."""

from __future__ import annotations

import contextlib
import gc
import threading
from collections.abc import Callable, Iterator

from mapmill.model.errors import JobError, MapmillError, UsageError
from mapmill.model.messages import how_to_install
from mapmill.runtime.tasks.running import OutageError

__all__ = ["briefly", "distributed", "talking_to_dask"]

_was_collecting = gc.isenabled()
try:
    gc.disable()  # Importing Dask makes many objects, which the collector would scan again and again.
    import distributed
except ImportError:
    raise UsageError(f"--cluster needs Dask, which is not installed: {how_to_install('cluster')}") from None
finally:
    if _was_collecting:
        gc.enable()

_FAREWELL_SECONDS = 10


@contextlib.contextmanager
def talking_to_dask(trouble: str = "lost the cluster") -> Iterator[None]:
    try:
        yield
    except MapmillError:
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, OSError) and error.__cause__ else error
        try:
            raise OutageError(str(cause) or "its scheduler is gone")
        except OutageError as outage:
            raise JobError(f"{trouble}: {outage}") from None


def briefly(call: Callable[[], object]) -> None:
    """Make a call during cleanup, but do not wait long, because a lost scheduler would never answer."""

    def quietly() -> None:
        with contextlib.suppress(Exception):
            call()

    thread = threading.Thread(target=quietly, daemon=True)
    thread.start()
    thread.join(_FAREWELL_SECONDS)
