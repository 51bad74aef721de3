"""What happens in a run. The progress bar, the trace and the report all read this one stream."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mapmill.model.counters import Counters


@dataclass(frozen=True)
class Event:
    at: float = field(default_factory=time.time, kw_only=True)


@dataclass(frozen=True)
class JobStarted(Event):
    steps: Sequence[str]
    files: int
    input_bytes: int
    workers: int
    memory: int


@dataclass(frozen=True)
class PhaseStarted(Event):
    step: int
    phase: str  # map, merge, reduce or write
    tasks: int


@dataclass
class Observations:
    """What a task saw of its data. Filled only if a listener has `observes = True`."""

    #: (input record, its pairs). The record is None for pairs from setup and cleanup.
    mapped: list[tuple[tuple[Any, Any] | None, list[tuple[Any, Any]]]] = field(default_factory=list)
    combined: list[tuple[Any, Any]] = field(default_factory=list)
    #: (key, its first values, how many values it has)
    groups: list[tuple[Any, list[Any], int]] = field(default_factory=list)
    reduced: list[tuple[Any, Any]] = field(default_factory=list)
    #: (how many values, key), for the keys with the most.
    hottest: list[tuple[int, Any]] = field(default_factory=list)


@dataclass(frozen=True)
class TaskFinished(Event):
    step: int
    phase: str
    task: int
    partition: int | None
    worker: str
    started: float
    finished: float
    counters: Counters
    spills: int
    observations: Observations | None


@dataclass(frozen=True)
class TaskRetried(Event):
    step: int
    phase: str
    task: int
    attempt: int
    reason: str


@dataclass(frozen=True)
class StepFinished(Event):
    step: int
    counters: Counters


@dataclass(frozen=True)
class Notice(Event):
    text: str
    #: Shown even under --quiet.
    important: bool = True


@dataclass(frozen=True)
class JobFinished(Event):
    output: str | None
    records_in: int
    records_out: int
    counters: Counters


@dataclass(frozen=True)
class JobFailed(Event):
    error: str
