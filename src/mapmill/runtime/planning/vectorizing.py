"""Decide how each step runs: what is compiled, what is combined, and whether threads will do.

What compiles is tried on the first batch of input. The trial counts work and reads no clock,
so the same job and input always get the same plan.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

from mapmill import formats
from mapmill.columns import Column, group
from mapmill.formats.base import Piece, ReadSettings
from mapmill.model.context import Context
from mapmill.model.errors import MapmillError
from mapmill.model.options import Options
from mapmill.model.stages import Adapter, Mapper, Reducer, overrides
from mapmill.model.step import Step, is_stage, name_of
from mapmill.runtime.planning import memory
from mapmill.runtime.planning.vectorized import is_plain_code
from mapmill.runtime.planning.vectorized_folds import FoldingReducer
from mapmill.runtime.planning.vectorized_partitioner import VectorizedPartitioner
from mapmill.storage.listing import InputFile
from mapmill.usercode.independence import is_independent
from mapmill.vectorize.combining import Combining, combining
from mapmill.vectorize.machine import PATIENCE, Cost
from mapmill.vectorize.meanings import UnsettledError
from mapmill.vectorize.program import Apply, may_show_set_order, walk
from mapmill.vectorize.shapes import Shape, common_shape, value_shape
from mapmill.vectorize.source import UnsupportedError, may_give_pairs
from mapmill.vectorize.stages import Batch, Vectorized, VectorizedMapper, VectorizedReducer, compile_stage

_SAMPLED_FILES = 256
#: A step that sees one file at a time gets batches too small for threads if files are smaller.
_SMALLEST_FILES_FOR_THREADS = 256 << 10


class Vectorizing:
    def __init__(self, options: Options, files: Sequence[InputFile]) -> None:
        self._options, self._files = options, files
        self._sample: Batch | None = None
        #: For each step so far, a line about each of its functions.
        self.explanations: list[list[str]] = []

    def step(self, step: Step) -> Step:
        if not self.explanations:
            self._sample = self._first_batch(step)
        self.explanations.append([])
        by_input = step.mapper if isinstance(step.mapper, dict) else {"*": step.mapper}
        mappers = {pattern: self._compiled(code, "mapper") for pattern, code in by_input.items()}
        combiner, reducer = self._compiled(step.combiner, "combiner"), self._compiled(step.reducer, "reducer")
        keys = self._place(step, list(mappers.values()), combiner, reducer)
        if step.parts > 1 and type(step.partitioner) is FunctionType:
            step = replace(step, partitioner=self._partitioner(step, keys))
        if step.parts:
            combiner, reducer = self._folded(
                common_shape(map(_yielded_shape, mappers.values())), combiner, reducer
            )
        mapper = mappers if isinstance(step.mapper, dict) else mappers["*"]
        return replace(step, mapper=mapper, combiner=combiner, reducer=reducer)

    def _say(self, role: str, code: Any, verdict: str) -> None:
        self.explanations[-1].append(f"the {role} {name_of(code)} {verdict}")

    def _compiled(self, code: Any, role: str) -> Any:
        kind = VectorizedMapper if role == "mapper" else VectorizedReducer
        if isinstance(code, Adapter):
            return self._adapted(code, role, kind.method)
        if is_plain_code(code, kind.method):
            try:
                code = kind(code, compile_stage(code, kind.method))
            except UnsupportedError as error:
                self._say(role, code, f"is interpreted: {error}")
                return code
        if code is not None:
            self._say(role, code, "runs on columns")
        return code

    def _adapted(self, adapter: Adapter, role: str, method: str) -> Adapter:
        if adapter.adapted is None:
            self._say(role, adapter, "is interpreted")
            return adapter
        base = Mapper if role == "mapper" else Reducer
        compiled = self._compiled(type(name_of(adapter), (base,), {method: adapter.adapted}), role)
        adapter = copy.copy(adapter)
        adapter.on_columns = compiled if isinstance(compiled, Vectorized) else None
        return adapter

    def _partitioner(self, step: Step, keys: Column | None) -> Any:
        """On columns it needs no processes, so it is taken only if Python has little left to do."""
        code = step.partitioner
        try:
            compiled = VectorizedPartitioner(code, compile_stage(code, VectorizedPartitioner.method))
        except UnsupportedError as error:
            self._say("partitioner", code, f"is interpreted: {error}")
            return code
        trial = copy.copy(compiled)
        trial.cost = Cost(interpreted=PATIENCE)
        if keys is None:
            is_quick = not _calls_python(compiled)
        else:
            is_quick = trial.on_columns(keys, step.parts) is not None and not self._is_for_processes(
                trial.cost
            )
        if not is_quick or may_show_set_order(compiled.program):
            self._say("partitioner", code, "is interpreted: Python would do most of its work")
            return code
        self._say("partitioner", code, "runs on columns")
        return compiled

    def _folded(self, shape: Shape, combiner: Any, reducer: Any) -> tuple[Any, Any]:
        if not (folding := _combining(reducer, shape)):
            return combiner, reducer
        if combiner is not None:  # It can go if it only does what the shuffle is about to do.
            own = _combining(combiner, shape)
            if not (own and own.only_folds() and set(folding.fields) <= set(own.fields)):
                return combiner, reducer
        self._say("reducer", reducer, "starts its work on the map side")
        return None, FoldingReducer(reducer, folding)

    def _place(self, step: Step, mappers: list[Any], combiner: Any, reducer: Any) -> Column | None:
        """Mark the stages that need processes, because they spend too much of their time in Python.

        Returns a sample of the keys that are shuffled, if there is one.
        """
        cost, sample = Cost(), self._sample if len(mappers) == 1 else None
        is_unparsed = getattr(sample and sample[1], "is_parsed_by_python", False)
        for mapper in mappers:
            sample = self._tried(step, mapper, sample, cost)
            sees_one_file = isinstance(mapper, VectorizedMapper) and not is_independent(
                mapper.original, "mapper"
            )
            if sees_one_file and len(self.explanations) == 1 and self._files_are_small():
                mapper.needs_process = True
            # Every batch with a bad record is interpreted.
            if isinstance(mapper, Vectorized) and (self._options.max_bad_records or is_unparsed):
                mapper.needs_process = True
        keys = sample[0] if sample and len(sample[0]) else None
        if step.parts:
            grouped = group(*sample) if sample and keys and (combiner or reducer) else None
            self._tried(step, combiner, grouped, Cost(interpreted=cost.interpreted))
            sample = self._tried(step, reducer, grouped, cost) if reducer else sample
        self._sample = sample if sample and len(sample[0]) else None
        return keys

    def _tried(self, step: Step, stage: Any, sample: Batch | None, cost: Cost) -> Batch | None:
        """What the stage makes of the sample, if that is known."""
        if not isinstance(stage, Vectorized):
            return None
        if _has_hooks(stage.original):  # Running them here could show.
            stage.needs_process = True
            return None
        stage.needs_process |= may_show_set_order(stage.program)  # Only workers agree on that.
        if sample is None:
            stage.needs_process |= _calls_python(stage)
            return None
        trial = copy.copy(stage)
        trial.original, trial.cost = copy.copy(stage.original), Cost()
        input_file = self._files[0].as_path() if len(self.explanations) == 1 else None
        trial.context = Context(dict(step.conf), input_file)
        trial.setup()
        try:
            pairs = trial.run(*sample)[0]
        except UnsettledError as error:
            self.explanations[-1].append(
                f"{name_of(stage)} leaves its first batch to the interpreter: {error}"
            )
            stage.needs_process = True
            return None
        if trial.cost.is_a_loss():
            self.explanations[-1].append(
                f"{name_of(stage)} goes back to the interpreter: Python does most of its work"
            )
            stage.given_up = stage.needs_process = True
        cost.in_python += trial.cost.in_python
        cost.interpreted += trial.cost.interpreted
        stage.needs_process |= self._is_for_processes(cost)
        return pairs

    def _is_for_processes(self, cost: Cost) -> bool:
        return 2 * (self._options.workers or memory.cores()) * cost.in_python > cost.interpreted

    def _files_are_small(self) -> bool:
        return sum(file.size for file in self._files) < len(self._files) * _SMALLEST_FILES_FOR_THREADS

    def _first_batch(self, step: Step) -> Batch | None:
        # Nothing could stop a function that hangs here, as --task-timeout promises to.
        if isinstance(step.input_format, dict) or self._options.task_timeout is not None:
            return None
        options, files = self._options, self._files[:_SAMPLED_FILES]
        pieces = [Piece(file, number, 0, file.size) for number, file in enumerate(files)]
        settings = ReadSettings(options.encoding, options.errors, options.skip_header, lambda *_: None)
        with contextlib.suppress(MapmillError, OSError):  # The job itself will meet it, and report it.
            for records in filter(len, formats.input_format(step.input_format).read(pieces, settings)):
                return records.keys, records.values
        return None


def _calls_python(stage: Vectorized) -> bool:
    return any(isinstance(part, Apply) and part.operation is None for part in walk(stage.program.body))


def _has_hooks(code: Any) -> bool:
    has_constructor = isinstance(code, type) and overrides(code, "__init__")
    return has_constructor or (
        is_stage(code) and any(overrides(code, hook) for hook in ("setup", "cleanup", "close"))
    )


def _yielded_shape(mapper: Any) -> Shape:
    return (
        value_shape(mapper.program)
        if isinstance(mapper, Vectorized) and not _hooks_may_yield(mapper.original)
        else None
    )


def _hooks_may_yield(code: Any) -> bool:
    return is_stage(code) and any(
        overrides(code, hook) and may_give_pairs(getattr(code, hook)) for hook in ("setup", "cleanup")
    )


def _combining(stage: Any, shape: Shape) -> Combining | None:
    if not isinstance(stage, Vectorized) or shape is None or not is_independent(stage.original, "reducer"):
        return None
    if _has_hooks(stage.original):
        return None
    return combining(stage.program, shape)
