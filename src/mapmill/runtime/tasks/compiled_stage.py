"""Feed batches to a compiled function, and put the pairs of the records that fall back in their places."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from mapmill.columns import Column, Tuples, concat, distinct
from mapmill.columns.ops.key_encoding import encode_keys
from mapmill.compiler.function import CompiledFunction
from mapmill.compiler.program import PAIRS, Channel
from mapmill.compiler.running import Outcome
from mapmill.formats.base import Records
from mapmill.kernels.kernel import I64
from mapmill.model.counters import Counters
from mapmill.model.stages import Adapter, Stage
from mapmill.runtime.output.parts import Part
from mapmill.runtime.planning.plan import StagePlan
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.runtime.tasks.collector import Collector


class CompiledStage:
    def __init__(
        self,
        function: CompiledFunction,
        stage: Stage,
        plan: StagePlan,
        attempt: TaskAttempt,
        collector: Collector,
        partition: int,
    ) -> None:
        self._function, self._attempt, self._collector = function, attempt, collector
        self._adapter = stage if isinstance(stage, Adapter) else None
        self._source = self._adapter.hook if self._adapter else getattr(stage, plan.method)
        self._tally = functools.partial(attempt.tally, plan)
        self._side, self._partition = "r" if plan.role == "reducer" else "m", partition

    def feed(self, records: Records, interpret: Callable[..., None]) -> bool:
        """False if every record falls back, in which case nothing has been done.

        `interpret` calls the original function on records, and passes their values through a watcher.
        """
        values = self._adapter.to_compiled(records.values) if self._adapter else records.values
        if values is None:
            self._tally("a batch of its input is not valid UTF-8", len(records))
            return False
        self._tell_sampler()
        for outcome in self._function.run_if_it_pays(records.keys, values):
            outcome.report(self._tally)
            if len(outcome.left) == len(records):
                return False
            if self._adapter and PAIRS in outcome.rows:
                outcome.rows[PAIRS] = Tuples(*self._adapter.from_compiled(*outcome.rows[PAIRS].fields))
            for channel, rows in outcome.rows.items():
                if channel.purpose == "count":
                    _add_counts(channel, rows, self._attempt.counters)
            self._pass_on(outcome, records, interpret)
            self._tell_sampler()  # A compiled combiner may have run meanwhile.
        return True

    def _tell_sampler(self) -> None:
        if self._attempt.sampler:
            self._attempt.sampler.compiled = self._source

    def _pass_on(self, outcome: Outcome, records: Records, interpret: Callable[..., None]) -> None:
        collector, left = self._collector, outcome.left
        collector.flush()
        emit = collector.emit
        pairs = _Interleaver(outcome.rows.get(PAIRS), outcome.rows_before.get(PAIRS, 0 * left), emit)
        written = {channel: 0 for channel in outcome.rows if channel.purpose == "side output"}

        def write_side_outputs(record: int | None) -> None:
            for channel, start in written.items():
                rows = outcome.rows[channel]
                stop = written[channel] = (
                    len(rows) if record is None else outcome.rows_before[channel][record]
                )
                if stop > start:
                    self._attempt.flush_side_pairs()
                    self._attempt.write(
                        Part(channel.names[0], self._side, self._partition), *rows.slice(start, stop).fields
                    )

        def noting_starts(values: Iterable[Any]) -> Iterator[Any]:
            for record, value in enumerate(values):
                pairs.start_record(len(collector))
                if written:
                    with self._attempt.inside_a_step():
                        write_side_outputs(record)
                yield value

        if len(left):
            collector.emit = pairs.add
            try:
                taken = records.keys.take(left), records.values.take(left)
                fallen = Records(*taken, lambda row: records.place(int(left[row])), records.has_yielded_keys)
                interpret(fallen, noting_starts)
                pairs.is_last = True
                collector.flush()
            finally:
                collector.emit = emit
        if len(rest := pairs.rest()):
            collector.pass_on(*rest.fields)
        write_side_outputs(None)


class _Interleaver:
    """Emits compiled code's pairs, with the interpreter's between them."""

    def __init__(
        self, compiled: Tuples | None, rows_before: I64, emit: Callable[[Column, Column], None]
    ) -> None:
        self._compiled, self._rows_before, self._emit = compiled, rows_before, emit
        self._compiled_done = self._interpreted_done = 0
        #: For each interpreted record so far, how many interpreted pairs come before its own.
        self._starts: list[int] = []
        self.is_last = False

    def start_record(self, pairs_held: int) -> None:
        self._starts.append(self._interpreted_done + pairs_held)

    def add(self, keys: Column, values: Column) -> None:
        if self._compiled is None:
            return self._emit(keys, values)
        numbers = np.arange(self._interpreted_done, self._interpreted_done + len(keys))
        places = self._rows_before.take(np.searchsorted(self._starts, numbers, "right") - 1)
        start, stop = self._compiled_done, len(self._compiled) if self.is_last else int(places[-1])
        self._compiled_done, self._interpreted_done = stop, self._interpreted_done + len(keys)
        order = np.insert(np.arange(stop - start), places - start, np.arange(len(keys)) + (stop - start))
        sides = zip(self._compiled.slice(start, stop).fields, (keys, values))
        return self._emit(*(concat(side).take(order) for side in sides))

    def rest(self) -> Any:
        return self._compiled[self._compiled_done :] if self._compiled else ()


def _add_counts(channel: Channel, rows: Tuples, counters: Counters) -> None:
    *names, amounts = rows.fields
    codes = distinct(encode_keys(Tuples(*names)))[1] if names else np.zeros(len(rows), np.int64)
    fits = amounts.magnitude() * len(rows) < 2**63
    totals = np.zeros(codes.max() + 1, np.int64 if fits else object)
    np.add.at(totals, codes, amounts.array if fits else amounts.array.astype(object))
    examples = np.empty(len(totals), np.int64)
    examples[codes] = np.arange(len(rows))
    for (*given, _), total in zip(rows.take(examples), totals.tolist()):
        counters.add(*(channel.names or given), total)  # type: ignore[call-arg]
