"""Before --resume goes on, drop the journal's entries whose files are damaged or gone.

Scratch is not synced to the disk, so a power cut can leave such files. The tasks that wrote them run
again. So do the tasks that read them, because a task's identity includes the names of its input files.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from operator import attrgetter

from mapmill.model.counters import FRAMEWORK
from mapmill.model.events import Notice
from mapmill.runtime.output.parts import Part
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.scheduling.scheduler import Scheduler
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.tasks.attempt import TaskResult
from mapmill.runtime.tasks.check_task import DAMAGED, CheckTask
from mapmill.shuffle.runs import BlockRef
from mapmill.shuffle.spool import Stored


def drop_damaged_work(plan: Plan, scheduler: Scheduler) -> None:
    journal = scheduler.journal
    for name in (f"steps{step.number}" for step in reversed(plan.steps[:-1])):
        if progress := journal.find(name):
            if not _damaged_files(_refs_in(progress.pairs) + _refs_in(progress.side_parts), scheduler):
                break  # The files of the steps before it are no longer needed.
            journal.drop(name)
    damaged = _damaged_files(chain.from_iterable(map(_refs_of, journal.results())), scheduler)
    journal.drop_tasks(lambda result: any(ref.file in damaged for ref in _refs_of(result)))
    if journal.has_lost_work:
        scheduler.emit(Notice("some finished work in scratch is damaged or missing, and is done again"))


def _refs_of(result: TaskResult) -> list[Stored]:
    return _stored(chain(*result.runs)) + _refs_in(result.parts)


def _refs_in(parts: Mapping[Part, list[Chunk]]) -> list[Stored]:
    return _stored(chain(*parts.values()))


def _stored(entries: Iterable[BlockRef | Chunk]) -> list[Stored]:
    return [entry.ref for entry in entries if isinstance(entry.ref, Stored)]


def _damaged_files(refs: Iterable[Stored], scheduler: Scheduler) -> set[str]:
    """The files are checked by tasks, so that on a cluster no data passes through the driver."""
    by_file = defaultdict(list)
    for ref in sorted(refs, key=attrgetter("offset")):
        by_file[ref.file].append(ref)
    if not by_file:
        return set()
    tasks = [CheckTask(number, in_file) for number, in_file in enumerate(by_file.values())]
    results = replace(scheduler, emit=lambda _: None).start(tasks)  # Listeners are not told of them.
    return {file for file, result in zip(by_file, results) if result.counters[FRAMEWORK][DAMAGED]}
