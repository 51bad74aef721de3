"""Read pieces of input, map them, and sort the pairs into runs or, with no reducers, write them out."""

from __future__ import annotations

import functools
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from mapmill.columns import Column
from mapmill.formats.base import Piece, Records
from mapmill.model import counters
from mapmill.model.errors import InputError, brief
from mapmill.runtime.output.parts import MAIN_OUTPUT, Part
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.tasks import sampling
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.runtime.tasks.collector import Collector, Emit
from mapmill.runtime.tasks.map_output import MapOutputBuffer
from mapmill.runtime.tasks.stage_runner import StageRunner
from mapmill.shuffle.spool import load


@dataclass(frozen=True)
class PairsPiece:
    """`rows` of the previous step's pairs, after the first `skip` in these chunks."""

    chunks: Sequence[Chunk]
    skip: int
    rows: int

    @property
    def size(self) -> int:
        return (
            sum(chunk.size for chunk in self.chunks) * self.rows // max(sum(c.rows for c in self.chunks), 1)
        )


def pairs_piece(chunks: Sequence[Chunk], bounds: Sequence[int], start: int, rows: int) -> PairsPiece:
    """`bounds` are the rows at which the chunks start and end."""
    first = bisect_right(bounds, start) - 1
    return PairsPiece(chunks[first : bisect_left(bounds, start + rows)], start - bounds[first], rows)


@dataclass(frozen=True)
class MapTask:
    phase: ClassVar[str] = "map"
    partition: ClassVar[None] = None

    step: int
    number: int
    #: The patterns under which the step has this input's mapper and format.
    route: tuple[str, str]
    first_piece: int
    #: All Piece, or all PairsPiece.
    pieces: Sequence[Any]

    def run(self, attempt: TaskAttempt) -> None:
        stage_plan = attempt.step.mappers[self.route[0]]
        buffer = MapOutputBuffer(attempt, self.number) if attempt.step.parts else None
        output = _MapOutput(attempt, self, buffer.add if buffer else None)
        attempt.count(counters.MAP_INPUT_RECORDS, 0)
        attempt.count(counters.MAP_OUTPUT_RECORDS, 0)
        shared = stage_plan.independent and buffer is not None
        for number, pieces in enumerate(
            [self.pieces] if shared else ([p] for p in self.pieces), self.first_piece
        ):
            if not buffer:
                output.start_part(Part(MAIN_OUTPUT, "m", number))
            has_file = isinstance(pieces[0], Piece) and not stage_plan.independent
            context = attempt.context("m", number, pieces[0] if has_file else None)
            output.watch.hook("setup")
            with StageRunner(stage_plan, context, attempt, output.collector) as runner:
                for records in self._read(pieces, attempt):
                    attempt.count(counters.MAP_INPUT_RECORDS, len(records))
                    for batch in output.watch.batches(records):
                        runner.map(batch)
                output.watch.hook("cleanup")
        output.collector.flush()
        if buffer:
            buffer.finish()

    def _read(self, pieces: Sequence[Any], attempt: TaskAttempt) -> Iterator[Records]:
        if isinstance(pieces[0], PairsPiece):
            return (records for piece in pieces for records in _read_pairs(piece, attempt))

        def reject(place: str, record: Any, problem: str) -> None:
            description = f"{place}: {problem}\n  record: {brief(record)}"
            if not attempt.plan.max_bad_records:
                raise InputError(description)
            attempt.reject(place, record, problem, description)

        reader = attempt.step.input_formats[self.route[1]]
        return filter(len, reader.read(pieces, replace(attempt.plan.read_settings, reject=reject)))


def _read_pairs(piece: PairsPiece, attempt: TaskAttempt) -> Iterator[Records]:
    skip, rows = piece.skip, piece.rows
    for chunk in piece.chunks:
        [(keys, values)] = load(attempt.plan.scratch, [chunk.ref])
        records = Records(keys, values, lambda _: f"a pair from step {attempt.step.number}")
        yield records.slice(skip, min(skip + rows, chunk.rows))
        skip, rows = 0, rows - (chunk.rows - skip)


class _MapOutput:
    """Counts a mapper's pairs on their way to `target`, and shows the first records' to an observer."""

    def __init__(self, attempt: TaskAttempt, task: MapTask, target: Emit | None) -> None:
        self._attempt, self._target = attempt, target
        self.collector = Collector(
            self._emit, target is not None, whole_records=attempt.plan.max_bad_records > 0
        )
        self.watch = sampling.MapWatch(attempt, task.number, task.pieces, self.collector.flush)

    def start_part(self, part: Part) -> None:
        self.collector.flush()
        self._attempt.result.parts[part] = []
        self._target = functools.partial(self._attempt.write, part)

    def _emit(self, keys: Column, values: Column) -> None:
        assert self._target
        self._attempt.count(counters.MAP_OUTPUT_RECORDS, len(keys))
        self._attempt.count(counters.MAP_OUTPUT_BYTES, keys.nbytes + values.nbytes)
        self.watch.note(keys, values)
        self._target(keys, values)
