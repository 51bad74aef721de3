"""What a run knows once it has succeeded, and the events that report it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mapmill import storage
from mapmill.model import counters, events
from mapmill.model.counters import FRAMEWORK, Counters
from mapmill.model.messages import counted
from mapmill.model.records import record
from mapmill.runtime.output.parts import Layouts
from mapmill.runtime.planning.plan import StepPlan


@record
class Summary:
    steps: Sequence[StepPlan]
    #: Added up over all steps.
    counters: Counters
    step_counters: Sequence[Counters]
    layouts: Layouts

    def closing_events(self, output: str | None) -> Iterator[events.Event]:
        """Warn of steps that wrote nothing and of skipped records, and then announce the end."""
        written = 0
        for step, all_counts in zip(self.steps, self.step_counters):
            counts = all_counts[FRAMEWORK]
            read, mapped = counts[counters.MAP_INPUT_RECORDS], counts[counters.MAP_OUTPUT_RECORDS]
            written = counts[counters.REDUCE_OUTPUT_RECORDS] if step.parts else mapped
            if read and not written:
                who = f"step {step.number + 1}" if len(self.steps) > 1 else "the job"
                stage = "reducer" if mapped else "mapper"
                yield events.Notice(f"{who} read {counted(read, 'record')}, but its {stage} emitted no pairs")
        where = f"see {storage.join(output, '_rejected')}" if output else "an output folder would keep them"
        if skipped := self.counters[FRAMEWORK][counters.MAP_SKIPPED_RECORDS]:
            yield events.Notice(f"skipped {counted(skipped, 'bad record')}; {where}")
        if left_out := self.counters[counters.ENCODINGS][counters.NOT_TEXT]:
            listed = where if output else "an output folder would list them"
            yield events.Notice(f"left out {counted(left_out, 'file')} that did not look like text; {listed}")
        records_in = self.step_counters[0][FRAMEWORK][counters.MAP_INPUT_RECORDS]
        yield events.JobFinished(output, records_in, written, self.counters)
