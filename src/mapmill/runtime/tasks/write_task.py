"""On a cluster, join chunks into part files there, so that no record passes through the driver."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from mapmill.model.records import record
from mapmill.runtime.output.folder import writing
from mapmill.runtime.output.part_writer import PartWriter
from mapmill.runtime.output.parts import Layouts, Part
from mapmill.runtime.output.staging import Staging
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.tasks.attempt import TaskAttempt


@record
class WriteTask:
    """Writes whole part files, which stay invisible until the driver accepts and commits them."""

    phase: ClassVar[str] = "write"
    partition: ClassVar[None] = None

    step: int
    number: int
    parts: Sequence[tuple[Part, Sequence[Chunk]]]
    codec: str | None
    layouts: Layouts
    staging: Staging
    label: str

    def run(self, attempt: TaskAttempt) -> None:
        writer = PartWriter(attempt.plan, attempt.step, self.codec, self.layouts)

        def values(chunks: Sequence[Chunk]) -> Iterator[Any]:
            for value in writer.values(chunks):
                attempt.check_cancelled()
                yield value

        for part, chunks in self.parts:
            write_content = functools.partial(writer.write, part, values(chunks))
            with writing(self.label):
                attempt.result.files[part] = self.staging.write(writer.name(part), write_content)
