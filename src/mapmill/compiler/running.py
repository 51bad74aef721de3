"""Run a program over a batch, and give it the room and the character tables that it asks for."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from mapmill.columns import Column, Tuples
from mapmill.compiler.buffer import Buffer
from mapmill.compiler.captures import follow
from mapmill.compiler.inputs import Binding, Unreadable, either
from mapmill.compiler.native.memory import ARENA, TOP, WANTS_OUTPUT, WANTS_PAGE, WANTS_ROOM, WANTS_TABLE
from mapmill.compiler.outputs import Drain
from mapmill.compiler.program import BATCH, LOAD_TABLES, STOPPED, Channel, Poll, Program, table_column
from mapmill.kernels.kernel import I64
from mapmill.model.records import record
from mapmill.usercode.source import Finding

_FIRST_ROWS, _FIRST_TEXT_BYTES = 1 << 14, 1 << 18
#: Output is passed on once any arrays that fill together have reached a size between these two.
_BATCH_BYTES, _LARGEST_BATCH = 1 << 20, 4 << 20


@record
class Outcome:
    """What became of some consecutive records."""

    records: int
    rows: dict[Channel, Tuples]
    #: The records that fell back, with the reason for each.
    left: I64
    reasons: list[Finding]
    reason_numbers: I64
    #: For each channel and each record that fell back, how many rows come before that record's own.
    rows_before: dict[Channel, I64]

    def report(self, tally: Callable[[Finding | None, int], None]) -> None:
        """Say how many records fell back for each reason, and how many for none."""
        tally(None, self.records - len(self.left))
        for reason, count in zip(self.reasons, np.bincount(self.reason_numbers).tolist()):
            tally(reason, count)


class Run:
    """A program with its buffer and its tables, for one copy of the function."""

    def __init__(self, program: Program, most_bytes: int, check_cancelled: Callable[[], None]) -> None:
        self.program, self._most_bytes, self._check_cancelled = program, most_bytes, check_cancelled
        self._batch_bytes = min(max(most_bytes // 64, _BATCH_BYTES), _LARGEST_BATCH)
        self._buffer = buffer = Buffer(program.data)
        self._counts = [program.data.word_if_used(channel, "count") for channel in program.channels]
        self._logged = program.data.word_if_used(BATCH, "logged")
        #: For each capacity's address, the addresses of its arrays.
        self._levels: dict[int, list[int]] = {}
        for address, (capacity, width) in program.data.streams.items():
            self._levels.setdefault(capacity, []).append(address)
            buffer.point(address, np.zeros(1, np.int64 if width == 8 else np.uint8))
        for capacity in program.data.capacities():
            is_text = any(
                program.data.streams[each][1] == 1 for each in self._levels.setdefault(capacity, [])
            )
            self._resize(capacity, _FIRST_TEXT_BYTES if is_text else _FIRST_ROWS)

    def load_tables(self, function: Any) -> Finding | bool:
        """True if it worked, False if they do not have the program's shapes, or else the reason."""
        buffer, binding = self._buffer, Binding(self._buffer)
        for path, shape in self.program.tables.items():
            column = table_column(follow(function, path))
            if column is None or binding.bind(shape, column) is not None:
                return False
        while True:
            buffer[TOP] = buffer[ARENA]
            if self._call(LOAD_TABLES, 0) == 0:
                buffer.keep_arena()
                return True
            if not self._grant():
                return self.program.reasons[buffer[self.program.data.word_if_used(BATCH, "reason")]]

    def bind(self, keys: Column, values: Column) -> Unreadable:
        self._buffer.start_batch()
        binding, request = Binding(self._buffer), self.program.request
        unreadable = either(binding.bind(request.keys, keys), binding.bind(request.values, values))
        self._log = np.empty((len(keys), 2 + len(self._counts)), np.int64)
        for name, array in (
            ("log", self._log),
            ("unreadable", np.zeros(len(keys), np.bool_) if unreadable is None else unreadable),
        ):
            self._buffer.point(self.program.data.word_if_used(BATCH, name), array)
        return unreadable

    def outcomes(self) -> Iterator[Outcome]:
        """Run the batch that was bound last."""
        buffer, start, record = self._buffer, 0, 0
        while (record := self._call(record, len(self._log))) < len(self._log):
            full = buffer[WANTS_OUTPUT]
            if (
                full
                and record > start
                and (self._size(full) >= self._batch_bytes or not self._may_grow(full))
            ):
                buffer[WANTS_OUTPUT] = 0
                yield self._drain(record - start)
                start = record
            elif not self._grant():
                reason = buffer[self.program.data.word_if_used(BATCH, "reason")]
                self._log[buffer[self._logged]] = [record, reason, *map(buffer.__getitem__, self._counts)]
                buffer[self._logged] += 1
                record += 1
        yield self._drain(record - start)

    def _call(self, start: int, stop: int) -> int:
        raised: list[BaseException] = []
        next(polls := _polls(self._check_cancelled, raised))
        result = self.program.entry(
            self._buffer.start, len(self._buffer.bytes), Poll(polls.__next__), start, stop
        )
        polls.close()
        if result == STOPPED:
            raise raised[0]
        return result

    def _grant(self) -> bool:
        """Give the code what it asks for. False if it asks for nothing, or for too much."""
        buffer = self._buffer
        room, table, capacity = buffer[WANTS_ROOM], buffer[WANTS_TABLE], buffer[WANTS_OUTPUT]
        buffer[WANTS_ROOM] = buffer[WANTS_TABLE] = buffer[WANTS_OUTPUT] = 0
        if table:
            buffer.add_page(table, buffer[WANTS_PAGE])
        elif room and buffer.arena_bytes < self._most_bytes:
            buffer.resize_arena(min(8 * buffer.arena_bytes + _BATCH_BYTES, self._most_bytes))
        elif capacity and self._may_grow(capacity):
            self._resize(capacity, 4 * buffer[capacity])
        else:
            return False
        return True

    def _may_grow(self, capacity: int) -> bool:
        return sum(map(self._size, self._levels)) + 3 * self._size(capacity) <= self._most_bytes

    def _size(self, capacity: int) -> int:
        return max(
            sum(self._buffer.array_at(each).nbytes for each in self._levels[capacity]), self._buffer[capacity]
        )

    def _resize(self, capacity: int, length: int) -> None:
        self._buffer[capacity] = length
        for address in self._levels[capacity]:
            old = self._buffer.array_at(address)
            larger = np.empty(length + 32, old.dtype)  # Text is copied 32 bytes at a time.
            larger[: len(old)] = old
            self._buffer.point(address, larger)

    def _drain(self, records: int) -> Outcome:
        buffer, drain, rows = self._buffer, Drain(self._buffer), dict[Channel, Any]()
        for (channel, shape), count in zip(self.program.channels.items(), self._counts):
            if buffer[count]:
                rows[channel], buffer[count] = drain.column(shape, buffer[count]), 0
        left, reasons, *before = self._log[: buffer[self._logged]].T.copy()
        buffer[self._logged] = 0
        return Outcome(
            records, rows, left, self.program.reasons, reasons, dict(zip(self.program.channels, before))
        )


def _polls(check_cancelled: Callable[[], None], raised: list[BaseException]) -> Generator[int, None, None]:
    """Yields 1 once the code must stop.

    It is a generator so that it is already inside its `try` when Ctrl-C's exception is raised. A function
    could get that before its first line, and ctypes would swallow it.
    """
    try:
        while True:
            yield 0
            check_cancelled()
    except GeneratorExit:
        raise
    except BaseException as error:
        raised.append(error)
    yield 1
