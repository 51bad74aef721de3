"""The output of a run that names none: its pairs stay in the run's scratch folder, with their types."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Iterable, Mapping

from mapmill.model.errors import UsageError
from mapmill.runtime.output.destinations import Destination
from mapmill.runtime.output.part_writer import PartWriter
from mapmill.runtime.output.parts import Part
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.scratch.stored_pairs import Origin, StoredPairs
from mapmill.shuffle.spool import Held, Spool


class Kept(Destination):
    """Owns the run's scratch folder once the run has succeeded, until it is closed or collected."""

    takes_files = False

    def __init__(self, title: str) -> None:
        self._label = f"the result of {title}"
        self._parts: dict[Part, list[Chunk]] = {}
        self._is_closed = False

    def add(self, part: Part, chunks: Iterable[Chunk], writer: PartWriter) -> None:
        """Chunks that are in memory are written to disk, so that an open result takes no memory."""
        if part.is_plain_file:
            return
        with contextlib.closing(Spool(writer.scratch, "parts", None)) as spool:
            self._parts[part] = [
                each._replace(ref=spool.keep([each.ref.value], 0)[0]) if isinstance(each.ref, Held) else each
                for each in chunks
            ]

    def commit(self) -> None:
        pass

    def take_over(self, scratch: ScratchFolder, last_step: int, classes: Mapping[str, type]) -> None:
        """Remove all but the pairs. Without its fingerprint, the folder is never taken for --resume."""
        self._folder, self._classes = scratch, classes
        self._remove = weakref.finalize(self, _remove, scratch, os.getpid())
        scratch.remove_all_but(rf"(pairs{last_step}|parts\d*|pages|new_owner)-.*")

    def parts(self, output: str) -> list[StoredPairs]:
        if self._is_closed:
            raise UsageError(f"{self._label} has been closed, so its pairs are gone")
        origin = Origin(self._folder, self._label)
        wanted = sorted(part for part in self._parts if part.output == output)
        return [StoredPairs.of(origin, self._parts[part], self._classes) for part in wanted]

    def close(self) -> None:
        self._is_closed = True
        self._remove()


def _remove(scratch: ScratchFolder, owner: int) -> None:
    if os.getpid() == owner:  # A forked child has a copy of the result, which its parent may still need.
        scratch.remove_all()
