"""Mappers and reducers that have both forms: the user's own, and its program for batches."""

from __future__ import annotations

import contextlib
import dataclasses
import dis
import pickle
from collections.abc import Callable
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np

from mapmill.columns import Column, Lists, Nulls, Numbers, Strings, Tuples
from mapmill.columns.building import snapshot
from mapmill.columns.ops.key_encoding import encode_keys
from mapmill.columns.patterns.interruptible import interruptibly
from mapmill.model.counters import Counters
from mapmill.model.stages import Mapper, Pairs, Reducer, Stage
from mapmill.model.step import is_stage, name_of
from mapmill.usercode.effects import effects_of
from mapmill.usercode.source import nested_code
from mapmill.vectorize.machine import Cost, Machine, Placed
from mapmill.vectorize.meanings import MOST_ITEMS, TooLargeError, UnsettledError
from mapmill.vectorize.outside import UnknownError
from mapmill.vectorize.program import KEY, PAIRS, VALUE, Program
from mapmill.vectorize.source import UnsupportedError
from mapmill.vectorize.statements import compile_function
from mapmill.vectorize.values import (
    Coded,
    admitted,
    distinct_rows,
    merged,
    released,
    typed,
)

#: Below this many short records, the interpreter is done with a batch before a program is under way.
SMALLEST_BATCH = 128
_MOST_OUTPUT_BYTES = 24 << 20
#: Batches in a row that may be begun on columns and end in the interpreter.
_MOST_WASTED = 3
Batch = tuple[Column, Column]


def compile_stage(code: Any, method: str) -> Program:
    """`code` is a function, or a Mapper or Reducer as a class or an instance."""
    stage = code if is_stage(code) else None
    function = code if stage is None else getattr(stage if isinstance(stage, type) else type(stage), method)
    if type(function) is not FunctionType or (
        stage is not None and vars(stage).get(method, function) is not function
    ):
        raise UnsupportedError("it is not a plain function or method")
    program = compile_function(function, stage, method)
    called = {outside.path[-1] for outside in program.outside.values() if outside.expected is not None}
    if stage is not None and (replaced := {method, *called} & _names_assigned(stage)):
        problem = f"another method may replace {min(replaced)}"
        raise UnsupportedError.at(function, function.__code__.co_firstlineno, problem)
    for outside in program.outside.values():
        with contextlib.suppress(UnknownError):  # It may be there after setup.
            if not outside.accepts(outside.look_up(stage), program.may_mutate):
                problem = f"it might change {'.'.join(outside.path)}"
                raise UnsupportedError.at(function, function.__code__.co_firstlineno, problem)
    # A reducer's values may be records with any fields, and columns admit only those that are plain data.
    if stage is None and method != "reduce" and (obstacle := effects_of(function).obstacle):
        raise UnsupportedError(str(obstacle))
    return program


def _names_assigned(stage: Any) -> set[str]:
    """The attributes and globals that its methods assign."""
    kind = stage if isinstance(stage, type) else type(stage)
    methods = [part for base in kind.__mro__ for part in vars(base).values() if type(part) is FunctionType]
    steps = (
        step for part in methods for code in nested_code(part.__code__) for step in dis.get_instructions(code)
    )
    return {step.argval for step in steps if step.opname in ("STORE_ATTR", "STORE_GLOBAL")}


class Vectorized(Stage):
    """Stands in for the user's function or stage. Its `map` or `reduce` is theirs."""

    method: str

    def __init__(self, original: Any, program: Program) -> None:
        self.__name__, self.original, self.program = name_of(original), original, program
        self.needs_process = getattr(original, "needs_process", False)
        self.cost = Cost()
        self._instance: Any = None
        self._constants: dict[str, Any] | None = None
        #: Whether all further batches go to the interpreter.
        self.given_up = False
        self._wasted = 0

    def setup(self) -> Pairs:
        function = self.original
        if is_stage(self.original):
            self._instance = self.original() if isinstance(self.original, type) else self.original
            self._instance.context = self.context
            function = getattr(self._instance, self.method)
        setattr(self, self.method, self.plain_form(function))
        return self._instance.setup() if self._instance is not None else None

    def plain_form(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function

    def cleanup(self) -> Pairs:
        return self._instance.cleanup() if self._instance is not None else None

    def close(self) -> None:
        if self._instance is not None:
            self._instance.close()

    def on_batch(self, keys: Column, values: Column) -> Any:
        if self.given_up or not self.is_worth_a_program(keys, values):
            return NotImplemented
        batches: Any
        try:
            batches, self._wasted = self.run(keys, values), 0
        except UnsettledError:
            batches, self._wasted = NotImplemented, self._wasted + 1
        self.given_up |= self.cost.is_a_loss() or self._wasted >= _MOST_WASTED
        return batches

    def is_worth_a_program(self, keys: Column, values: Column) -> bool:
        return len(keys) >= SMALLEST_BATCH or keys.nbytes + values.nbytes >= 64 * SMALLEST_BATCH

    def inputs(self, values: Column) -> dict[str, Column]:
        return {VALUE: admitted(values)}

    def run(self, keys: Column, values: Column) -> list[Batch]:
        """A batch's pairs, made in parts if need be. Its counts are added only once nothing can go wrong."""
        batches: list[Batch] = []
        counters, start, size, most = Counters(), 0, 0, len(keys)
        while start < len(keys):
            stop = min(start + most, len(keys))
            try:
                batches.append(self._run_part(keys.slice(start, stop), values.slice(start, stop), counters))
            except TooLargeError:
                if stop - start == 1:
                    raise UnsettledError("one record is too large for columns") from None
                most = (stop - start) // 2
                continue
            start, size = stop, size + sum(side.nbytes for side in batches[-1])
            if size > _MOST_OUTPUT_BYTES and start < len(keys):
                raise UnsettledError("a batch has too many pairs to hold")
        self.context.counters.merge(counters)
        return batches

    def _run_part(self, keys: Column, values: Column, totals: Counters) -> Batch:
        machine = self.machine(len(keys))
        self.cost.interpreted += len(keys) * Cost.RECORD_OR_PAIR
        emitted = machine.run(self.program.body, {KEY: admitted(keys), **self.inputs(values)})
        counters, deferred = Counters(), np.flatnonzero(machine.deferred)
        if len(deferred):
            for parts in emitted.values():
                kept = [np.flatnonzero(~machine.deferred.take(rows)) for rows, _ in parts]
                parts[:] = [(rows.take(at), sent.take(at)) for (rows, sent), at in zip(parts, kept)]
            emitted[PAIRS].append(interruptibly(self._settle, deferred, keys, values, counters))
        pairs = _as_batch([part for part in emitted.pop(PAIRS, ()) if len(part[0])])
        for _, counts in (part for parts in emitted.values() for part in parts if len(part[0])):
            _add_counts(counts, counters)
        totals.merge(counters)
        return pairs

    def machine(self, rows: int) -> Machine:
        return Machine(self._bound_constants(), rows, self.cost)

    def _bound_constants(self) -> dict[str, Any]:
        """Looked up after setup, which may have loaded a table."""
        if self._constants is None:
            self.given_up, constants = True, dict(self.program.constants)
            if self._instance is not None and (
                obstacle := effects_of(getattr(self._instance, self.method)).obstacle
            ):
                raise UnsettledError(str(obstacle))
            for name, outside in self.program.outside.items():
                try:
                    value = constants[name] = outside.look_up(self._instance)
                except UnknownError:
                    raise UnsettledError(f"{'.'.join(outside.path)} is not there") from None
                if not outside.accepts(value, self.program.may_mutate):
                    raise UnsettledError(f"{'.'.join(outside.path)} is not plain data")
            self.given_up, self._constants = False, constants
        return self._constants

    def _settle(self, rows: Any, keys: Column, values: Column, counters: Counters) -> Placed:
        """The original function's pairs for these records."""
        function, places, pairs = getattr(self, self.method), [], list[tuple[Any, Any]]()
        if self._instance is not None:
            self._instance.context = dataclasses.replace(self.context, counters=counters)
        try:
            for row, key, value in zip(rows.tolist(), keys.take(rows), values.take(rows)):
                result = function(key, iter(value) if self.method == "reduce" else value)
                if not isinstance(result, GeneratorType | list | None):
                    raise TypeError("the engine judges what else a step may return")
                for pair in result or ():
                    if type(pair) is not tuple or len(pair) != 2 or len(pairs) > MOST_ITEMS:
                        raise TypeError("the engine judges what else is a pair")
                    places.append(row)
                    pairs.append((snapshot(pair[0]), snapshot(pair[1])))
        except (Exception, SystemExit) as error:
            raise UnsettledError(f"a record raises {type(error).__name__}") from None
        finally:
            if self._instance is not None:
                self._instance.context = self.context
        self.cost.in_python += (len(rows) + len(pairs)) * 4 * Cost.RECORD_OR_PAIR
        return np.array(places, np.int64), Coded(pairs)


class VectorizedMapper(Vectorized, Mapper):
    method = "map"

    def map_batch(self, keys: Column, values: Column) -> Any:
        return self.on_batch(keys, values)


class VectorizedReducer(Vectorized, Reducer):
    method = "reduce"

    def reduce_batch(self, keys: Column, groups: Lists[Any]) -> Any:
        return self.on_batch(keys, groups)


def _as_batch(parts: list[Placed]) -> Batch:
    if not parts:
        return Nulls(0), Nulls(0)
    pairs = typed(merged(parts)[1], nested=True)
    if not isinstance(pairs, Tuples) or len(pairs.fields) != 2:
        raise UnsettledError("it yields something other than pairs")
    try:
        keys, values = map(released, pairs.fields)
        _check_keys(keys)
    except (TypeError, AttributeError, pickle.PicklingError):
        raise UnsettledError("it yields a key or value that the engine may refuse") from None
    return keys, values


def _check_keys(keys: Column) -> None:
    if isinstance(keys, Tuples):
        for field in keys.fields:
            _check_keys(field)
    elif not isinstance(keys, Strings | Numbers | Nulls):
        encode_keys(keys)


def _add_counts(counts: Column, counters: Counters) -> None:
    fields = typed(counts, nested=True)
    assert isinstance(fields, Tuples)
    group, name, amount = fields.fields
    amounts = typed(amount)
    if (
        not isinstance(amounts, Numbers)
        or amounts.kind is float
        or amounts.magnitude() * len(amounts) >= 2**63
    ):
        raise UnsettledError("a count is not a small integer")
    codes, rows = distinct_rows([group, name])
    totals = np.zeros(len(rows), np.int64)
    np.add.at(totals, codes, amounts.array)
    for group_name, counter_name, total in zip(group.take(rows), name.take(rows), totals.tolist()):
        if type(group_name) is not str or type(counter_name) is not str:
            raise UnsettledError("a counter's name is not text")
        counters.add(group_name, counter_name, total)
