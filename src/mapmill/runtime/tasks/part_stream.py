"""Write a part file while its reduce task is still running, so that its chunks never go to scratch."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from queue import SimpleQueue
from typing import Any

from mapmill.runtime.output.parts import Part
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.tasks.attempt import Cancelled, TaskAttempt
from mapmill.runtime.tasks.write_task import WriteTask

_WAITING_CHUNKS = 4


class PartStream:
    """Within its `with` block, the part's chunks go to a write task that runs on a second thread.

    A part that gets no chunks is left for the write phase, since it needs the layout of the other parts.
    """

    def __init__(self, write: WriteTask, part: Part, attempt: TaskAttempt) -> None:
        self._write, self._part, self._attempt = write, part, attempt
        self._chunks, self._room = SimpleQueue[Chunk | None](), threading.Semaphore(_WAITING_CHUNKS)
        self._thread = ThreadPoolExecutor(1, "mapmill-write")
        self._writing: Future[None] | None = None
        self._has_failed = False

    def __enter__(self) -> None:
        self._attempt.streams[self._part] = self._add

    def _add(self, chunk: Chunk) -> None:
        if self._writing is None:
            parts: Any = [(self._part, self._arriving())]
            self._writing = self._thread.submit(replace(self._write, parts=parts).run, self._attempt)
        while not self._room.acquire(timeout=0.1):
            if self._writing.done():
                self._writing.result()  # It has failed, and this raises its error.
        self._chunks.put(chunk)

    def _arriving(self) -> Iterator[Chunk]:
        while chunk := self._chunks.get():
            self._room.release()
            yield chunk
        if self._has_failed:
            raise Cancelled

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._has_failed = kind is not None
        self._chunks.put(None)
        self._thread.shutdown()
        if self._writing and not self._has_failed:
            self._writing.result()
            del self._attempt.result.parts[self._part]
