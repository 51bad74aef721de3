"""The memory of one running copy of a compiled function.

    static data | captured tables | the batch's text | the arena | slack

Arrays of numbers are not copied in. A word of static data holds each one's distance from the buffer's start.
"""

from __future__ import annotations

import functools
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapmill.compiler.emitter import Entries, StaticData
from mapmill.compiler.native.memory import ARENA, ASCII_BYTES, END, SLACK, TOP
from mapmill.kernels.kernel import address_of_data

_SMALLEST_ARENA = 256 << 10
_filling_a_page = threading.Lock()


@functools.lru_cache(maxsize=4096)
def _page(entries_of: Entries, number: int) -> NDArray[np.int64]:
    """The entries for ASCII are in the table itself, so the first page only has room for them."""
    skipped = 0 if number else 128
    characters = "".join(map(chr, range((number << 8) + skipped, (number + 1) << 8)))
    return np.array([*[0] * skipped, *entries_of(characters)], np.int64)


class Buffer:
    def __init__(self, data: StaticData) -> None:
        self.data = data
        self._arrays: dict[int, NDArray[Any]] = {}
        #: Where the data ends that lasts from batch to batch, and where the present batch's ends.
        self._kept = self._filled = data.size
        self.bytes = np.zeros(data.size, np.uint8)
        for address, content in data.contents.items():
            self.bytes[address : address + len(content)] = np.frombuffer(content, np.uint8)
        self.resize_arena(_SMALLEST_ARENA)
        for address, array in data.shared_arrays.items():
            self.point(address, array)

    def __getitem__(self, address: int) -> int:
        return int(self._words[address >> 3])

    def __setitem__(self, address: int, word: int) -> None:
        self._words[address >> 3] = word

    @property
    def arena_bytes(self) -> int:
        return len(self.bytes) - SLACK - self._filled

    def resize_arena(self, size: int) -> None:
        larger = np.empty(-(-(self._filled + size + SLACK) // 8) * 8, np.uint8)
        larger[: self._filled] = self.bytes[: self._filled]
        self.bytes, self._words, self.start = larger, larger.view(np.int64), address_of_data(larger)
        self[ARENA], self[END] = self._filled, len(larger) - SLACK
        for address, array in list(self._arrays.items()):
            self.point(address, array)

    def point(self, address: int, array: NDArray[Any]) -> None:
        """Make the word at this address lead to the array, which must be contiguous."""
        self._arrays[address], self[address] = array, address_of_data(array) - self.start

    def array_at(self, address: int) -> NDArray[Any]:
        return self._arrays[address]

    def start_batch(self) -> None:
        self[ARENA] = self._filled = self._kept

    def copy_in(self, text: NDArray[np.uint8]) -> int:
        """Its address, which holds until the next batch."""
        if self.arena_bytes < len(text) + _SMALLEST_ARENA:
            self.resize_arena(len(text) + max(len(text) // 4 + _SMALLEST_ARENA, self.arena_bytes))
        address = self._filled
        self[ARENA] = self._filled = address + len(text)
        self.bytes[address : self._filled] = text
        return address

    def keep_arena(self) -> None:
        """Keep all that has been copied in and built so far, for every later batch."""
        self[ARENA] = self._kept = self._filled = self[TOP]

    def add_page(self, table: int, number: int) -> None:
        with _filling_a_page:
            self.point(table + ASCII_BYTES + 8 * number, _page(self.data.tables[table], number))
