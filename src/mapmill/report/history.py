"""A run's events, gathered by step, phase and partition."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import attrgetter, itemgetter

from mapmill.model import events
from mapmill.model.counters import FRAMEWORK, Counters
from mapmill.model.events import Observations, StepOutline, TaskFinished

#: A trace shows only the first tasks of a phase. The samples of later tasks are dropped to save memory.
_TASKS_WITH_SAMPLES = 256


def counter_total(tasks: list[TaskFinished], name: str) -> int:
    """The sum of a framework counter over these tasks."""
    return sum(task.counters[FRAMEWORK][name] for task in tasks)


def observations_of(task: TaskFinished) -> Observations:
    """What the task observed. This is empty if --resume reused a task that ran with no trace or report."""
    return task.observations or Observations()


def duration(task: TaskFinished) -> float:
    return max(task.finished - task.started, 0.0)


@dataclass
class PhaseHistory:
    """One phase of a step, such as map or reduce, and those of its tasks that have finished."""

    name: str
    planned: int
    started: float
    ended: float
    tasks: list[TaskFinished] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return max(self.ended - self.started, 0.0)

    @property
    def is_complete(self) -> bool:
        return len(self.tasks) >= self.planned


@dataclass
class StepHistory:
    """One step of a run, with its phases and counters."""

    number: int
    title: str
    outline: StepOutline
    phases: list[PhaseHistory] = field(default_factory=list)
    counters: Counters = field(default_factory=Counters)
    finished: bool = False

    def count(self, name: str) -> int:
        return self.counters[FRAMEWORK][name]

    def tasks(self, phase_name: str) -> list[TaskFinished]:
        """The phase's finished tasks, in task order."""
        phases = (phase for phase in self.phases if phase.name == phase_name)
        return [task for phase in phases for task in sorted(phase.tasks, key=attrgetter("task"))]

    def partitions(self) -> dict[int, list[TaskFinished]]:
        """Each partition's reduce tasks, in the order of their keys."""
        partitions = defaultdict(list)
        for task in self.tasks("reduce"):
            partitions[task.partition or 0].append(task)
        return dict(partitions)

    def hottest(self, most: int) -> list[tuple[int, str]]:
        """The keys with the most values, as (values, key). Each key goes to one task, so this is exact."""
        candidates = chain.from_iterable(observations_of(task).hottest for task in self.tasks("reduce"))
        return heapq.nlargest(most, candidates, key=itemgetter(0))

    def commonest(self, most: int) -> list[tuple[int, str]]:
        """The mapper's most frequent keys before combining, as (estimated pairs, key)."""
        estimates = Counter[str]()
        for task in self.tasks("map"):
            estimates.update(observations_of(task).common)
        return [(round(pairs), key) for key, pairs in estimates.most_common(most)]


@dataclass
class History:
    """All that is known of one run so far. Give `add` every event, in order."""

    start: events.JobStarted | None = None
    end: events.JobFinished | events.JobFailed | None = None
    steps: list[StepHistory] = field(default_factory=list)
    retries: list[events.TaskRetried] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    profile: events.Profiled | None = None

    @property
    def seconds(self) -> float:
        return max(self.end.at - self.start.at, 0.0) if self.start and self.end else 0.0

    def add(self, event: events.Event) -> None:
        match event:
            case events.JobStarted():
                self.start = event
                self.steps = [
                    StepHistory(n, *step) for n, step in enumerate(zip(event.steps, event.outlines))
                ]
            case events.PhaseStarted():
                self.steps[event.step].phases.append(
                    PhaseHistory(event.phase, event.tasks, event.at, event.at)
                )
            case TaskFinished():
                self._add_task(event)
            case events.StepFinished():
                step = self.steps[event.step]
                step.counters, step.finished = Counters().merge(event.counters), True
            case events.TaskRetried():
                self.retries.append(event)
            case events.Notice():
                self.notices.append(event.text)
            case events.Profiled():
                self.profile = event
            case events.JobFinished():
                self.end = event
            case events.JobFailed():
                self.end = event
                for phase in (phase for step in self.steps for phase in step.phases):
                    phase.ended = phase.ended if phase.is_complete else event.at

    def _add_task(self, task: TaskFinished) -> None:
        if task.observations and task.task >= _TASKS_WITH_SAMPLES:
            figures = replace(
                task.observations, mapped=[], records=[], pairs=[], combined=[], groups=[], reduced=[]
            )
            task = replace(task, observations=figures)
        step = self.steps[task.step]
        step.counters.merge(task.counters)
        step.phases[-1].tasks.append(task)
        step.phases[-1].ended = task.at
