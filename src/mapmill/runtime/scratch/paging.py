"""Keep a large job's indexes out of the driver.

A task lists every block and chunk that it wrote, which for terabytes is more than a driver can hold.
So a long list goes to scratch in a few pages, and the driver gets a list of the same kind whose
entries are the pages. Whichever task is given such a list reads the pages that it needs.
"""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Generic, TypeVar

from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.scratch.read_ahead import REQUESTS_AT_ONCE
from mapmill.shuffle.merge import Span
from mapmill.shuffle.runs import BlockRef, Run, blocks_between
from mapmill.shuffle.spool import Disk, Spool, Stored, load

_GOLDEN_RATIO = 0.6180339887
_CHUNKS_HELD = 20_000
Name = TypeVar("Name")


class Page(Stored):
    """Refers to a stretch of a long index, which is stored in scratch."""

    __slots__ = ()

    def __reduce__(self) -> Any:
        return Page, (self.file, self.offset, self.size, self.checksum)  # Quicker than a dataclass's.


def _keep(spool: Spool, entries: Sequence[Any]) -> Page:
    [stored] = spool.keep([entries], 0)
    assert isinstance(stored, Stored)
    return Page(stored.file, stored.offset, stored.size, stored.checksum)


def page_out_run(run: Run, cuts: int, task: int, spool: Spool) -> Run:
    """Each task cuts at other places, so that the pages' first keys are an even sample of all the data.

    A page's `size` is its weight in that sample. Together they make the run's size.
    """
    if len(run) <= 4 * (cuts + 1):
        return run
    shift, weight = task * _GOLDEN_RATIO % 1, sum(block.size for block in run) // cuts
    bounds = [0, *(1 + int((cut + shift) * (len(run) - 1) / cuts) for cut in range(cuts)), len(run)]
    return [
        BlockRef(run[start].first, weight if start else 0, _keep(spool, run[start:stop]))
        for start, stop in pairwise(bounds)
    ]


class ListedRuns(list[Run]):
    """Stands for many runs, which are listed in a scratch file that all of their tasks share."""

    def __init__(self, runs: Sequence[Run], scratch: ScratchFolder, prefix: str) -> None:
        # Named by what it holds, so that a resumed job makes the same tasks.
        self.name = f"{prefix}-{hashlib.sha256(ascii(runs).encode()).hexdigest()[:32]}"
        if scratch.get(self.name) is None:
            scratch.put(self.name, pickle.dumps(runs))

    def __repr__(self) -> str:
        return self.name


def page_in_runs(runs: Sequence[Run], span: Span | None, scratch: ScratchFolder) -> list[Run]:
    if isinstance(runs, ListedRuns):
        if (listed := scratch.get(runs.name)) is None:
            raise scratch.damaged(runs.name)
        runs = pickle.loads(listed)
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        return list(pool.map(lambda run: _page_in_run(run, span, scratch), runs))


def _page_in_run(run: Run, span: Span | None, disk: Disk) -> Run:
    blocks: Run = []
    for entry in blocks_between(run, *span) if span else run:
        blocks += load(disk, [entry.ref])[0] if isinstance(entry.ref, Page) else [entry]
    return blocks_between(blocks, *span) if span else blocks


def page_out_chunks(chunks: list[Chunk], cuts: int, spool: Spool) -> list[Chunk]:
    if len(chunks) <= 4 * (cuts + 1):
        return chunks
    size = -(-len(chunks) // cuts)
    pages = (chunks[start : start + size] for start in range(0, len(chunks), size))
    return [_as_page(page, spool) for page in pages]


def _as_page(chunks: list[Chunk], spool: Spool) -> Chunk:
    return Chunk(_keep(spool, chunks), sum(c.rows for c in chunks), sum(c.size for c in chunks))


class ChunkLists(Generic[Name]):
    """Many growing lists of stored chunks. When they get long, each is replaced by one page."""

    def __init__(self, disk: Disk) -> None:
        self.chunks: dict[Name, list[Chunk]] = {}
        self._spool, self._added = Spool(disk, "pages", None), 0

    def extend(self, name: Name, chunks: Iterable[Chunk]) -> None:
        own = self.chunks.setdefault(name, [])
        for chunk in chunks:
            self._added += len(own) > 0
            own.append(chunk)
        if self._added > _CHUNKS_HELD:
            for own in self.chunks.values():
                own[:] = [_as_page(own, self._spool)] if len(own) > 1 else own
            self._added = 0

    def close(self) -> None:
        """Make the pages readable."""
        self._spool.close()


def page_in_chunks(chunks: Iterable[Chunk], disk: Disk) -> Iterator[Chunk]:
    for outer in chunks:
        waiting = [outer]  # A page may hold pages, to any depth.
        while waiting:
            if isinstance((chunk := waiting.pop()).ref, Page):
                waiting += reversed(load(disk, [chunk.ref])[0])
            else:
                yield chunk
