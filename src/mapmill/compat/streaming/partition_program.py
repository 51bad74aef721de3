"""`-partitioner PROGRAM`, as in madoop: the program reads a mapper's lines and prints a part number for each.

A line's part may depend on its value, but the engine partitions by key. So the part number is put into the
key, as the last field but one of a tuple. Within one part that does not change the order of the keys.
"""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Generator
from typing import Any

import numpy as np

from mapmill import JobError
from mapmill.columns import Bytes, Column, Numbers, Tuples, distinct
from mapmill.compat.pipes import Command, Pipe
from mapmill.compat.task_directory import TaskDirectory
from mapmill.kernels.kernel import I64
from mapmill.model.errors import brief


class PartitionProgram:
    """One task's run of the program. Call `add` for each block of lines, then `finish`, and always `close`.

    The lines wait in a file, because the program may read all of them before it prints its first number.
    """

    def __init__(self, command: Command, directory: TaskDirectory) -> None:
        self._command, self._directory = command, directory
        self._file = tempfile.TemporaryFile(dir=directory.context.local_folder())  # noqa: SIM115
        #: The offset and size of each block in the file.
        self._blocks: list[tuple[int, int]] = []
        self._rows = 0

    def add(self, lines: Bytes) -> None:
        self._blocks.append((self._file.tell(), self._file.write(lines.suffixed(b"\n").data.data)))
        self._rows += len(lines)

    def finish(self) -> Generator[tuple[Bytes, I64], None, None]:
        """Yield each block of lines with their part numbers."""
        printed, numbers = self._numbers(), np.empty(0, np.int64)
        with contextlib.closing(printed):
            for lines in map(Bytes.lines, map(self._read, self._blocks)):
                while len(numbers) < len(lines):
                    if (more := next(printed, None)) is None:
                        raise self._wrong_count("fewer")
                    numbers = np.concatenate([numbers, more])
                yield lines, numbers[: len(lines)]
                numbers = numbers[len(lines) :]
            if len(numbers) or any(map(len, printed)):
                raise self._wrong_count("more")

    def close(self) -> None:
        self._file.close()

    def _read(self, block: tuple[int, int]) -> bytes:
        self._file.seek(block[0])
        return self._file.read(block[1])

    def _numbers(self) -> Generator[I64, None, None]:
        with contextlib.closing(Pipe(self._command, self._directory)) as pipe:
            for block in self._blocks:
                yield from map(self._parsed, pipe.feed(self._read(block)))
            yield from map(self._parsed, pipe.finish())

    def _parsed(self, lines: Bytes) -> I64:
        texts, codes = distinct(lines)
        parts = self._directory.context.reducers
        for text in texts:
            if not re.fullmatch(rb"\s*\d{1,9}\s*", text) or int(text) >= parts:
                raise JobError(
                    f"{self._command.title} printed {brief(text.decode(errors='replace'))}, which is not a "
                    f"number from 0 to {parts - 1}. -numReduceTasks sets the number of parts"
                )
        return np.array(list(map(int, texts)), np.int64)[codes]

    def _wrong_count(self, which: str) -> JobError:
        return JobError(f"{self._command.title} was given {self._rows:,} lines, but printed {which} numbers")


def with_parts(keys: Bytes | Tuples, parts: I64) -> Tuples:
    *sort_fields, key = keys.fields if isinstance(keys, Tuples) else [keys]
    return Tuples(*sort_fields, Numbers(parts), key)


class PartInKey:
    """The engine's partitioner for keys that come from `with_parts`."""

    def __call__(self, key: tuple[Any, ...], reducers: int) -> int:
        return int(key[-2])

    def partition_batch(self, keys: Column, reducers: int) -> Any:
        return keys.fields[-2].to_list() if isinstance(keys, Tuples) else NotImplemented
