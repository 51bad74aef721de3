"""Advice on how to speed up a finished step.

Each piece of advice states what was measured, and is given only if following it would help.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mapmill.model import counters
from mapmill.model.messages import counted, show_seconds
from mapmill.report.history import History, PhaseHistory, StepHistory, counter_total, observations_of

#: Below this many pairs, nothing is worth changing.
_MANY_PAIRS = 1000
_LONG_SECONDS = 2.0
#: Once each worker has this much memory, its buffer is near its largest, so more is not advised.
_AMPLE_MEMORY = 1 << 30
_UNSPLITTABLE = (".gz", ".bz2", ".xz", ".zst")


class Advice(NamedTuple):
    step: StepHistory
    headline: str
    text: str


def advise(history: History) -> Iterator[Advice]:
    for step in history.steps:
        tasks = [task for phase in step.phases for task in phase.tasks]
        # Advice needs the figures of every task, or it could mislead.
        if history.start and step.finished and tasks and all(task.observations for task in tasks):
            if not step.outline.is_built_in:
                yield from _combining(step)
                yield from list(_hot_key(step)) or _uneven_partitions(step)
            if history.start.memory < history.start.workers * _AMPLE_MEMORY:
                yield from _spilling(step)
            for phase in step.phases if history.start.workers > 1 else ():
                yield from _straggler(step, phase)


def _combining(step: StepHistory) -> Iterator[Advice]:
    outline, pairs = step.outline, step.count(counters.MAP_OUTPUT_RECORDS)
    if pairs < _MANY_PAIRS or not outline.reducer or outline.reducer_is_ready:
        return
    keys = sum(observations_of(task).run_keys for task in step.tasks("map"))
    if outline.combiner:
        if (left := step.count(counters.COMBINE_OUTPUT_RECORDS)) > 0.95 * pairs:
            yield Advice(
                step,
                "The combiner saves next to nothing",
                f"{outline.combiner.name} took {pairs:,} pairs and gave back {left:,}. "
                "On such input the step does less work without it.",
            )
        return
    # A combiner cannot help a reducer that keeps all of its values, as an index or a join does.
    written = sum(observations_of(task).reduced_bytes for task in step.tasks("reduce"))
    groups, results = step.count(counters.REDUCE_INPUT_GROUPS), step.count(counters.REDUCE_OUTPUT_RECORDS)
    summarizes = results <= groups and 2 * written <= step.count(counters.REDUCE_SHUFFLE_BYTES)
    if summarizes and pairs >= 3 * keys and not outline.group_by and not outline.sort_values:
        yield Advice(
            step,
            "No combiner",
            f"All {pairs:,} pairs were shuffled. One pair for each key of each map task would be {keys:,}. "
            f"If the reducer {outline.reducer.name} can work from partial results, as a sum or a maximum "
            "can, give the job a combiner, or use an aggregate such as Sum.",
        )


def _hot_key(step: StepHistory) -> Iterator[Advice]:
    values, groups = step.count(counters.REDUCE_INPUT_RECORDS), step.count(counters.REDUCE_INPUT_GROUPS)
    for key_values, key in step.hottest(1):
        # A key stands out if it has at least twice as many values as the other keys have on average.
        stands_out = key_values * (groups - 1) >= 2 * (values - key_values)
        if key_values >= _MANY_PAIRS // 4 and key_values >= values / 4 and stands_out:
            percent = 100 if key_values == values else min(round(100 * key_values / values), 99)
            yield Advice(
                step,
                f"One key holds {percent}% of the values",
                f"{key} brought its reducer {key_values:,} of {values:,} values. A key is never shared among "
                "workers, so more reducers would not spread it. If it stands for missing data, drop it in "
                "the mapper. If partial results can be merged, use a combiner, or cut the key into "
                "several and merge their results in a second step.",
            )


def _uneven_partitions(step: StepHistory) -> Iterator[Advice]:
    sizes = {
        part: counter_total(tasks, counters.REDUCE_INPUT_RECORDS) for part, tasks in step.partitions().items()
    }
    values, groups = sum(sizes.values()), step.count(counters.REDUCE_INPUT_GROUPS)
    if len(sizes) < 2 or values < _MANY_PAIRS:
        return
    if groups < len(sizes):
        yield Advice(
            step,
            "More reducers than keys",
            f"{len(sizes):,} reducers shared {counted(groups, 'key')}, and "
            f"{list(sizes.values()).count(0):,} of them got nothing. Fewer would do the same work.",
        )
        return
    largest = max(sizes, key=sizes.__getitem__)
    size, even = sizes[largest], values / len(sizes)
    # No partitioner can spread one hot key, so the partition must be too large even without it.
    key_values = max(
        (
            key_values
            for task in step.partitions()[largest]
            for key_values, _ in observations_of(task).hottest
        ),
        default=0,
    )
    if size >= _MANY_PAIRS // 4 and size - key_values >= min(3 * even, 0.8 * values):
        yield Advice(
            step,
            "Uneven partitions",
            f"Partition {largest} got {size:,} of {values:,} values; an even share is {even:,.0f}. "
            "Unless its keys must share a part file, a different partitioner would spread them.",
        )


def _spilling(step: StepHistory) -> Iterator[Advice]:
    """A spill costs little by itself, so more memory is advised only if spills caused an extra merge pass."""
    tasks, merges = step.tasks("map"), [phase for phase in step.phases if phase.name == "merge"]
    spills, merging = sum(task.spills for task in tasks), sum(phase.seconds for phase in merges)
    if merges and spills > 2 * len(tasks):
        yield Advice(
            step,
            "The pairs did not fit in memory",
            f"Map tasks filled their buffers {spills:,} times, and merging so many runs before the reduce "
            f"took {show_seconds(merging)}. A larger --memory makes fewer runs.",
        )


def _straggler(step: StepHistory, phase: PhaseHistory) -> Iterator[Advice]:
    """Report a task that ran for most of a long phase after all the others had ended."""
    *others, last = sorted(phase.tasks, key=lambda task: task.finished)
    alone = last.finished - max([last.started, *(task.finished for task in others)])
    if alone < _LONG_SECONDS or alone < 0.6 * phase.seconds:
        return
    outline, source = step.outline, observations_of(last).source
    is_undivided = outline.parts == 1 and not outline.shares_partitions
    text = f"It ran alone for {show_seconds(alone)} of the phase's {show_seconds(phase.seconds)}."
    if phase.name == "map" and source.endswith(_UNSPLITTABLE):
        text += (
            f" It read {source}. A compressed file cannot be cut: unpack it, or store it as several files."
        )
    elif source:
        text += f" It read {source}."
    elif phase.name == "reduce" and outline.reducer and is_undivided and not outline.is_built_in:
        text += (
            f" The reducer {outline.reducer.name} may keep state, so one worker gets all of its keys. "
            "Use more reducers, or a Reducer with independent_keys = True if no key depends on another."
        )
    yield Advice(step, f"The other workers waited for {phase.name} task {last.task}", text)
