"""The file objects through which a remote store is read and written."""

from __future__ import annotations

import io
import os
from collections import deque
from collections.abc import Callable, Generator
from itertools import pairwise
from typing import Any

from mapmill.storage.compression import in_threads
from mapmill.storage.remote_calls import as_os_errors, retried
from mapmill.storage.store import StoreError

UPLOAD_BYTES = 16 << 20
_LEAST_READ, _MOST_READ_AHEAD = 64 << 10, 4 << 20
#: S3 serves a range fastest if it matches the pieces of the upload, which most tools make this large.
_SCANNED_RANGE = 8 << 20


class RangeReader(io.BufferedIOBase):
    """A remote file that is read by byte ranges. A range that comes back short is an error.

    The read-ahead starts small and doubles while the file is read in order, so a look at one place is
    cheap and a scan needs few requests. fsspec's read-ahead has one fixed size, which suits only one of
    these, and its adaptive cache fetches in the background, beyond the end of a task's split.
    """

    def __init__(
        self,
        fetch: Callable[[int, int], bytes],
        size: int,
        file: Any = None,
        store: Any = None,
        threads: int = 1,
    ) -> None:
        """`fetch` takes an offset and a size, and may run on `threads` threads. Closing closes `file`."""
        self._read_range, self._size, self._file, self._threads = fetch, size, file, threads
        self._store = store  # This keeps an archive open, since it closes when nothing refers to it.
        self._position = self._start = 0
        self._buffer = b""
        #: The ranges that `fetch_ahead` has still to deliver, and their bytes.
        self._expected = deque[tuple[int, int]]()
        self._arriving: Generator[bytes] | None = None

    def fetch_ahead(self, start: int, stop: int) -> None:
        """Say that these bytes will be read, more or less in order.

        Threads then fetch the next large ranges while the caller works on the one before. Any other
        read still gets the right bytes, but ends that.
        """
        self._stop_fetching_ahead()
        stop = min(stop, self._size)
        # The first and last ranges are not short, since a reader looks around at both ends of its piece.
        first_cut = -(-(start + _LEAST_READ) // _SCANNED_RANGE) * _SCANNED_RANGE
        cuts = range(first_cut, stop - _SCANNED_RANGE * 5 // 8, _SCANNED_RANGE)
        self._expected.extend(pairwise([start, *cuts, stop]))
        self._arriving = in_threads(lambda ends: self._fetch(*ends), list(self._expected), self._threads)

    def _stop_fetching_ahead(self) -> None:
        """This waits for the threads, since most libraries' files can serve only one request at a time."""
        if self._arriving:
            self._arriving.close()
        self._arriving = None
        self._expected.clear()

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
        pieces = []
        while self._position < stop:
            if not 0 <= self._position - self._start < len(self._buffer):
                self._start, self._buffer = self._next_buffer(stop)
            pieces.append(memoryview(self._buffer)[self._position - self._start : stop - self._start])
            self._position += len(pieces[-1])
        return b"".join(pieces)

    read1 = read

    def _next_buffer(self, stop: int) -> tuple[int, bytes]:
        """An offset and the bytes there, which include the position, for a read that ends at `stop`."""
        start = self._position
        if self._arriving and self._expected and start in range(*self._expected[0]):
            arriving, self._arriving = self._arriving, None  # If it fails, it has no more to give.
            data, self._arriving = next(arriving), arriving
            return self._expected.popleft()[0], data
        self._stop_fetching_ahead()
        is_in_order = start == self._start + len(self._buffer)
        ahead = min(2 * len(self._buffer), _MOST_READ_AHEAD) if is_in_order else 0
        return start, self._fetch(start, min(max(stop, start + ahead, start + _LEAST_READ), self._size))

    @retried
    def _fetch(self, start: int, stop: int) -> bytes:
        size = stop - start
        data = self._read_range(start, size)
        if len(data) != size:
            raise StoreError(None, f"asked for {size} bytes at {start}, and got {len(data)}")
        return data

    def close(self) -> None:
        self._stop_fetching_ahead()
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
