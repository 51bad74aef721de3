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
from mapmill.runtime import observing
from mapmill.runtime.calls import Calls
from mapmill.runtime.collector import Collector, Emit
from mapmill.runtime.scope import MAIN_OUTPUT, Chunk, Part, Scope
from mapmill.runtime.sorter import Sorter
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
        output = _MapOutput(scope, sorter.add if sorter else None)
        scope.count(counters.MAP_INPUT_RECORDS, 0)
        scope.count(counters.MAP_OUTPUT_RECORDS, 0)
        shared = program.independent and sorter is not None
        for number, pieces in enumerate(
            [self.pieces] if shared else ([p] for p in self.pieces), self.first_piece
        ):
            if not sorter:
                output.start_part(Part(MAIN_OUTPUT, "m", number))
            has_file = isinstance(pieces[0], Piece) and not program.independent
            context = scope.context("m", number, pieces[0].file.as_path() if has_file else None)
            output.watch(None)
            with Calls(program, context, scope, output.collector) as calls:
                for records in self._read(pieces, scope):
                    scope.count(counters.MAP_INPUT_RECORDS, len(records))
                    for batch in output.watching_the_first(records):
                        calls.map(batch)
                output.watch(None)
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

    def __init__(self, scope: Scope, target: Emit | None) -> None:
        self._scope, self._target = scope, target
        self._watched: list[tuple[Any, Any]] | None = None
        self.collector = Collector(
            self._emit, target is not None, whole_records=scope.plan.max_bad_records > 0
        )

    def start_part(self, part: Part) -> None:
        self.collector.flush()
        self._scope.outcome.parts[part] = []
        self._target = functools.partial(self._scope.write, part)

    def _emit(self, keys: Column, values: Column) -> None:
        assert self._target
        self._scope.count(counters.MAP_OUTPUT_RECORDS, len(keys))
        self._scope.count(counters.MAP_OUTPUT_BYTES, keys.nbytes + values.nbytes)
        if self._watched is not None:
            observing.note_pairs(self._watched, keys, values)
        self._target(keys, values)

    def watch(self, record: tuple[Any, Any] | None) -> bool:
        """Note the pairs that follow under this record, if there is an observer and room."""
        seen = self._scope.seen
        if self._watched is not None:
            self.collector.flush()
            self._watched = None
            if seen and seen.mapped[-1] == (None, []):
                seen.mapped.pop()
        if seen and len(seen.mapped) < observing.SHOWN:
            self._watched = []
            seen.mapped.append((record, self._watched))
        return self._watched is not None

    def watching_the_first(self, records: Records) -> Iterator[Records]:
        """The records, one at a time for as long as they are watched."""
        row = 0
        while (
            self._scope.seen and row < len(records) and self.watch((records.keys[row], records.values[row]))
        ):
            yield records.slice(row, row + 1)
            row += 1
        if row < len(records):
            yield records.slice(row, len(records)) if row else records
