"""Decide in which phases a slow task may get a second attempt while its first is still running."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from mapmill.model import hadoop_keys
from mapmill.model.step import Step
from mapmill.runtime.planning.plan import StepPlan, is_aggregate
from mapmill.usercode.files import is_built_in, is_mapmill_stage
from mapmill.usercode.independence import is_repeatable

_PHASES_BY_SETTING = {
    hadoop_keys.MAP_SPECULATIVE: ("split", "map"),
    hadoop_keys.REDUCE_SPECULATIVE: ("merge", "reduce", "write"),
}


def speculative_phases(
    written_steps: Sequence[Step], steps: Sequence[StepPlan], value_classes: Collection[type]
) -> set[tuple[int, str]]:
    """(step, phase) pairs. Unless Hadoop's settings say otherwise, only steps with no side effects count."""
    allowed = set()
    for written, step in zip(written_steps, steps):
        by_default = _has_no_side_effects(written, step, value_classes)
        for setting, phases in _PHASES_BY_SETTING.items():
            if hadoop_keys.boolean(step.conf, setting, by_default):
                allowed |= {(step.number, phase) for phase in phases}
    return allowed


def _has_no_side_effects(written: Step, step: StepPlan, value_classes: Collection[type]) -> bool:
    stages = [("mapper", mapper) for mapper in written.mappers]
    stages += [
        ("reducer", written.combiner),
        ("reducer", written.reducer),
        ("partitioner", written.partitioner),
    ]
    return all(map(is_mapmill_stage, [*step.input_formats.values(), step.output_format])) and all(
        is_built_in(code)
        or (is_aggregate(code) and is_mapmill_stage(code) and not code.needs_process)
        or is_repeatable(code, role, value_classes)
        for role, code in stages
    )
