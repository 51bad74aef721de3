"""A record of finished work, from which --resume goes on after the driver was killed."""

from __future__ import annotations

import hashlib
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any

import cloudpickle

from mapmill.runtime.scratch.folder import FINGERPRINT, ScratchFolder


class Journal:
    """On remote scratch it writes in the background, so tasks that end together share a file."""

    def __init__(self, scratch: ScratchFolder, fingerprint: Callable[[], bytes], resumed: bool) -> None:
        self._scratch, self._fingerprint, self.is_started = scratch, fingerprint, resumed
        self._unwritten = deque[tuple[bytes, bytes]]()
        self._writing: Future[None] | None = None
        self._writer: Any = None
        #: Whether some of the earlier run's work was found damaged.
        self.has_lost_work = False
        self._earlier: dict[bytes, Any] = {}
        for name in scratch.names("task") if resumed else ():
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
        self._unwritten.append((_digest(task), cloudpickle.dumps(result)))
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
        """Those of the earlier run's tasks."""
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
        self._scratch.put(name, cloudpickle.dumps(value))

    def find(self, name: str) -> Any:
        saved = self._scratch.get(name) if self.is_started else None
        return saved and pickle.loads(saved)

    def drop(self, name: str) -> None:
        self._scratch.remove(name)
        self.has_lost_work = True

    def close(self) -> None:
        """Wait for the writing. An entry that could not be written only means that its task runs again."""
        if self._writer:
            self._writer.shutdown()
            self._writer = None


def _digest(task: object) -> bytes:
    """A task is known by its repr, which names the very files that it reads."""
    return hashlib.sha256(ascii(task).encode()).digest()
