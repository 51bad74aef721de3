"""--trace: draw how the data went through each step, as a textbook does."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TextIO

from mapmill.model import counters, events
from mapmill.model.events import Mapped, Observations, Sample, StageOutline, TaskFinished
from mapmill.model.messages import counted, printable
from mapmill.report.drawing import Drawing, Row
from mapmill.report.history import History, StepHistory, counter_total, observations_of

#: A box shows everything up to this many records, pairs or keys. Beyond that, it shows a preview.
_WHOLE_UP_TO = 50
_PREVIEW_SECTIONS, _PREVIEW_ROWS, _PREVIEW_ITEMS_PER_ROW = 3, 9, 6
_WIDTH = 100
_SamplesOf = Callable[[Observations], Sequence[Sample | str]]


class Trace:
    """A listener that draws each step as it ends, on stderr unless given another file."""

    observes = True

    def __init__(self, file: TextIO | None = None) -> None:
        self._file, self._history = file, History()

    def __call__(self, event: events.Event) -> None:
        history = self._history
        history.add(event)
        if isinstance(event, events.StepFinished):
            self._print(history.steps[event.step])
        if history.end:
            for step in history.steps:
                if step.phases and not step.finished:
                    self._print(step)
            self._history = History()

    def _print(self, step: StepHistory) -> None:
        file, steps = self._file or sys.stderr, len(self._history.steps)
        heading = [f"Step {step.number + 1} of {steps}: {printable(step.title)}", ""] if steps > 1 else []
        lines = _StepDrawing(step, Drawing(_width(file))).lines()
        print(*heading, *lines, "", sep="\n", file=file, flush=True)


def _width(file: TextIO) -> int:
    try:
        return min(max(os.get_terminal_size(file.fileno()).columns - 1, 60), 120)
    except (OSError, ValueError):  # Not a terminal.
        return _WIDTH


@dataclass(frozen=True)
class _Section:
    """One task's or one partition's share of a box."""

    title: str
    samples: Sequence[Sample | str]
    total: int


class _StepDrawing:
    def __init__(self, step: StepHistory, drawing: Drawing) -> None:
        self._step, self._outline, self._drawing = step, step.outline, drawing

    def lines(self) -> Iterator[str]:
        step = self._step
        if not step.phases:
            yield "This step was finished by an earlier run."
            return
        if step.tasks("map"):
            yield from self._map()
            if self._outline.combiner:
                yield from self._combine(self._outline.combiner)
        if step.tasks("reduce"):
            yield from self._shuffle()
            yield from self._reduce()
        if not step.finished:
            phase = step.phases[-1]
            done = f"{len(phase.tasks):,} of {counted(phase.planned, 'task')}"
            yield f"The job stopped in the {phase.name} phase, after {done}. Unfinished tasks are not shown."
        elif not self._outline.parts:
            yield "With no reducers, these pairs are the step's result."

    def _map(self) -> Iterator[str]:
        mappers = self._outline.mappers
        if any(observations_of(task).records for task in self._step.tasks("map")):
            sections = self._by_task(attrgetter("records"), counters.MAP_INPUT_RECORDS)
            yield from self._box("INPUT", None, [], sections, "record", "task")
            yield from self._arrow(counters.MAP_INPUT_RECORDS, "record")
            sections = self._by_task(attrgetter("pairs"), counters.MAP_OUTPUT_RECORDS)
            yield from self._box("MAP", mappers, [], sections, "pair", "task")
        else:
            sections = self._by_task(attrgetter("mapped"), counters.MAP_INPUT_RECORDS)
            yield from self._box("MAP", mappers, [], sections, "record", "task")
        if self._outline.parts:
            yield from self._arrow(counters.MAP_OUTPUT_RECORDS, "pair")

    def _combine(self, combiner: StageOutline) -> Iterator[str]:
        notes = ["Each map task combines its own pairs, so that fewer are shuffled."]
        if self._outline.reducer_is_ready and combiner.name == "Mean":
            notes.append("From here on, a value is (total, count).")
        sections = self._by_task(attrgetter("combined"), counters.COMBINE_OUTPUT_RECORDS)
        # If the combiner is also the reducer, its docstring is shown only in the reducer's box.
        stage = StageOutline(combiner.name) if combiner == self._outline.reducer else combiner
        yield from self._box("COMBINE", [stage], notes, sections, "pair", "task")
        yield from self._arrow(counters.COMBINE_OUTPUT_RECORDS, "pair")

    def _shuffle(self) -> Iterator[str]:
        outline = self._outline
        notes = ["Pairs are sorted by key, and each key's values are gathered."]
        if outline.group_by:
            fields = "field" if outline.group_by == 1 else f"{outline.group_by} fields"
            notes.append(
                f"Keys that agree in their first {fields} are one group. Its reducer gets the first key."
            )
        if outline.sort_values:
            notes.append("The values are sorted too.")
        sections = self._by_partition(attrgetter("groups"), counters.REDUCE_INPUT_GROUPS)
        yield from self._box("SHUFFLE", None, notes, sections, "group", "partition")
        yield from self._arrow(counters.REDUCE_INPUT_GROUPS, "group")

    def _reduce(self) -> Iterator[str]:
        sections = self._by_partition(attrgetter("reduced"), counters.REDUCE_OUTPUT_RECORDS)
        reducers = [self._outline.reducer] if self._outline.reducer else []
        yield from self._box("REDUCE", reducers, [], sections, "pair", "partition")

    def _arrow(self, counter: str, noun: str) -> list[str]:
        return self._drawing.arrow(counted(self._step.count(counter), noun))

    def _by_task(self, samples_of: _SamplesOf, counter: str) -> list[_Section]:
        tasks = self._step.tasks("map")
        return [
            _Section(_task_title(task), samples_of(observations_of(task)), counter_total([task], counter))
            for task in tasks
        ]

    def _by_partition(self, samples_of: _SamplesOf, counter: str) -> list[_Section]:
        sections = []
        for partition, tasks in self._step.partitions().items():
            samples: list[Sample | str] = []
            for task in tasks:
                samples += samples_of(observations_of(task))
                if len(samples_of(observations_of(task))) < counter_total([task], counter):
                    break  # This task's samples are incomplete, so showing the next task's would leave a gap.
            sections.append(_Section(f"partition {partition}", samples, counter_total(tasks, counter)))
        return sections

    def _box(
        self,
        title: str,
        stages: Sequence[StageOutline] | None,
        notes: list[str],
        sections: list[_Section],
        noun: str,
        section_noun: str,
    ) -> Iterator[str]:
        if stages is not None:
            title += f": {', '.join(stage.name for stage in stages) or 'pairs pass as they are'}"
            several = len(stages) > 1
            notes = [f"{s.name}: {s.about}" if several else s.about for s in stages if s.about] + notes
        lines = [line for note in notes for line in self._drawing.text(note)]
        body = self._body(sections, noun, section_noun)
        return self._drawing.box(title, [*lines, *[""] * bool(lines), *body])

    def _body(self, sections: list[_Section], noun: str, section_noun: str) -> Iterator[str]:
        drawing, total = self._drawing, sum(section.total for section in sections)
        is_whole = total <= _WHOLE_UP_TO
        shown = sections
        if len(sections) > (2 * _PREVIEW_SECTIONS if is_whole else _PREVIEW_SECTIONS):
            shown = [section for section in sections if section.samples][
                : None if is_whole else _PREVIEW_SECTIONS
            ]
        most = None if is_whole else _PREVIEW_ROWS // max(len(shown), 1)
        rows = [[_row(sample, is_whole) for sample in section.samples[:most]] for section in shown]
        column = drawing.column(row for section_rows in rows for row in section_rows)
        for section, section_rows in zip(shown, rows):
            yield printable(section.title)
            yield from drawing.rows(section_rows, column)
            listed = sum(getattr(sample, "is_record", True) for sample in section.samples[:most])
            if listed < section.total:
                yield f"  ... {_more(section.total - listed, noun, after_some=listed > 0)}"
            elif not section_rows:
                yield "  (empty)"
        if others := len(sections) - len(shown):
            left = counted(total - sum(section.total for section in shown), noun)
            yield f"... {_more(others, section_noun, after_some=bool(shown))}, with {left}"


def _more(number: int, noun: str, after_some: bool) -> str:
    return f"and {counted(number, f'more {noun}')}" if after_some else counted(number, noun)


def _task_title(task: TaskFinished) -> str:
    source = observations_of(task).source
    return f"task {task.task}: {source}" if source else f"task {task.task}"


def _row(sample: Sample | str, is_whole: bool) -> Row:
    if isinstance(sample, str):
        return Row(None, [sample])
    words = sample.first[: None if is_whole else _PREVIEW_ITEMS_PER_ROW]
    if len(words) < sample.total:
        words.append(f"... {sample.total - len(words):,} more")
    if isinstance(sample, Mapped):
        return Row(sample.subject, words or ["skipped as a bad record" if sample.skipped else "nothing"])
    words = [f"{word}," for word in words[:-1]] + [f"{words[-1]}]"]
    return Row(sample.subject, [f"[{words[0]}", *words[1:]])
