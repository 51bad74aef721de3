"""What happens in a run. The progress bar, the trace and the report all read this one stream."""

from __future__ import annotations

import enum
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import NamedTuple

from mapmill.model.counters import Counters
from mapmill.model.records import record


@record
class Event:
    at: float = field(default_factory=time.time, kw_only=True)


class StageOutline(NamedTuple):
    name: str
    #: The first paragraph of its docstring.
    about: str = ""


@record
class StepOutline:
    """A step as its author wrote it. A stage that was not given is left out, or None."""

    mappers: Sequence[StageOutline]
    #: The job's own, or the reducer if it combines by itself.
    combiner: StageOutline | None
    reducer: StageOutline | None
    #: Whether the reducer is an aggregate, such as `Sum`.
    reducer_is_ready: bool
    #: Whether it belongs to a built-in job, whose code the user cannot change.
    is_built_in: bool
    #: Whether several workers may share the keys of one partition.
    shares_partitions: bool
    parts: int
    sort_values: bool
    group_by: int | None


@record
class JobStarted(Event):
    steps: Sequence[str]
    files: int
    input_bytes: int
    workers: int
    memory: int
    outlines: Sequence[StepOutline] = ()


@record
class PhaseStarted(Event):
    step: int
    phase: str  # split, map, merge, reduce or write
    tasks: int


class Detail(enum.IntFlag):
    """What a listener's `observes` asks of tasks. True asks for RECORDS."""

    #: The first records, pairs and groups. Mappers get those records one at a time.
    RECORDS = 1
    #: Only the figures, such as the commonest keys. RECORDS includes them.
    FIGURES = 2

    @classmethod
    def wanted_by(cls, listeners: Iterable[object]) -> Detail:
        wanted = cls(0)
        for listener in listeners:
            wanted |= cls(getattr(listener, "observes", 0))
        return wanted


@record(frozen=False)
class Sample:
    """Something, such as a record or a key, and the first of the `total` things that belong to it."""

    subject: str
    first: list[str] = field(default_factory=list)
    total: int = 0


@record(frozen=False)
class Mapped(Sample):
    """A record and its pairs. The subject may also be setup() or cleanup()."""

    is_record: bool = True
    skipped: bool = False


@record(frozen=False)
class Observations:
    """What a task saw of its data. Keys, values and pairs are short reprs: small, and safe to send."""

    detail: Detail = Detail.RECORDS
    #: The files that a map task read.
    source: str = ""
    #: How many keys a map task's sorted runs hold, which is as far as a combiner could shrink them.
    run_keys: int = 0
    #: (how many values, key), for the keys that brought a reducer the most.
    hottest: list[tuple[int, str]] = field(default_factory=list)
    #: About how many pairs a mapper yielded for its commonest keys. Kept only if they are then combined.
    common: dict[str, float] = field(default_factory=dict)
    reduced_bytes: int = 0

    mapped: list[Mapped] = field(default_factory=list)
    #: These two replace `mapped` if a mapper's pairs cannot be matched to its records.
    records: list[str] = field(default_factory=list)
    pairs: list[str] = field(default_factory=list)
    combined: list[str] = field(default_factory=list)
    groups: list[Sample] = field(default_factory=list)
    reduced: list[str] = field(default_factory=list)


class Activity(NamedTuple):
    """What --profile saw a thread do: a line of a user's function, or some kind of the engine's work."""

    name: str
    #: Empty for the engine's work.
    file: str = ""
    line: int = 0
    #: If so, it stands for the whole function, which starts at `line`.
    is_compiled: bool = False


class Cost(NamedTuple):
    seconds: float
    #: `file.py:line`, or empty for the engine's work.
    place: str
    what: str
    is_compiled: bool = False


@record
class Profiled(Event):
    """Comes last but one under --profile. Seconds are added up over all workers."""

    own_seconds: float
    engine_seconds: float
    #: The costliest of the user's lines, and of the engine's work.
    lines: Sequence[Cost]
    engine: Sequence[Cost]

    @property
    def seconds(self) -> float:
        return self.own_seconds + self.engine_seconds

    @property
    def sections(self) -> list[tuple[str, float, Sequence[Cost]]]:
        return [("Your code", self.own_seconds, self.lines), ("mapmill", self.engine_seconds, self.engine)]

    @property
    def remark(self) -> str:
        if not self.seconds:
            return "The job was too short to sample."
        if sum(cost.seconds for cost in self.lines if cost.is_compiled) > self.own_seconds / 10:
            return "Compiled code has no lines to sample. --no-vectorize shows the interpreter's."
        return ""


@record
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
    #: Under --profile, the seconds that it spent on each thing.
    samples: Mapping[Activity, float] = field(default_factory=dict)


@record
class TaskRetried(Event):
    step: int
    phase: str
    task: int
    attempt: int
    reason: str


@record
class StepFinished(Event):
    step: int
    counters: Counters


@record
class Notice(Event):
    text: str
    #: Shown even under --quiet.
    important: bool = True


@record
class JobFinished(Event):
    output: str | None
    records_in: int
    records_out: int
    counters: Counters


@record
class JobFailed(Event):
    error: str
