"""Where a task keeps what it made: in memory while the allowance lasts, otherwise in one scratch file."""

from __future__ import annotations

import os
import pickle
import threading
import time
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, Protocol

from mapmill.columns.pickling import dumps


class Disk(Protocol):
    def create(self, prefix: str) -> tuple[str, BinaryIO]:
        """A new file, under a name that no other attempt uses."""

    def read(self, name: str, offset: int, size: int) -> bytes: ...


@dataclass(frozen=True, slots=True)
class Stored:
    file: str
    offset: int
    size: int


class Held:
    """A value in this process's memory."""

    def __init__(self, value: Any, lease: object) -> None:
        self.value, self._lease = value, lease

    def __repr__(self) -> str:
        return f"Held({os.urandom(8).hex()})"  # No record of another run can match it.

    def __reduce__(self) -> Any:
        return Held, (self.value, None)


Ref = Stored | Held


class _Lease:
    pass


class Allowance:
    """The bytes that finished tasks may keep in memory, and until when."""

    def __init__(self, size: int, deadline: float) -> None:
        self._free, self._deadline = size, deadline
        self._lock = threading.RLock()

    def lease(self, size: int) -> object | None:
        """A token that counts against the allowance for as long as it lives, or None."""
        with self._lock:
            if size > self._free or time.monotonic() > self._deadline:
                return None
            self._adjust(-size)
        lease = _Lease()
        weakref.finalize(lease, self._adjust, size).atexit = False
        return lease

    def _adjust(self, size: int) -> None:
        with self._lock:
            self._free += size


class Spool:
    def __init__(self, disk: Disk, prefix: str, allowance: Allowance | None) -> None:
        self._disk, self._prefix, self._allowance = disk, prefix, allowance
        self._file: BinaryIO | None = None
        self._name, self._size = "", 0
        self.holds_memory = False

    def keep(self, values: Sequence[Any], size: int) -> list[Ref]:
        """Keep values that share `size` bytes of memory, so all stay there or none does."""
        if self._allowance and (lease := self._allowance.lease(size)):
            self.holds_memory = True
            return [Held(value, lease) for value in values]
        return [self._store(value) for value in values]

    def _store(self, value: Any) -> Stored:
        if self._file is None:
            (self._name, self._file), self._size = self._disk.create(self._prefix), 0
        size = self._file.write(dumps(value))
        self._size += size
        return Stored(self._name, self._size - size, size)

    def close(self) -> None:
        """Make everything so far readable. A later value starts another file."""
        if self._file is not None:
            file, self._file = self._file, None
            file.close()


def load(disk: Disk, refs: Sequence[Ref]) -> list[Any]:
    """The values, with one read for each stretch that lies together in a file."""
    values: list[Any] = []
    stretch: list[Stored] = []
    for ref in (*refs, None):
        if stretch and not _follows(ref, stretch[-1]):
            start = stretch[0].offset
            data = memoryview(disk.read(stretch[0].file, start, sum(part.size for part in stretch)))
            values += [pickle.loads(data[part.offset - start :][: part.size]) for part in stretch]
            stretch = []
        if isinstance(ref, Stored):
            stretch.append(ref)
        elif ref is not None:
            values.append(ref.value)
    return values


def _follows(ref: Ref | None, previous: Stored) -> bool:
    return isinstance(ref, Stored) and (ref.file, ref.offset) == (
        previous.file,
        previous.offset + previous.size,
    )
