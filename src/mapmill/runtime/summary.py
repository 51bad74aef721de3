"""What a run has to say once it has succeeded."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mapmill import storage
from mapmill.model import counters, events
from mapmill.model.counters import FRAMEWORK, Counters
from mapmill.model.messages import counted
from mapmill.runtime.planning.plan import StepPlan


def closing_events(
    steps: Sequence[StepPlan], by_step: Sequence[Counters], total: Counters, label: str | None
) -> Iterator[events.Event]:
    written = 0
    for number, (step, counts) in enumerate(zip(steps, by_step), 1):
        counts_of = counts[FRAMEWORK]
        taken, mapped = counts_of[counters.MAP_INPUT_RECORDS], counts_of[counters.MAP_OUTPUT_RECORDS]
        written = counts_of[counters.REDUCE_OUTPUT_RECORDS] if step.parts else mapped
        if taken and not written:
            who = f"step {number}" if len(steps) > 1 else "the job"
            silent = "reducer" if mapped else "mapper"
            yield events.Notice(f"{who} read {counted(taken, 'record')}, but its {silent} emitted no pairs")
    if skipped := total[FRAMEWORK][counters.MAP_SKIPPED_RECORDS]:
        where = f"see {storage.join(label, '_rejected')}" if label else "an output folder would keep them"
        yield events.Notice(f"skipped {counted(skipped, 'bad record')}; {where}")
    yield events.JobFinished(label, by_step[0][FRAMEWORK][counters.MAP_INPUT_RECORDS], written, total)
