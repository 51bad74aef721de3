"""On a cluster, read what must be read to cut the inputs, so that the driver does not have to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from mapmill.formats.base import Piece
from mapmill.model.records import record
from mapmill.runtime.tasks.attempt import TaskAttempt


@record
class SplitTask:
    """See `InputFormat.scan`."""

    phase: ClassVar[str] = "split"
    partition: ClassVar[None] = None
    step: ClassVar[int] = 0

    number: int
    #: Each range to scan, with the key of its format in `StepPlan.input_formats`, and the size of a split.
    ranges: Sequence[tuple[str, Piece, int]]

    def run(self, attempt: TaskAttempt) -> None:
        for pattern, piece, size in self.ranges:
            attempt.check_cancelled()
            summary = attempt.step.input_formats[pattern].scan(piece, size, attempt.plan.read_settings)
            attempt.result.scans.append((piece.file_number, summary))
