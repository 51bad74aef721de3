"""The report's pictures. However many tasks or partitions there are, a chart's size is bounded."""

from __future__ import annotations

import itertools
import math
import os
import platform
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from mapmill.model import counters
from mapmill.model.events import TaskFinished
from mapmill.model.messages import counted, show_seconds
from mapmill.report.history import History, counter_total, duration, observations_of
from mapmill.report.markup import Html, tag

_MOST_BLOCKS = 3000
_MOST_COLUMNS = 120


def _percent(share: float) -> str:
    return f"{100 * min(max(share, 0), 1):.2f}%"


def bar(share: float, kind: str = "reduce") -> Html:
    return tag("div.bar", tag(f"i.{kind}", style=f"width:{_percent(share)}") if share else None)


def columns(sizes: Sequence[int]) -> Html:
    """Draw a column for each partition. If there are too many, each column shows the largest of several."""
    each, largest = math.ceil(len(sizes) / _MOST_COLUMNS), max(*sizes, 1)

    def column(first: int) -> Html:
        size, last = max(sizes[first : first + each]), min(first + each, len(sizes)) - 1
        name = f"partition {first}:" if first == last else f"partitions {first} to {last}: up to"
        return tag(
            "i.reduce", style=f"height:{_percent(size / largest)}", title=f"{name} {counted(size, 'value')}"
        )

    drawn = map(column, range(0, len(sizes), each))
    ends = tag("div.ends", tag("span", "partition 0"), tag("span", f"{len(sizes) - 1}"))
    return tag("div", tag("div.columns", drawn, role="img", aria_label="Values in each partition"), ends)


@dataclass
class _Block:
    """Tasks that ran one after another on a worker, in the same phase."""

    tasks: list[TaskFinished]

    @property
    def seconds(self) -> float:
        return self.tasks[-1].finished - self.tasks[0].started

    def can_absorb(self, task: TaskFinished, shortest_block: float) -> bool:
        first = self.tasks[0]
        return (first.step, first.phase) == (
            task.step,
            task.phase,
        ) and task.finished - first.started < shortest_block

    def describe(self) -> str:
        task = self.tasks[0]
        name = f"{task.phase} task {task.task}"
        if len(self.tasks) > 1:
            name = counted(len(self.tasks), f"{task.phase} task")
        facts = [f"Step {task.step + 1}, {name}", show_seconds(sum(map(duration, self.tasks)))]
        if task.phase == "map":
            facts.append(counted(counter_total(self.tasks, counters.MAP_INPUT_RECORDS), "record"))
        elif task.phase == "reduce":
            facts.append(counted(counter_total(self.tasks, counters.REDUCE_INPUT_RECORDS), "value"))
        if len(self.tasks) == 1:
            facts.append(
                observations_of(task).source if task.partition is None else f"partition {task.partition}"
            )
        return "\n".join(filter(None, facts))


def timeline(history: History) -> Html | None:
    """A lane for each worker, with a block for each task. Tasks too short to tell apart share a block."""
    lanes: dict[str, list[TaskFinished]] = defaultdict(list)
    tasks = [task for step in history.steps for phase in step.phases for task in phase.tasks]
    for task in sorted(tasks, key=lambda task: task.started):
        if not task.counters[counters.JOB][counters.RESUMED_TASKS]:
            lanes[task.worker].append(task)
    if not lanes or not history.start:
        return None
    origin, span = history.start.at, history.seconds or 1e-6
    shortest_block = span * max(1 / 300, len(lanes) / _MOST_BLOCKS) if len(tasks) > 200 else 0

    def place(start: float, length: float) -> str:
        return f"left:{_percent((start - origin) / span)};width:{_percent(length / span)}"

    def draw(lane: list[TaskFinished]) -> Iterator[Html]:
        blocks: list[_Block] = []
        for task in lane:
            if blocks and blocks[-1].can_absorb(task, shortest_block):
                blocks[-1].tasks.append(task)
            else:
                blocks.append(_Block([task]))
        for block in blocks:
            first = block.tasks[0]
            yield tag(f"i.{first.phase}", style=place(first.started, block.seconds), title=block.describe())

    rows = []
    if len(history.steps) > 1:
        spans = [
            (step, step.phases[0].started, step.phases[-1].ended) for step in history.steps if step.phases
        ]
        marks = (
            tag("b", str(step.number + 1), style=place(start, end - start), title=step.title)
            for step, start, end in spans
        )
        rows += [tag("span", "step"), tag("div.lane.steps", marks)]
    # A small job runs its tasks in the driver's thread. This listener runs in that thread too, so it can
    # work out the name under which those tasks were reported.
    driver = f"{platform.node()}:{os.getpid()}:{threading.current_thread().name}"
    numbers = itertools.count(1)
    for worker, lane in lanes.items():
        name = "driver" if worker == driver else f"worker {next(numbers)}"
        rows += [tag("span", name, title=worker), tag("div.lane", draw(lane))]
    if history.retries:
        marks = (
            tag("i.retry", style=place(retry.at, 0), title=f"{retry.phase} task {retry.task}: {retry.reason}")
            for retry in history.retries[:_MOST_BLOCKS]
        )
        rows += [tag("span", "retries"), tag("div.lane", marks)]
    ticks = (tag("span", label, style=f"left:{_percent(at / span)}") for at, label in _ticks(span))
    crowded = ".crowded" if len(lanes) > 12 else ""
    return tag(f"div.timeline{crowded}", rows, tag("span"), tag("div.axis", ticks))


def _ticks(span: float) -> Iterator[tuple[float, str]]:
    """Up to five round times, with none so near the end that its label would not fit."""
    unit, name = next(
        (unit, name)
        for unit, name in ((3600, "h"), (60, "min"), (1, "s"), (0.001, "ms"))
        if span >= 2 * unit or unit < 1
    )
    rough = span / unit / 5
    power = 10.0 ** math.floor(math.log10(rough))
    gap = next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= rough)
    for number in range(math.ceil(0.88 * span / unit / gap)):
        yield number * gap * unit, f"{number * gap:g} {name}" if number else "0"
