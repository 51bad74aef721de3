"""Read runs from remote scratch concurrently, in large ranges, and before the merge asks for them."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import BinaryIO

from mapmill.model.records import record
from mapmill.shuffle.runs import Run
from mapmill.shuffle.spool import Disk, Stored

REQUESTS_AT_ONCE = 16
_LARGEST_RANGE = 8 << 20


@record(frozen=False)
class _Range:
    """Neighbouring blocks of one run, which one request fetches."""

    file: str
    start: int
    stop: int
    following: _Range | None = None
    data: Future[bytes] | None = None


class ReadAhead:
    """A Disk for one merge, which must read each run's blocks once and in order.

    It holds two ranges of each run: the one that is being read, and the next. Together they take about
    `memory` bytes, but a range has at least one block.
    """

    def __init__(self, disk: Disk, runs: Sequence[Run], memory: int) -> None:
        self._disk, self._pool = disk, ThreadPoolExecutor(REQUESTS_AT_ONCE, "mapmill-read")
        self._range_of_block: dict[tuple[str, int], _Range] = {}
        size = min(memory // (2 * len(runs) or 1), _LARGEST_RANGE)
        for run in runs:
            ranges = self._cut([block.ref for block in run if isinstance(block.ref, Stored)], size)
            for earlier, later in pairwise(ranges):
                earlier.following = later
            if ranges:
                self._request(ranges[0])

    def _cut(self, blocks: Sequence[Stored], size: int) -> list[_Range]:
        ranges: list[_Range] = []
        for block in blocks:
            last, stop = ranges[-1] if ranges else None, block.offset + block.size
            if last and (last.file, last.stop) == (block.file, block.offset) and stop - last.start <= size:
                last.stop = stop
            else:
                ranges.append(_Range(block.file, block.offset, stop))
            self._range_of_block[block.file, block.offset] = ranges[-1]
        return ranges

    def _request(self, wanted: _Range) -> Future[bytes]:
        if wanted.data is None:
            wanted.data = self._pool.submit(
                self._disk.read, wanted.file, wanted.start, wanted.stop - wanted.start
            )
        return wanted.data

    def read(self, name: str, offset: int, size: int) -> bytes:
        pieces, stop = [], offset + size
        while offset < stop:
            current = self._range_of_block[name, offset]
            data = self._request(current)
            if current.following:
                self._request(current.following)
            pieces.append(memoryview(data.result())[offset - current.start : stop - current.start])
            if stop >= current.stop:
                current.data = None
            offset = current.stop
        return b"".join(pieces)

    def create(self, prefix: str) -> tuple[str, BinaryIO]:
        return self._disk.create(prefix)

    def damaged(self, name: str) -> Exception:
        return self._disk.damaged(name)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
