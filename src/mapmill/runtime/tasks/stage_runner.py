"""Run one copy of a mapper, combiner or reducer: by batch where it can, otherwise record by record."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, starmap
from typing import TYPE_CHECKING, Any

from mapmill.columns import Column, Lists, Nulls, Numbers, Tuples, classes, column, concat, cut_by_size
from mapmill.columns.building import detached
from mapmill.columns.compact import expanded
from mapmill.formats.base import Records
from mapmill.model.context import Context
from mapmill.model.errors import BadRecordError, MapmillError, Terminated, brief
from mapmill.model.interruptible import interruptibly
from mapmill.model.stages import Adapter, overrides, works_by_batch
from mapmill.runtime.planning.plan import StagePlan
from mapmill.runtime.tasks.attempt import TaskAttempt
from mapmill.runtime.tasks.collector import Collector, checked_result
from mapmill.runtime.tasks.long_lists import lists_by_key, taking_lists
from mapmill.shuffle.groups import LongGroup
from mapmill.shuffle.runs import RunBlock, one_group
from mapmill.usercode import tracebacks
from mapmill.usercode.effects import effects_of
from mapmill.usercode.files import is_mapmill_stage
from mapmill.usercode.source import Finding

if TYPE_CHECKING:
    from mapmill.runtime.tasks.compiled_stage import CompiledStage

#: The interpreter is done with fewer short records than this before compiled code could start.
_WORTH_COMPILING = 128
_FAILED = Finding("", 0, "a batch has failed")

_RECORDS_AT_ONCE, _VALUES_AT_ONCE = 1024, 8192


class StageRunner:
    """Feeds records or groups to one fresh copy of a stage, and reports its errors with their place.

    Use it in a `with` block, which calls the stage's setup first, and its cleanup and close last.
    """

    def __init__(
        self,
        stage_plan: StagePlan,
        context: Context,
        attempt: TaskAttempt,
        collector: Collector,
        copy_number: int = 0,
    ) -> None:
        """`copy_number` tells apart the copies that work on one piece or partition."""
        self._stream = context.partition, copy_number
        self._stage_plan, self._context = stage_plan, context
        self._attempt, self._collector = attempt, collector
        self._maps = stage_plan.role == "mapper"
        self._method = "map" if self._maps else "reduce"
        self._skips = self._maps and attempt.plan.max_bad_records > 0
        self._compiled: CompiledStage | None = None
        #: Why this copy cannot be compiled, if that has turned out.
        self._obstacle: Finding | None = None
        self._who = f"the {stage_plan.role} {stage_plan.name}"
        if len(attempt.plan.steps) > 1:
            self._who += f" (step {attempt.step.number + 1})"

    def __enter__(self) -> StageRunner:
        with contextlib.ExitStack() as stack:
            try:
                self._stage = stack.enter_context(self._stage_plan.in_use(self._stream))
            except Exception as error:
                headline = f"{self._who} could not be loaded"
                raise tracebacks.failure(headline, error, role=self._stage_plan.role) from None
            self._stage.context = self._context
            stage, method = self._stage, self._method
            self._by_batch = works_by_batch(stage, method) or not overrides(stage, method)
            stack.push(self._close)
            self._call_hook("setup")
            self._ending = stack.pop_all()
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if kind is not None:
            self._ending.__exit__(kind, error, traceback)
            return
        with self._ending:
            self._call_hook("cleanup")
            # Writing a value calls its methods, which must see this copy's classes and settings.
            self._attempt.flush_side_pairs()
            if not (self._maps and self._attempt.step.parts):
                self._collector.flush()

    def _close(self, kind: type | None, *_: object) -> None:
        try:
            self._stage.close()
        except Exception as error:
            if kind is None:  # An error in close() must not hide an earlier one.
                raise self._error("in close()", error) from None

    def _call_hook(self, name: str) -> None:
        def failed(_: int, error: BaseException) -> None:
            where = f" for {self._context.input_file}" if self._context.input_file else ""
            raise self._error(f"in {name}(){where}", error) from None

        if not overrides(self._stage, name):
            return
        hook = getattr(self._stage, name)
        if not overrides(self._stage, f"{self._method}_batch"):
            self._collector.call_each(lambda *_: hook(), [None], [None], failed)
            return
        try:  # A batch step's hooks may yield columns as well as plain pairs.
            for pair in checked_result(hook()):
                if isinstance(pair, tuple) and pair and isinstance(pair[0], Column):
                    self._pass_on(_checked_batches([pair], self._stage))
                else:
                    self._collector.call_each(lambda *one: one[:1], [pair], [None], failed)
        except Exception as error:
            if self._collector.emitting:
                raise
            failed(0, error)

    def _error(self, where: str, error: BaseException, subject: str = "") -> MapmillError:
        if isinstance(error, MapmillError):
            return error
        return tracebacks.failure(f"{self._who} failed {where}", error, subject, self._stage_plan.role)

    def map(self, records: Records) -> None:
        # One batch may be all of a small input, so the moment to compile is looked for within it.
        start, is_marked = 0, self._stage_plan.compiled_as
        while is_marked and start + _RECORDS_AT_ONCE < len(records) and not self._attempt.may_compile:
            self._feed(records.slice(start, start := start + _RECORDS_AT_ONCE))
        self._feed(records.slice(start, len(records)) if start else records)
        self._attempt.flush_side_pairs()

    def reduce(self, groups: RunBlock | LongGroup) -> None:
        if isinstance(groups, RunBlock):
            self._feed(Records(groups.keys, groups.groups, str))
        elif overrides(self._stage, "reduce"):
            self._attempt.tally(self._stage_plan, "a key has more values than fit in memory", 1)
            values = chain.from_iterable(map(self._listed, groups.parts))
            self._call_each(Records(groups.key, Nulls(1), str), [values])
        elif overrides(self._stage, "reduce_batch"):
            self.reduce(RunBlock(groups.key, one_group(concat(list(groups.parts)))))
        else:
            for part in groups.parts:  # The identity needs no whole group.
                self.reduce(RunBlock(groups.key, one_group(part)))

    def cogroup(self, keys: Column, sides: Tuples) -> None:
        """`sides` has a list of values from each input for each key."""
        self._feed(Records(keys, sides, str))

    def cogroup_one(self, key: Column, lists: tuple[Any, ...]) -> None:
        self._attempt.tally(self._stage_plan, "a key has more values than fit in memory", 1)
        self._call_each(Records(key, Nulls(1), str), [lists])

    def _listed(self, values: Column) -> Iterator[Any]:
        """Values that become Python objects as the reducer reads them. It cannot hide an error in that."""

        def lists() -> Iterator[list[Any]]:
            with self._attempt.inside_a_step():
                for start in range(0, len(values), _VALUES_AT_ONCE):
                    self._attempt.check_cancelled()
                    yield values[start : start + _VALUES_AT_ONCE].to_list()

        return chain.from_iterable(lists())

    def _feed(self, records: Records) -> None:
        self._attempt.check_cancelled()
        if (compiled := self._compiled_for(records)) and compiled.feed(records, self._interpret):
            return None
        if self._obstacle:
            self._attempt.tally(self._stage_plan, self._obstacle, len(records))
        before = self._checkpoint()
        try:
            result = self._call_batch(records.keys, records.values) if self._by_batch else NotImplemented
            if result is not NotImplemented:
                batches = _checked_batches(result, self._stage)
                self._pass_on(list(batches) if self._skips else batches)
                return None
        except (Exception, SystemExit) as error:
            if self._collector.emitting or isinstance(error, MapmillError | Terminated):
                raise
            failure = error
        else:
            return self._interpret(records)
        return self._find_culprit(records, failure, before)

    def _call_batch(self, keys: Column, values: Column) -> Any:
        if not is_mapmill_stage(self._stage):
            keys, values = expanded(keys), expanded(values)
        return getattr(self._stage, f"{self._method}_batch")(keys, values)

    def _compiled_for(self, records: Records) -> CompiledStage | None:
        plan, attempt = self._stage_plan, self._attempt
        if self._compiled or self._obstacle or not (plan.compiled_as and attempt.may_compile):
            return self._compiled
        if (
            len(records) < _WORTH_COMPILING
            and records.values.nbytes < 64 * _WORTH_COMPILING
            and not attempt.plan.explains
        ):
            return None
        if not plan.is_stateless and isinstance(self._stage, Adapter):
            self._obstacle = effects_of(self._stage.hook).state  # Its values are made from text.
        elif not plan.is_stateless:
            self._obstacle = effects_of(getattr(self._stage, self._method), classes.in_use()).state
        if not self._obstacle:
            from mapmill.runtime.tasks.compiled_stage import CompiledStage

            function = plan.compiled(self._stage, attempt.step, attempt.limits.compiled_bytes)
            self._compiled = CompiledStage(
                function, self._stage, plan, attempt, self._collector, self._context.partition
            )
        return self._compiled

    def _interpret(self, records: Records, watch: Callable[[Iterable[Any]], Iterator[Any]] = iter) -> None:
        values: Any = records.values
        if self._stage_plan.cogroups:
            self._call_each(records, watch(lists_by_key(values, self._attempt)))
            return
        self._call_each(
            records,
            watch(_in_pieces(values, _RECORDS_AT_ONCE) if self._maps else _iterators(values, self._listed)),
        )

    def _pass_on(self, batches: Iterable[tuple[Column, Column]]) -> None:
        for keys, values in batches:
            self._collector.flush()
            self._collector.pass_on(keys, values)

    def _checkpoint(self) -> Callable[[], None]:
        """A function that takes counters and side outputs back to where they are now."""
        if not self._skips:
            return lambda: None
        counters, side_pairs = self._attempt.counters, self._attempt.side_pairs
        saved, side_count = copy.deepcopy(counters), len(side_pairs)

        def restore() -> None:
            counters.clear()
            counters.merge(saved)
            del side_pairs[side_count:]

        return restore

    def _find_culprit(self, records: Records, error: BaseException, restore: Callable[[], None]) -> None:
        """Find the record that made a batch fail, by running each half of the batch again."""
        restore()
        self._compiled, self._obstacle = None, self._obstacle or _FAILED
        if len(records) == 1:
            self._failed(records, 0, error)
            return
        if not self._stage_plan.independent:  # The failed batch may have changed its state, so we must stop.
            self._skips = False
        if not self._skips:
            self._collector.emit = lambda *_: None
        self._feed(records.slice(0, len(records) // 2))
        self._feed(records.slice(len(records) // 2, len(records)))
        if not self._skips:
            start = records.place(0) if self._maps else f"the key {brief(records.keys[0])}"
            raise self._error(f"in the batch that starts at {start}", error) from None

    def _call_each(self, records: Records, seconds: Iterable[Any]) -> None:
        side_pairs, side_count = self._attempt.side_pairs, 0

        def noting_side_pairs() -> Iterator[Any]:
            nonlocal side_count
            for second in seconds:
                side_count = len(side_pairs)
                yield second

        def failed(row: int, error: BaseException) -> None:
            del side_pairs[side_count:]
            self._failed(records, row, error)

        method = getattr(self._stage, self._method)
        function = taking_lists(method) if self._stage_plan.cogroups else method
        arguments = records.keys.to_list(), noting_side_pairs() if self._skips else seconds
        interruptibly(self._collector.call_each, function, *arguments, failed)

    def _failed(self, records: Records, row: int, error: BaseException) -> None:
        key, value = records.keys[row], records.values[row] if self._maps else None
        if not self._maps:
            raise self._error(f"at the key {brief(key)}", error) from None
        key_is_a_place = not records.has_yielded_keys and isinstance(records.keys, Numbers | Nulls)
        place, record = records.place(row), value if key_is_a_place else (key, value)
        is_blank = isinstance(record, str) and not record.strip()
        hint = " (a mapper gets blank lines too; skip them with `if not line.strip(): return`)" * is_blank
        failure = self._error(f"at {place}", error, f"record: {brief(record)}{hint}")
        if not self._skips or failure is error:
            raise failure from None
        self._attempt.reject(place, record, tracebacks.summary(error), failure)


def _in_pieces(values: Column, rows: int) -> Iterator[Any]:
    """Python objects are made a few at a time, so that they are used and freed while still in the cache."""
    starts = range(0, len(values), rows)
    return chain.from_iterable(values.slice(at, min(at + rows, len(values))).to_list() for at in starts)


def _iterators(groups: Lists[Any], lazily: Callable[[Column], Iterator[Any]]) -> Iterator[Iterator[Any]]:
    """An iterator over each group's values."""

    def of_groups(start: int, stop: int) -> Iterable[Iterator[Any]]:
        piece = groups.slice(start, stop)
        if len(piece) == 1 and len(piece.items) > _VALUES_AT_ONCE:
            return [lazily(piece.items)]
        items, offsets = piece.items.to_list(), piece.offsets.tolist()
        return map(iter, map(items.__getitem__, map(slice, offsets, offsets[1:])))

    return chain.from_iterable(starmap(of_groups, cut_by_size(groups.lengths(), _VALUES_AT_ONCE)))


def _checked_batches(result: Any, stage: Any) -> Iterator[tuple[Column, Column]]:
    if isinstance(result, tuple):
        raise BadRecordError("write `yield keys, values`, not `return keys, values`")
    for batch in result or ():
        if not isinstance(batch, tuple) or len(batch) != 2:
            raise BadRecordError(f"it yielded {brief(batch)}, which is not a pair of columns")
        keys, values = map(column, batch)
        if not is_mapmill_stage(stage):  # A user's code may fill the same array again after the yield.
            keys, values = detached(keys), detached(values)
        if len(keys) != len(values):
            raise BadRecordError(f"it yielded {len(keys)} keys with {len(values)} values")
        if len(keys):
            yield keys, values
