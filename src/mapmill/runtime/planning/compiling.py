"""Decide which of a job's functions are compiled, and which reducers start their work on the map side."""

from __future__ import annotations

import contextlib
import functools
import os
import weakref
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mapmill.columns import classes
from mapmill.kernels import kernel
from mapmill.model.events import Detail
from mapmill.model.options import Options
from mapmill.model.stages import Adapter, overrides, works_by_batch
from mapmill.model.step import Step, is_stage
from mapmill.runtime.planning.plan import StagePlan, StepPlan
from mapmill.storage.listing import InputFile
from mapmill.usercode.independence import has_pure_setup, stage_effects

_names = weakref.WeakKeyDictionary[Any, str]()


def plan_compiling(
    steps: list[StepPlan], written: Sequence[Step], options: Options, files: Sequence[InputFile] | None
) -> list[StepPlan]:
    """Without `files` to try the functions on, they are only marked, and compiled when they first run."""
    steps = [_with_stages_marked(*both, options) for both in zip(steps, written)]
    if files is None or not any(stage.compiled_as for step in steps for stage in step.stages_and_partitioner):
        return steps
    # A job with no plain function never waits for these imports.
    from mapmill.runtime.planning.folding import with_folds
    from mapmill.runtime.planning.trial import tried

    with contextlib.suppress(kernel.CompilerError):  # It is reported when the job starts.
        kernel.prepare()  # The trial loads LLVM anyway, so interpreting its first kernels would save nothing.
    shows_values = Detail.RECORDS in Detail.wanted_by(options.listeners)
    return tried([with_folds(*both, shows_values) for both in zip(steps, written)], written, options, files)


def _with_stages_marked(step: StepPlan, written: Step, options: Options) -> StepPlan:
    def marked(stage: Any, code: Any) -> Any:
        return stage and _marked(stage, code, options)

    return replace(
        step,
        mappers={
            name: marked(stage, code) for (name, stage), code in zip(step.mappers.items(), written.mappers)
        },
        combiner=marked(step.combiner, written.combiner),
        reducer=marked(step.reducer, written.reducer if step.parts else None),
        partitioner=marked(step.partitioner, written.partitioner if step.parts > 1 else None),
    )


def _marked(stage: StagePlan, code: Any, options: Options) -> StagePlan:
    method = stage.method
    if code is None:
        return stage
    if isinstance(code, Adapter):
        if code.obstacle:
            return replace(stage, verdict=f"is interpreted: {code.obstacle}")
    elif hasattr(code, "partition_batch") or (
        is_stage(code) and (works_by_batch(code, method) or not overrides(code, method))
    ):
        return replace(stage, verdict="works on a batch at a time")
    if not options.vectorize:
        return replace(stage, verdict="is interpreted: --no-vectorize is given")
    compiled = replace(stage, compiled_as=os.urandom(8).hex(), source=_source_of(code))
    if is_stage(code) or not stage.independent:
        if not (effects := stage_effects(code, stage.role, classes.in_use())):
            # What it reads may be made by its setup, so each copy is judged after that.
            # The order of a set of strings is the same in every run only in worker processes.
            may_share = not isinstance(code, Adapter) and not stage.code.may_show_seed
            return replace(
                compiled, has_pure_setup=may_share and has_pure_setup(code, stage.role, classes.in_use())
            )
        if effects.state:
            return replace(stage, verdict=f"is interpreted: {effects.state}")
    return replace(compiled, is_stateless=True)


def _source_of(code: Any) -> tuple[str, str] | None:
    """A lasting name for a function's code or a stage's class, and its file.

    Runs may share a program safely, because it is used only if all that it took from outside is unchanged.
    """
    while isinstance(code, functools.partial):
        code = code.func
    kind = code if isinstance(code, type) else type(code)
    source = getattr(code, "__code__", None) or (is_stage(code) and kind)
    if isinstance(code, Adapter) or not source:
        return None
    place = getattr(source, "co_filename", "")  # Equal code in another file has other places in its reasons.
    return _names.setdefault(source, os.urandom(8).hex()), place
