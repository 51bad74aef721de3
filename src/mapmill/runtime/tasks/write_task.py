"""On a cluster, join chunks into part files there, so that no record passes through the driver."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from mapmill import storage
from mapmill.runtime.output.destinations import PartWriter
from mapmill.runtime.output.layouts import Layouts
from mapmill.runtime.output.rename_commit import writing
from mapmill.runtime.tasks.attempt import Chunk, Part, Scope
from mapmill.shuffle.spool import Stored


@dataclass(frozen=True)
class WriteTask:
    """Its outcome has one chunk for each part: the whole file, under a name of this attempt's own."""

    phase: ClassVar[str] = "write"
    partition: ClassVar[None] = None

    step: int
    number: int
    parts: Sequence[tuple[Part, Sequence[Chunk]]]
    writer: type[PartWriter]
    codec: str | None
    layouts: Layouts
    folder: str
    label: str

    def run(self, scope: Scope) -> None:
        writer = self.writer(scope.plan, scope.step.output_format, self.codec, self.layouts)

        def values(chunks: Sequence[Chunk]) -> Iterator[Any]:
            for value in writer.values(chunks):
                scope.check_cancelled()
                yield value

        for part, chunks in self.parts:
            path = storage.join(self.folder, os.urandom(8).hex())
            with writing(self.label), storage.open_file(path, "xb") as file:
                writer.write(part, values(chunks), file)
                size = file.tell()
            scope.outcome.parts[part] = [Chunk(Stored(path, 0, size, checksum=0), 0, size)]
