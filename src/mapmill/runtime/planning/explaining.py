"""Say, for --explain, how each of a job's functions ran."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from mapmill.model.counters import Counters
from mapmill.model.messages import counted
from mapmill.runtime.planning.plan import StagePlan, StepPlan

#: In a tally, the name for the records that did not fall back. Every other name is a reason.
NATIVELY = "natively"
_MOST_REASONS = 3


def tally_name(stage: StagePlan) -> str:
    return f"{stage.role} {stage.code.number}"


def explanations(steps: Sequence[StepPlan], tallies: Counters) -> Iterator[str]:
    for step in steps:
        lead = f"step {step.number + 1}: " * (len(steps) > 1)
        for stage in filter(None, [*step.mappers.values(), step.combiner, step.partitioner, step.reducer]):
            who = f"{lead}the {stage.role} {stage.name}"
            if verdict := stage.verdict or (
                stage.compiled_as and _verdict(stage, tallies[tally_name(stage)])
            ):
                yield f"{who} {verdict}"
            if stage.folds or stage.only_counts:
                yield f"{who} starts its work on the map side"


def _verdict(stage: StagePlan, tally: Mapping[str, int]) -> str:
    unit, total = "record" if stage.role == "mapper" else "key", sum(tally.values())
    reasons = sorted(tally.keys() - {NATIVELY}, key=lambda reason: (-tally[reason], reason))
    if not total:
        return f"gets no {unit}s"
    if not reasons:
        return f"runs natively on all of its {counted(total, unit)}"
    if len(reasons) == len(tally) == 1:
        return f"is interpreted: {reasons[0]}"
    share = tally.get(NATIVELY, 0) * 1000 // total / 10  # Rounded down, so that only all is 100%.
    lines = [f"  {tally[reason]:,} interpreted: {reason}" for reason in reasons[:_MOST_REASONS]]
    if others := sum(tally[reason] for reason in reasons[_MOST_REASONS:]):
        lines.append(f"  {others:,} interpreted for other reasons")
    return "\n".join([f"runs natively on {share:g}% of its {counted(total, unit)}", *lines])
