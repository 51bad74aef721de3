"""Reading ahead gives a merge the same bytes, in fewer requests that overlap."""

import contextlib
import threading

from mapmill.runtime.scratch.read_ahead import ReadAhead
from mapmill.shuffle.runs import BlockRef
from mapmill.shuffle.spool import Stored

DATA = bytes(range(200))


class Store:
    """It answers only when two requests are waiting."""

    def __init__(self):
        self.requests, self._both = [], threading.Barrier(2)

    def read(self, name, offset, size):
        self.requests.append((offset, size))
        if offset in (0, 100):
            self._both.wait(60)
        return DATA[offset : offset + size]


def test_the_runs_are_fetched_together_in_ranges_that_fit_the_memory():
    runs = [
        [BlockRef((0, b""), 10, Stored("runs", offset, 10, 0)) for offset in range(start, start + 100, 10)]
        for start in (0, 100)
    ]
    with contextlib.closing(ReadAhead(store := Store(), runs, memory=160)) as disk:
        for offset, size in (0, 10), (100, 90), (10, 40), (50, 50), (190, 10):
            assert disk.read("runs", offset, size) == DATA[offset : offset + size]
    assert sorted(store.requests) == [(0, 40), (40, 40), (80, 20), (100, 40), (140, 40), (180, 20)]
