"""A record of finished work, from which --resume goes on after the driver was killed."""

from __future__ import annotations

import hashlib
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

from mapmill.columns import pickling
from mapmill.runtime.scratch.folder import FINGERPRINT, ScratchFolder


class Journal:
    """Saves the results of finished tasks and steps in scratch, and finds those of an earlier run.

    A missing or damaged entry only means that its work is done again. On remote scratch, entries are
    written in the background, and tasks that end together share one file.
    """

    def __init__(self, scratch: ScratchFolder, fingerprint: Callable[[], bytes], is_resumed: bool) -> None:
        self._scratch, self._fingerprint = scratch, fingerprint
        self.is_resumed = is_resumed
        #: Whether anything has been written. A quick job never makes its scratch folder.
        self.is_started = is_resumed
        self._unwritten = deque[tuple[bytes, bytes]]()
        self._writing: Future[None] | None = None
        self._writer: Any = None
        #: Whether some of the earlier run's work was found damaged.
        self.has_lost_work = False
        self._earlier: dict[bytes, Any] = {}
        for name in scratch.names("task") if is_resumed else ():
            entries = scratch.get(name)
            self.has_lost_work |= entries is None
            for digest, result in pickle.loads(entries) if entries else ():
                self._earlier[digest] = pickle.loads(result)

    def _start(self) -> None:
        if not self.is_started:
            self._scratch.put(FINGERPRINT, self._fingerprint())
            self.is_started = True

    def save_task(self, task: object, result: Any) -> None:
        self._start()
        self._unwritten.append((_digest(task), pickling.dumps(result)))
        if not self._scratch.is_remote:
            self._write_tasks()
            return
        from concurrent.futures import ThreadPoolExecutor

        self._writer = self._writer or ThreadPoolExecutor(1)
        if self._writing is None or self._writing.running() or self._writing.done():
            self._writing = self._writer.submit(self._write_tasks)

    def _write_tasks(self) -> None:
        if entries := [self._unwritten.popleft() for _ in range(len(self._unwritten))]:
            self._scratch.put(f"task-{os.urandom(8).hex()}", pickle.dumps(entries))

    def find_task(self, task: object) -> Any:
        return self._earlier.pop(_digest(task), None) if self._earlier else None

    def results(self) -> Iterable[Any]:
        """The results of the tasks that the earlier run finished."""
        return self._earlier.values()

    def drop_tasks(self, is_damaged: Callable[[Any], bool]) -> None:
        for digest in [digest for digest, result in self._earlier.items() if is_damaged(result)]:
            del self._earlier[digest]
            self.has_lost_work = True

    def forget_tasks(self) -> None:
        self.close()
        if self.is_started:
            self._earlier.clear()
            self._scratch.remove("task")

    def save(self, name: str, value: Any) -> None:
        self._start()
        self._scratch.put(name, pickling.dumps(value))

    def find(self, name: str) -> Any:
        saved = self._scratch.get(name) if self.is_started else None
        return saved and pickle.loads(saved)

    def setdefault(self, name: str, value: Any) -> Any:
        """What the earlier run saved under this name, or else `value`, which is then saved."""
        if (saved := self.find(name)) is not None:
            return saved
        self.save(name, value)
        return value

    def drop(self, name: str) -> None:
        self._scratch.remove(name)
        self.has_lost_work = True

    def close(self) -> None:
        """Wait until the entries that are being written in the background are done."""
        if self._writer:
            self._writer.shutdown()
            self._writer = None


def _digest(task: object) -> bytes:
    """A task is identified by its repr, which includes the names of the files that it reads."""
    return hashlib.sha256(ascii(task).encode()).digest()
