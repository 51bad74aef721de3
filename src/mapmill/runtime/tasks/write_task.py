"""On a cluster, join chunks into part files there, so that no record passes through the driver."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from mapmill import storage
from mapmill.runtime.output.folder import writing
from mapmill.runtime.output.part_writer import PartWriter
from mapmill.runtime.output.parts import Layouts, Part
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.shuffle.spool import Stored


@dataclass(frozen=True)
class WriteTask:
    """Its result has one chunk for each part: the whole file, under a name of this attempt's own."""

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

    def run(self, attempt: TaskAttempt) -> None:
        writer = self.writer(attempt.plan, attempt.step.output_format, self.codec, self.layouts)

        def values(chunks: Sequence[Chunk]) -> Iterator[Any]:
            for value in writer.values(chunks):
                attempt.check_cancelled()
                yield value

        for part, chunks in self.parts:
            path = storage.join(self.folder, os.urandom(8).hex())
            with writing(self.label), storage.open_file(path, "xb") as file:
                writer.write(part, values(chunks), file)
                size = file.tell()
            attempt.result.parts[part] = [Chunk(Stored(path, 0, size, checksum=0), 0, size)]
