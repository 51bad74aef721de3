"""Describe a step as its author wrote it, for the trace and the report."""

from __future__ import annotations

import inspect
from typing import Any

from mapmill.model.events import StageOutline, StepOutline
from mapmill.model.step import Step, is_stage, name_of
from mapmill.runtime.planning.plan import StepPlan, is_aggregate
from mapmill.shuffle.aggregates import Join
from mapmill.usercode.files import is_built_in


def outline(step: Step, planned: StepPlan) -> StepOutline:
    reducer = None if step.reducer is None else _outline_stage(step.reducer)
    stages, combiner = (*step.mappers, step.reducer), None
    if step.combiner is not None:
        combiner = _outline_stage(step.combiner) if step.parts else None
    elif is_aggregate(step.reducer):
        combiner = None if isinstance(step.reducer, Join) else reducer
    elif reducer and (planned.reducer.folds or planned.reducer.only_counts):  # The planner inferred one.
        combiner = StageOutline(reducer.name, "This reducer's sums, counts and extremes are begun here.")
    return StepOutline(
        [_outline_stage(mapper) for mapper in step.mappers if mapper is not None],
        combiner,
        reducer,
        planned.reducer.is_aggregate,
        any(map(is_built_in, stages)),
        planned.reducer.independent,
        step.parts,
        step.sort_values,
        step.group_by,
    )


def _outline_stage(stage: Any) -> StageOutline:
    # The docstring of any other callable, such as a partial, is its type's and says nothing of this job.
    doc = stage.__doc__ if is_stage(stage) or inspect.isroutine(stage) else None
    return StageOutline(name_of(stage), " ".join(inspect.cleandoc(doc or "").split("\n\n")[0].split()))
