"""Counters, by group and name."""

from __future__ import annotations

FRAMEWORK = "Map-Reduce Framework"
MAP_INPUT_RECORDS = "Map input records"
MAP_OUTPUT_RECORDS = "Map output records"
MAP_OUTPUT_BYTES = "Map output bytes"
MAP_SKIPPED_RECORDS = "Map skipped records"
COMBINE_INPUT_RECORDS = "Combine input records"
COMBINE_OUTPUT_RECORDS = "Combine output records"
REDUCE_SHUFFLE_BYTES = "Reduce shuffle bytes"
REDUCE_INPUT_GROUPS = "Reduce input groups"
REDUCE_INPUT_RECORDS = "Reduce input records"
REDUCE_OUTPUT_RECORDS = "Reduce output records"
SPILLED_RECORDS = "Spilled records"

#: Under --encoding auto, this group counts the files by their encoding.
ENCODINGS = "Files by encoding"
NOT_TEXT = "not text"

JOB = "Job Counters"
LAUNCHED_TASKS = "Launched tasks"
RETRIED_TASKS = "Retried tasks"
SPECULATIVE_TASKS = "Speculative tasks"
RESUMED_TASKS = "Resumed tasks"


class CounterGroup(dict[str, int]):
    """A counter that never counted reads 0. Hadoop's MAP_INPUT_RECORDS finds "Map input records"."""

    def __missing__(self, name: str) -> int:
        return self.get(name.replace("_", " ").capitalize(), 0) if "_" in name and name.isupper() else 0


class Counters(dict[str, CounterGroup]):
    def __missing__(self, group: str) -> CounterGroup:
        return CounterGroup()

    def add(self, group: str, name: str, amount: int = 1) -> None:
        if group not in self:
            self[group] = CounterGroup()
        counts = self[group]
        counts[name] = counts.get(name, 0) + amount

    def merge(self, other: Counters) -> Counters:
        for group, counts in other.items():
            for name, amount in counts.items():
                self.add(group, name, amount)
        return self
