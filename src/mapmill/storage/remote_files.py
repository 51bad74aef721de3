"""The file objects through which a remote store is read and written."""

from __future__ import annotations

import io
import os
from collections.abc import Callable
from typing import Any

from mapmill.storage.remote_calls import as_os_errors, retried
from mapmill.storage.store import StoreError

UPLOAD_BYTES = 16 << 20
_LEAST_READ, _MOST_READ_AHEAD = 64 << 10, 4 << 20


class RangeReader(io.BufferedIOBase):
    """A remote file that is read by byte ranges. A range that comes back short is an error.

    The read-ahead starts small and doubles while the file is read in order, so a look at one place is
    cheap and a scan needs few requests. fsspec's read-ahead has one fixed size, which suits only one of
    these, and its adaptive cache fetches in the background, beyond the end of a task's split.
    """

    def __init__(
        self, fetch: Callable[[int, int], bytes], size: int, file: Any = None, store: Any = None
    ) -> None:
        """`fetch` takes an offset and a size. `file` is closed with this one."""
        self._read_range, self._size, self._file = fetch, size, file
        self._store = store  # This keeps an archive open, since it closes when nothing refers to it.
        self._position = self._start = 0
        self._buffer = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def peek(self, size: int = 1) -> bytes:
        data = self.read(max(size, 1 << 10))
        self._position -= len(data)
        return data

    def read(self, size: int | None = -1) -> bytes:
        stop = self._size if size is None or size < 0 else min(self._position + size, self._size)
        if stop <= self._position:
            return b""
        end = self._start + len(self._buffer)
        if self._start <= self._position <= end < stop:
            ahead = min(2 * len(self._buffer), _MOST_READ_AHEAD)
            kept = self._buffer[self._position - self._start :]
            self._start, self._buffer = self._position, kept + self._fetch(end, max(stop, end + ahead))
        elif not self._start <= self._position < end:
            self._start, self._buffer = self._position, self._fetch(self._position, stop)
        start, self._position = self._position, stop
        return self._buffer[start - self._start : stop - self._start]

    read1 = read

    @retried
    def _fetch(self, start: int, stop: int) -> bytes:
        size = min(max(stop - start, _LEAST_READ), self._size - start)
        data = self._read_range(start, size)
        if len(data) != size:
            raise StoreError(None, f"asked for {size} bytes at {start}, and got {len(data)}")
        return data

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        super().close()


class RemoteWriter(io.BufferedIOBase):
    """A library's file that is open for writing, with its failures turned into OSErrors."""

    def __init__(self, file: Any) -> None:
        self._file, self._written = file, 0

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._written

    @as_os_errors()
    def write(self, data: Any) -> int:
        data = bytes(data)
        self._file.write(data)
        self._written += len(data)
        if self._written > 500 * UPLOAD_BYTES:  # Object stores limit the number of pieces in an upload.
            self._file.blocksize = self._written // 500
        return len(data)

    @as_os_errors()
    def close(self) -> None:
        if not self.closed:
            super().close()
            self._file.close()
