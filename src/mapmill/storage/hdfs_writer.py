"""Write a file in HDFS so that a call which never returns cannot hang the job.

hdfs-native waits in native code, where neither a signal nor a timeout of ours can reach it, and some of
its waits have no limit: sending to a DataNode that has stopped reading is one. So each call runs in a
thread that can be left behind. If one stalls, a new client takes the file's lease, which shuts the old
writer out, and appends whatever had not been stored.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from mapmill.storage.store import StoreError

#: The library gives up on a silent DataNode after 60 s and tries the others, so it gets longer than that.
_STALL_SECONDS: float = 90
_LEASE_SECONDS = 60
_PIECE_BYTES = 1 << 20
#: The library queues up to 200 packets of 64 KiB that no DataNode has confirmed.
_KEPT_BYTES = 14 << 20


class _StalledError(StoreError):
    pass


def _within_time(call: Callable[..., Any], *arguments: Any) -> Any:
    future: Future[Any] = Future()

    def run() -> None:
        try:
            future.set_result(call(*arguments))
        except BaseException as error:  # A panic in the library is not an Exception.
            future.set_exception(error)

    threading.Thread(target=run, name="mapmill-hdfs", daemon=True).start()
    if not wait([future], _STALL_SECONDS).done:
        raise _StalledError(None, f"HDFS did not answer for {_STALL_SECONDS} s")
    return future.result()


class HdfsWriter:
    """Takes over a file that the library has opened. After a failure it never calls the library again."""

    def __init__(self, file: Any, path: str, new_client: Callable[[], Any]) -> None:
        self._file, self._path, self._new_client = file, path, new_client
        self._pending = bytearray()
        #: The last pieces that were handed to the library, and the offset at which they end.
        self._kept: deque[bytes] = deque()
        self._kept_size = self._sent = 0

    def write(self, data: bytes) -> None:
        rest = memoryview(data)
        while len(rest) >= (room := _PIECE_BYTES - len(self._pending)):
            self._pending += rest[:room]
            rest = rest[room:]
            self._send(is_last=False)
        self._pending += rest

    def close(self) -> None:
        if self._file is not None:
            self._send(is_last=True)

    def _send(self, is_last: bool) -> None:
        piece, self._pending = bytes(self._pending), bytearray()
        while self._kept_size > _KEPT_BYTES:
            self._kept_size -= len(self._kept.popleft())
        self._kept.append(piece)
        self._kept_size += len(piece)
        self._sent += len(piece)
        file, self._file = self._file, None
        try:
            _within_time(_write, file, piece, is_last)
        except _StalledError:
            file, piece = self._reopen()
            _within_time(_write, file, piece, is_last)
        self._file = None if is_last else file

    def _reopen(self) -> tuple[Any, bytes]:
        """The file, opened for appending by a new client, and the bytes that it lacks."""
        client, deadline = self._new_client(), time.monotonic() + _LEASE_SECONDS
        while not _within_time(client.recover_lease, self._path):
            if time.monotonic() > deadline:
                raise StoreError(None, "a write to HDFS stalled, and the file could not be reopened")
            time.sleep(4)  # Each request starts the recovery afresh, and a DataNode reports every 3 s.
        lacking = self._sent - _within_time(client.get_file_info, self._path).length
        if not 0 <= lacking <= self._kept_size:
            raise StoreError(None, "a write to HDFS stalled, and part of the file was lost")
        return _within_time(client.append, self._path), b"".join(self._kept)[self._kept_size - lacking :]


def _write(file: Any, data: bytes, is_last: bool) -> None:
    file.write(data)
    if is_last:
        file.close()
