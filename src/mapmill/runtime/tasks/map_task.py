"""Read pieces of input, map them, and sort the pairs into runs or, with no reducers, write them out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from typing import Any, ClassVar

from mapmill.columns import Column
from mapmill.formats.base import Piece, Records
from mapmill.formats.text.unpacking import with_own_decoding
from mapmill.model import counters
from mapmill.model.errors import InputError, brief
from mapmill.model.records import record
from mapmill.runtime.scratch.stored_pairs import PairsPiece
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.runtime.tasks.collector import Collector, Emit
from mapmill.runtime.tasks.first_records import read_first
from mapmill.runtime.tasks.key_kinds import note_kinds
from mapmill.runtime.tasks.map_output import MapOnlyOutput, MapOutputBuffer
from mapmill.runtime.tasks.sampling import MapSampler
from mapmill.runtime.tasks.stage_runner import StageRunner
from mapmill.shuffle.cogroup import marked


@record
class MapTask:
    phase: ClassVar[str] = "map"
    partition: ClassVar[None] = None

    step: int
    number: int
    #: The keys of this input's mapper in `StepPlan.mappers`, and of its format in `input_formats`.
    route: tuple[str, str]
    first_piece: int
    #: Pieces of files, or PairsPieces of an earlier step's or run's pairs.
    pieces: Sequence[Any]
    #: Keys with a higher hash are left out of the sample. The journal must not see it, hence no repr.
    highest_sampled: int = field(default=1 << 64, repr=False)

    def run(self, attempt: TaskAttempt) -> None:
        mapper, shuffles = attempt.step.mappers[self.route[0]], attempt.step.parts > 0
        output = MapOutputBuffer(attempt, self.number) if shuffles else MapOnlyOutput(attempt)
        emit = self._for_a_join(output.add, attempt) if attempt.step.joins else output.add
        collector = Collector(emit, sorts_keys=shuffles, whole_records=attempt.plan.max_bad_records > 0)
        sampler = MapSampler(attempt, self.number, self.pieces, collector) if attempt.observations else None
        attempt.count(counters.MAP_INPUT_RECORDS, 0)
        attempt.count(counters.MAP_OUTPUT_RECORDS, 0)
        # Each piece gets a fresh copy of the mapper, unless one copy is known to give the same result.
        # The input format may also ask for one mapper for the whole task.
        is_one = (mapper.independent and shuffles) or attempt.step.combines_files
        shares = [self.pieces] if is_one else [[piece] for piece in self.pieces]
        first = self.number if attempt.step.combines_files else self.first_piece
        for number, pieces in enumerate(shares, first):
            if isinstance(output, MapOnlyOutput):
                output.start_part(number)
            has_file = isinstance(pieces[0], Piece) and not mapper.independent
            context = attempt.context("m", number, pieces[0] if has_file else None)
            batches = self._read(pieces, attempt)
            if sampler:
                batches = sampler.watch(batches)
            with StageRunner(mapper, context, attempt, collector) as runner:
                for records in batches:
                    attempt.count(counters.MAP_INPUT_RECORDS, len(records))
                    runner.map(records)
        collector.flush()
        output.finish()
        attempt.result.sample = [entry for entry in attempt.result.sample if entry[0] <= self.highest_sampled]

    def _for_a_join(self, add: Emit, attempt: TaskAttempt) -> Emit:
        step, name = attempt.step, self.route[0]

        def emit(keys: Column, values: Column) -> None:
            note_kinds(step, name, keys, attempt.result.tallies)
            add(keys, marked(name, values) if step.reducer.cogroups else values)

        return emit

    def _read(self, pieces: Sequence[Any], attempt: TaskAttempt) -> Iterator[Records]:
        if isinstance(pieces[0], PairsPiece):
            for piece in pieces:
                yield from piece.read()
            return

        def reject(place: str, record: Any, problem: str) -> None:
            description = f"{place}: {problem}\n  record: {brief(record)}"
            if not attempt.plan.max_bad_records:
                raise InputError(description)
            attempt.reject(place, record, problem, InputError(description))

        reader = attempt.step.input_formats[self.route[1]]
        settings = replace(attempt.plan.read_settings, reject=reject, note_encoding=attempt.note_encoding)
        if pieces[0].decoded and pieces[0].decoded.blocks is None:
            pieces = [with_own_decoding(reader, pieces[0], settings)]
        # Any other mapper could tell where batches end, and must give one answer on every machine.
        if attempt.step.mappers[self.route[0]].independent:
            settings = replace(settings, batch_scale=attempt.limits.batch_scale)
        whole = [piece for piece in pieces if not piece.most_records]
        yield from filter(len, reader.read(whole, settings) if whole else ())
        if pieces[-1].most_records:
            yield from read_first(reader, pieces[-1], settings)
