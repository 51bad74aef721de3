"""Put column steps in the place of a job's plain functions, where the vectorizer can make them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from mapmill.model.events import Event, Notice
from mapmill.model.options import Options
from mapmill.model.stages import Adapter, overrides
from mapmill.model.step import Step, is_stage
from mapmill.storage.listing import InputFile


def vectorize_steps(
    steps: Sequence[Step],
    options: Options,
    is_small: bool,
    emit: Callable[[Event], None],
    files: Sequence[InputFile],
) -> Sequence[Step]:
    if not options.vectorize:
        if options.explain:
            emit(Notice("plain functions are interpreted: --no-vectorize is given"))
        return steps
    if not options.explain and (is_small or not any(map(_has_plain_code, steps))):
        return steps
    from mapmill.runtime.planning.vectorizing import (
        Vectorizing,
    )  # Small jobs and column jobs never wait for this.

    vectorizing = Vectorizing(options, files)
    steps = [vectorizing.step(step) for step in steps]
    for number, lines in enumerate(vectorizing.explanations if options.explain else (), 1):
        for line in lines:
            emit(Notice(f"step {number}: {line}" if len(steps) > 1 else line))
    return steps


def is_plain_code(code: Any, method: str) -> bool:
    return code is not None and not (
        is_stage(code) and (overrides(code, f"{method}_batch") or not overrides(code, method))
    )


def _has_plain_code(step: Step) -> bool:
    reducers = step.combiner, step.reducer
    return (
        any(is_plain_code(code, "map") for code in step.mappers)
        or any(is_plain_code(code, "reduce") for code in reducers)
        or any(isinstance(code, Adapter) and code.adapted for code in (*step.mappers, *reducers))
        or type(step.partitioner) is FunctionType
    )
