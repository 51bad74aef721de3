"""Keep a little of what passes through a task, for the trace and the report.

Invariant: what a task keeps is bounded, however large its records are, and observing never fails a job.
"""

from __future__ import annotations

import functools
import heapq
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from mapmill.columns import Column
from mapmill.formats.base import Piece, Records
from mapmill.kernels.kernel import I64
from mapmill.model.counters import FRAMEWORK, MAP_SKIPPED_RECORDS
from mapmill.model.events import Detail, Mapped, Observations, Sample
from mapmill.model.stages import overrides
from mapmill.model.step import is_stage
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.runtime.tasks.collector import Collector
from mapmill.shuffle.runs import RunBlock

#: How many records, pairs or groups a task keeps, and how many of a step's map tasks keep any.
SHOWN = 60
#: How many of one record's pairs, or of one key's values.
_SHOWN_OF_EACH = 16
_HOTTEST = 10
#: Where in a batch its keys are sampled. Golden-ratio steps cannot line up with a repeating pattern of keys.
_SAMPLED = np.arange(256) * 0.6180339887498949 % 1
_COMMON = 100

Readable = Callable[[Any], Any]


class _ShortRepr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxstring = self.maxother = 72
        self.maxtuple = self.maxlist = self.maxdict = 8
        self.maxlevel = 4

    def repr_bytes(self, x: bytes, level: int) -> str:
        try:  # Streaming's lines are bytes, and Chinese ones would be all escapes.
            return f"b{self.repr_str(x.decode(), level)}"
        except UnicodeDecodeError:
            return self.repr_instance(x, level)

    def repr_int(self, x: int, level: int) -> str:
        # Python refuses to write a very long integer.
        return super().repr_int(x, level) if x.bit_length() < 2000 else f"<int of {x.bit_length():,} bits>"


_SHORT = _ShortRepr()


def _text(value: Any) -> str:
    text = _SHORT.repr(value)
    return text if len(text) <= 200 else f"{text[:197]}..."


def _keeps_records(observations: Observations | None) -> bool:
    return bool(observations and observations.detail & Detail.RECORDS)


def _mapper_code(attempt: TaskAttempt) -> Any:
    """The step's mapper as it was given, if it has only one. A class is not instantiated here."""
    [stage_plan, *others] = attempt.step.mappers.values()
    try:
        return None if others else stage_plan.code.unpack().code
    except Exception:  # The task will report this when it loads the mapper.
        return None


def _readable(attempt: TaskAttempt) -> Readable:
    """How the mapper wants its values shown."""
    code = _mapper_code(attempt)
    if not is_stage(code) or not overrides(code, "value_for_trace"):
        return _as_it_is

    @functools.cache
    def mapper() -> Any:
        stage = code() if isinstance(code, type) else code
        stage.context = attempt.context("m", 0)
        return stage

    def readable(value: Any) -> Any:
        try:
            return mapper().value_for_trace(value)
        except Exception as error:
            return error

    return readable


def _as_it_is(value: Any) -> Any:
    return value


def _note_pairs(
    kept: list[str], keys: Column, values: Column, most: int, readable: Readable = _as_it_is
) -> None:
    if (room := most - len(kept)) > 0:
        kept += map(_text, zip(keys[:room], map(readable, values[:room])))


class MapSampler:
    """Notes which pairs come from each of a map task's first records, and which keys are common.

    A task has one only if a listener observes the job. It then stands between the collector and its target.
    """

    def __init__(self, attempt: TaskAttempt, task: int, pieces: Sequence[Any], collector: Collector) -> None:
        assert attempt.observations
        self._observations, self._counters, step = attempt.observations, attempt.counters, attempt.step
        self._collector, self._target, collector.emit = collector, collector.emit, self._note_and_pass_on
        watches = _keeps_records(attempt.observations) and task < SHOWN
        self._lags = watches and getattr(_mapper_code(attempt), "pairs_lag", False) is True
        self._readable = _readable(attempt) if watches else _as_it_is
        self._room = SHOWN if watches and not self._lags else 0
        self._samples_keys = bool(step.parts and (step.combiner or step.reducer.is_aggregate))
        self._current: Mapped | None = None
        if isinstance(pieces[0], Piece):
            self._observations.source = _name_files(pieces)

    def watch(self, batches: Iterable[Records]) -> Iterator[Records]:
        """The records for one copy of the mapper. Call it before that copy's setup."""
        self._watch_hook("setup")

        def then_cleanup() -> Iterator[Records]:
            for records in batches:
                yield from self._split(records)
            self._watch_hook("cleanup")

        return then_cleanup()

    def _watch_hook(self, name: str) -> None:
        self._watch(Mapped(f"{name}()", is_record=False) if self._room > 0 else None)

    def _split(self, records: Records) -> Iterator[Records]:
        """The watched records one at a time, so that their pairs can be told apart, and then the rest."""
        if self._lags:
            _note_pairs(self._observations.records, records.keys, records.values, SHOWN)
        watched = max(min(self._room, len(records)), 0)
        for row in range(watched):
            self._watch(entry := Mapped(_text((records.keys[row], records.values[row]))))
            self._keep(entry)
            skipped = self._counters[FRAMEWORK][MAP_SKIPPED_RECORDS]
            yield records.slice(row, row + 1)
            entry.skipped = self._counters[FRAMEWORK][MAP_SKIPPED_RECORDS] > skipped
        if watched < len(records):
            self._watch(None)
            yield records.slice(watched, len(records)) if watched else records

    def _note_and_pass_on(self, keys: Column, values: Column) -> None:
        if self._samples_keys:
            _note_common(self._observations, keys)
        if self._lags:
            _note_pairs(self._observations.pairs, keys, values, SHOWN, self._readable)
        if entry := self._current:
            if not entry.is_record and not entry.total:  # Setup and cleanup are shown only if they yield.
                self._keep(entry)
            _note_pairs(entry.first, keys, values, _SHOWN_OF_EACH, self._readable)
            entry.total += len(keys)
        self._target(keys, values)

    def _watch(self, entry: Mapped | None) -> None:
        """The pairs that follow belong to this entry."""
        if self._current:
            self._collector.flush()
        self._current = entry

    def _keep(self, entry: Mapped) -> None:
        self._observations.mapped.append(entry)
        self._room -= 1


def _note_common(observations: Observations, keys: Column) -> None:
    sample = keys
    if len(keys) > len(_SAMPLED):
        sample = keys.take((_SAMPLED * len(keys)).astype(np.int64)).pack()
    try:
        counts = Counter(sample)
    except TypeError:  # These cannot be keys, which the buffer is about to report.
        return
    for key, times in counts.items():
        if times * 2 * _COMMON >= len(sample):
            text = _text(key)
            observations.common[text] = observations.common.get(text, 0) + times * len(keys) / len(sample)
    if len(observations.common) > 2 * _COMMON:
        observations.common = dict(heapq.nlargest(_COMMON, observations.common.items(), key=itemgetter(1)))


def _name_files(pieces: Sequence[Piece]) -> str:
    first, last = pieces[0], pieces[-1]
    if (files := last.file_number - first.file_number + 1) > 2:
        return f"{files:,} files, {first.file.label} to {last.file.label}"
    start = f"{first.file.label} from byte {first.start:,}" if first.start else first.file.label
    return f"{start} and {last.file.label}" if files == 2 else start


def note_run(attempt: TaskAttempt, block: RunBlock, is_combined: bool) -> None:
    """Note a sorted run that a map task is about to write."""
    observations = attempt.observations
    assert observations
    observations.run_keys += len(block)
    if is_combined and _keeps_records(observations) and len(observations.combined) < SHOWN:
        head = block.groups[:SHOWN]
        keys = block.keys.take(head.parents()[:SHOWN])
        _note_pairs(observations.combined, keys, head.items, SHOWN, _readable(attempt))


def note_groups(attempt: TaskAttempt, block: RunBlock, lengths: I64) -> None:
    """`lengths` are the groups' full sizes; `block` may hold only the start of a long one."""
    if not (observations := attempt.observations):
        return
    if _keeps_records(observations) and (room := SHOWN - len(observations.groups)) > 0:
        readable = _readable(attempt)
        for row, key in enumerate(block.keys[:room]):
            values = map(readable, block.groups[row : row + 1].items[:_SHOWN_OF_EACH])
            observations.groups.append(Sample(_text(key), list(map(_text, values)), int(lengths[row])))
    to_beat = observations.hottest[-1][0] if len(observations.hottest) == _HOTTEST else 0
    if len(rows := np.flatnonzero(lengths > to_beat)):
        rows = rows[np.argsort(-lengths[rows], kind="stable")[:_HOTTEST]]
        keys = attempt.step.ordering.group_keys(block.keys.take(rows))
        candidates = zip(lengths[rows].tolist(), map(_text, keys))
        observations.hottest = heapq.nlargest(
            _HOTTEST, [*observations.hottest, *candidates], key=itemgetter(0)
        )


def note_reduced(attempt: TaskAttempt, keys: Column, values: Column) -> None:
    if observations := attempt.observations:
        observations.reduced_bytes += keys.nbytes + values.nbytes
        _note_pairs(observations.reduced, keys, values, SHOWN if _keeps_records(observations) else 0)
