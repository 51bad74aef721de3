"""Read pieces of input, map them, and sort the pairs into runs or, with no reducers, write them out."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from mapmill.columns import Column
from mapmill.formats.base import Piece, Records
from mapmill.model import counters
from mapmill.model.errors import InputError, brief
from mapmill.runtime.tasks import sampling
from mapmill.runtime.tasks.attempt import MAIN_OUTPUT, Chunk, Part, Scope
from mapmill.runtime.tasks.collector import Collector, Emit
from mapmill.runtime.tasks.map_output import Sorter
from mapmill.runtime.tasks.stage_runner import Calls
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

    def run(self, scope: Scope) -> None:
        program = scope.step.mappers[self.route[0]]
        sorter = Sorter(scope, self.number) if scope.step.parts else None
        output = _MapOutput(scope, self, sorter.add if sorter else None)
        scope.count(counters.MAP_INPUT_RECORDS, 0)
        scope.count(counters.MAP_OUTPUT_RECORDS, 0)
        shared = program.independent and sorter is not None
        for number, pieces in enumerate(
            [self.pieces] if shared else ([p] for p in self.pieces), self.first_piece
        ):
            if not sorter:
                output.start_part(Part(MAIN_OUTPUT, "m", number))
            has_file = isinstance(pieces[0], Piece) and not program.independent
            context = scope.context("m", number, pieces[0] if has_file else None)
            output.watch.hook("setup")
            with Calls(program, context, scope, output.collector) as calls:
                for records in self._read(pieces, scope):
                    scope.count(counters.MAP_INPUT_RECORDS, len(records))
                    for batch in output.watch.batches(records):
                        calls.map(batch)
                output.watch.hook("cleanup")
        output.collector.flush()
        if sorter:
            sorter.finish()

    def _read(self, pieces: Sequence[Any], scope: Scope) -> Iterator[Records]:
        if isinstance(pieces[0], PairsPiece):
            return (records for piece in pieces for records in _read_pairs(piece, scope))

        def reject(place: str, record: Any, problem: str) -> None:
            description = f"{place}: {problem}\n  record: {brief(record)}"
            if not scope.plan.max_bad_records:
                raise InputError(description)
            scope.reject(place, record, problem, description)

        reader = scope.step.input_formats[self.route[1]]
        return filter(len, reader.read(pieces, replace(scope.plan.read_settings, reject=reject)))


def _read_pairs(piece: PairsPiece, scope: Scope) -> Iterator[Records]:
    skip, rows = piece.skip, piece.rows
    for chunk in piece.chunks:
        [(keys, values)] = load(scope.plan.scratch, [chunk.ref])
        records = Records(keys, values, lambda _: f"a pair from step {scope.step.number}")
        yield records.slice(skip, min(skip + rows, chunk.rows))
        skip, rows = 0, rows - (chunk.rows - skip)


class _MapOutput:
    """Counts a mapper's pairs on their way to `target`, and shows the first records' to an observer."""

    def __init__(self, scope: Scope, task: MapTask, target: Emit | None) -> None:
        self._scope, self._target = scope, target
        self.collector = Collector(
            self._emit, target is not None, whole_records=scope.plan.max_bad_records > 0
        )
        self.watch = sampling.MapWatch(scope, task.number, task.pieces, self.collector.flush)

    def start_part(self, part: Part) -> None:
        self.collector.flush()
        self._scope.outcome.parts[part] = []
        self._target = functools.partial(self._scope.write, part)

    def _emit(self, keys: Column, values: Column) -> None:
        assert self._target
        self._scope.count(counters.MAP_OUTPUT_RECORDS, len(keys))
        self._scope.count(counters.MAP_OUTPUT_BYTES, keys.nbytes + values.nbytes)
        self.watch.note(keys, values)
        self._target(keys, values)
