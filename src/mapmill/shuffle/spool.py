"""Where a task keeps its results: in memory while the allowance lasts, and otherwise in a scratch file."""

from __future__ import annotations

import os
import pickle
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any, BinaryIO, Protocol

from mapmill.columns.pickling import Call, dumps
from mapmill.model.checksums import checksum
from mapmill.model.records import record
from mapmill.storage.compression import compress_quickly, decompressor


class Disk(Protocol):
    """The scratch files that a spool writes to and reads from."""

    def create(self, prefix: str) -> tuple[str, BinaryIO]:
        """Create a file under a name that no other attempt uses, and return the name and the open file."""

    def read(self, name: str, offset: int, size: int) -> bytes: ...

    def damaged(self, name: str) -> Exception:
        """The error for a file that no longer holds what was written to it."""


@record(slots=True)
class Stored:
    """Refers to a pickled value in a scratch file."""

    file: str
    offset: int
    size: int
    checksum: int


class Held:
    """Refers to a value in this process's memory."""

    def __init__(self, value: Any, lease: object) -> None:
        self.value, self._lease = value, lease

    def __repr__(self) -> str:
        # The text is random, so that it never matches a journal entry of an earlier job.
        return f"Held({os.urandom(8).hex()})"

    def __reduce__(self) -> Any:
        return Held, (self.value, None)


Ref = Stored | Held


class _Lease:
    pass


class Allowance:
    """The memory in which finished tasks may keep their results.

    After `deadline`, it grants no more for results that are worth saving for --resume.
    """

    def __init__(self, size: int, deadline: float) -> None:
        self._free, self._deadline = size, deadline
        self._lock = threading.RLock()

    def lease(self, size: int, is_worth_saving: bool = True) -> object | None:
        """Reserve `size` bytes for as long as the returned token lives. Returns None if they are refused."""
        with self._lock:
            if size > self._free or (is_worth_saving and time.monotonic() > self._deadline):
                return None
            self._adjust(-size)
        lease = _Lease()
        weakref.finalize(lease, self._adjust, size).atexit = False
        return lease

    def _adjust(self, size: int) -> None:
        with self._lock:
            self._free += size


class Spool:
    """Keeps one attempt's values and returns references to them, which `load` turns back into values.

    Every value that goes to disk has a checksum, so damage is reported and never read as data.
    """

    def __init__(
        self, disk: Disk, prefix: str, allowance: Allowance | None, compresses: bool = False
    ) -> None:
        self._disk, self._prefix, self.allowance, self._compresses = disk, prefix, allowance, compresses
        self._file: BinaryIO | None = None
        self._name, self._size = "", 0
        self.holds_memory = False
        #: If not, its values stay in memory whenever there is room.
        self.is_worth_saving = True

    def keep(self, values: Sequence[Any], size: int) -> list[Ref]:
        """Keep values that take `size` bytes together. They share buffers, so all stay in memory or none."""
        if self.allowance and (lease := self.allowance.lease(size, self.is_worth_saving)):
            self.holds_memory = True
            return [Held(value, lease) for value in values]
        return [self._store(value) for value in values]

    def _store(self, value: Any) -> Stored:
        if self._file is None:
            (self._name, self._file), self._size = self._disk.create(self._prefix), 0
        data = dumps(value)
        if self._compresses:  # It is still a pickle of the value, so readers need not know.
            data = pickle.dumps(Call(_load_compressed, compress_quickly(data)))
        self._file.write(data)
        self._size += len(data)
        return Stored(self._name, self._size - len(data), len(data), checksum(data))

    def close(self) -> None:
        """Make everything that was kept so far readable. A later value starts a new file."""
        if self._file is not None:
            file, self._file = self._file, None
            file.close()


def _load_compressed(frame: bytes) -> Any:
    return pickle.loads(decompressor("zst")(frame))


def load(disk: Disk, refs: Sequence[Ref]) -> list[Any]:
    pickles = read_checked(disk, [ref for ref in refs if isinstance(ref, Stored)])
    return [pickle.loads(next(pickles)) if isinstance(ref, Stored) else ref.value for ref in refs]


def read_checked(disk: Disk, refs: Sequence[Stored]) -> Iterator[memoryview]:
    """Yield each reference's verified bytes. Values that lie next to each other are read in one call."""
    for stretch in _stretches(refs):
        name, start = stretch[0].file, stretch[0].offset
        data = memoryview(disk.read(name, start, sum(ref.size for ref in stretch)))
        for ref in stretch:
            own = data[ref.offset - start :][: ref.size]
            if len(own) != ref.size or checksum(own) != ref.checksum:
                raise disk.damaged(name)
            yield own


def _stretches(refs: Sequence[Stored]) -> Iterator[Sequence[Stored]]:
    start = 0
    for stop, (ref, following) in enumerate(zip_longest(refs, refs[1:]), 1):
        if not following or (following.file, following.offset) != (ref.file, ref.offset + ref.size):
            yield refs[start:stop]
            start = stop
