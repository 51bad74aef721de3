"""Cut a step's work into tasks.

Invariant: the boundaries of a mapper's pieces depend only on split_size, unless its records are known to
be independent. Only such work is cut to suit the number of workers.
"""

from __future__ import annotations

import functools
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, Generic, TypeVar

from mapmill.formats.base import Piece
from mapmill.runtime.output.parts import Part
from mapmill.runtime.planning.memory import LARGEST_TASK, MIB
from mapmill.runtime.planning.plan import Plan, StepPlan
from mapmill.runtime.scratch.chunks import Chunk
from mapmill.runtime.scratch.paging import ListedRuns
from mapmill.runtime.scratch.stored_pairs import Origin, PairsPiece, StoredPairs, pieces_of
from mapmill.runtime.tasks.first_records import shares_of
from mapmill.runtime.tasks.map_task import MapTask
from mapmill.runtime.tasks.reduce_task import MergeTask, ReduceTask
from mapmill.runtime.tasks.split_task import SplitTask
from mapmill.runtime.tasks.write_task import WriteTask
from mapmill.shuffle.merge import Span, groups_to_merge
from mapmill.shuffle.ranges import KeySample, RangeCutter, partition_spans
from mapmill.shuffle.runs import Run, blocks_between
from mapmill.storage import is_url
from mapmill.storage.listing import InputFile

Route = tuple[str, str]
T = TypeVar("T")
_NO_FORMAT = ""
_LARGEST_MERGE = 1024 * MIB
_FEW_RUNS = 32
#: How many map tasks there are where that must not depend on the workers.
FIXED_SHARES = 16
_SMALLEST_CUT = 256 << 10
_WORTH_A_ROUND_TRIP = 16 * MIB  # A compiled task that is any smaller takes longer to send than to run.
_WORTH_REQUESTS = 64 * MIB  # Where scratch is remote, a task also waits on several requests at each end.
_OPENING_COST = 4 << 10  # Opening a file takes as long as reading this much.
_BYTES_PER_PAIR = 64  # After a chain's first step, a piece has split_size / 64 pairs.


def boundaries_matter(step: StepPlan) -> bool:
    """Whether task boundaries could change the answer. A user's combiner may add floats, for example."""
    return step.combiner is not None and not step.combiner.is_aggregate


def _task_size(plan: Plan, step: StepPlan, total: int) -> int:
    """The bytes of input for one map task. Each worker gets a few tasks, so that all finish together."""
    is_fixed, workers = boundaries_matter(step), plan.limits.workers
    shares = FIXED_SHARES if is_fixed else 4 * workers
    if plan.limits.on_cluster and step.in_python:
        shares = max(shares, 16)  # A cluster that starts small may grow.
    elif plan.limits.on_cluster and not is_fixed:
        worth_sending = _WORTH_REQUESTS if plan.scratch.is_remote else _WORTH_A_ROUND_TRIP
        shares = workers * min(max(total // (workers * worth_sending), 1), 4)
    shares *= max(1, -(-total // (shares * LARGEST_TASK)))
    return max(-(-total // shares), 1 if step.in_python or is_fixed else _SMALLEST_CUT)


def _can_cut_anywhere(step: StepPlan, mapper: str) -> bool:
    return step.mappers[mapper].independent and step.parts > 0


def _piece_size(step: StepPlan, file: InputFile, task_size: int, split_size: int) -> int:
    if not _can_cut_anywhere(step, step.mapper_for(file)):
        return split_size
    if is_url(file.path) and not (boundaries_matter(step) or step.combines_files):
        split_size = LARGEST_TASK  # Finding where a piece starts and ends takes several requests.
    # Cut equal pieces that fill a task exactly.
    return max(task_size // -(-task_size // split_size), min(_SMALLEST_CUT, split_size))


def _input_task_size(plan: Plan, files: Sequence[InputFile]) -> int:
    step = plan.steps[0]
    return _task_size(plan, step, sum(_weight(step, file) + _OPENING_COST for file in files))


def _weight(step: StepPlan, work: InputFile | Piece | PairsPiece | Chunk) -> int:
    """Its size for sharing out. How many bytes pairs take depends on the kind of column that holds them."""
    if isinstance(work, StoredPairs | PairsPiece | Chunk) and (
        boundaries_matter(step) or step.combines_files
    ):
        return work.rows * _BYTES_PER_PAIR
    return work.size


def split_tasks(plan: Plan, files: Sequence[InputFile], split_size: int) -> list[SplitTask]:
    """The tasks that scan those inputs which cannot be cut without being read."""
    step, task_size = plan.steps[0], _input_task_size(plan, files)
    batches: list[list[tuple[str, Piece, int]]] = []
    filled = task_size
    for number, file in enumerate(files):
        if isinstance(file, StoredPairs):
            continue
        pattern, size = (
            step.format_for(file),
            _piece_size(step, file, task_size, split_size),
        )
        starts = step.input_formats[pattern].ranges_to_scan(file, size, plan.read_settings)
        for start, stop in pairwise([*starts, file.size]):
            if filled >= task_size:
                batches.append([])
                filled = 0
            batches[-1].append((pattern, Piece(file, number, start, stop), size))
            filled += stop - start + _OPENING_COST
    return [SplitTask(number, batch) for number, batch in enumerate(batches)]


def tasks_for_files(
    plan: Plan, files: Sequence[InputFile], split_size: int, scans: Mapping[int, list[Any]], limit: int | None
) -> list[MapTask]:
    """`scans` has the summaries that split tasks made, by the number of the file."""
    step, task_size = plan.steps[0], _input_task_size(plan, files)

    shares = shares_of(plan, files, limit) if limit else dict.fromkeys(range(len(files)))

    def pieces() -> Iterator[tuple[Route, Piece | PairsPiece]]:
        for number, share in shares.items():
            if isinstance(file := files[number], StoredPairs):
                cut = _cut_pairs(step, step.mapper_for(file), file.origin, file.chunks, task_size, split_size)
                yield from _first_pairs(cut, share) if share else cut
                continue
            route = step.mapper_for(file), step.format_for(file)
            if share:  # Finding its cuts could mean reading all of it.
                yield route, Piece(file, number, 0, file.size, share)
                continue
            reader, size = step.input_formats[route[1]], _piece_size(step, file, task_size, split_size)
            cuts = (
                reader.cuts_from(scans[number])
                if number in scans
                else reader.cuts(file, size, plan.read_settings)
            )
            for start, stop in pairwise([0, *cuts, file.size]):
                yield route, Piece(file, number, start, stop)

    if step.combines_files:  # A task is then what one mapper sees, so it must not depend on the workers.
        return _pack(step, pieces(), split_size, lambda piece: _weight(step, piece))
    return _pack(step, pieces(), task_size, lambda piece: _weight(step, piece) + _OPENING_COST)


def tasks_for_pairs(
    plan: Plan, step: StepPlan, parts: Sequence[Sequence[Chunk]], split_size: int
) -> list[MapTask]:
    task_size = _task_size(plan, step, sum(_weight(step, chunk) for part in parts for chunk in part))
    origin = Origin(plan.scratch, f"step {step.number}")
    pieces = (each for part in parts for each in _cut_pairs(step, "*", origin, part, task_size, split_size))
    return _pack(step, pieces, task_size, lambda piece: _weight(step, piece) + 1)


def _cut_pairs(
    step: StepPlan, mapper: str, origin: Origin, part: Sequence[Chunk], task_size: int, split_size: int
) -> Iterator[tuple[Route, PairsPiece]]:
    rows, total = max(split_size // _BYTES_PER_PAIR, 1), sum(_weight(step, chunk) for chunk in part)
    if _can_cut_anywhere(step, mapper) and total:
        # A piece reads the chunks at its two ends whole, so there are as few pieces as fill the tasks.
        rows = -(-sum(chunk.rows for chunk in part) // -(-total // max(task_size, _SMALLEST_CUT // 8)))
    return (((mapper, _NO_FORMAT), piece) for piece in pieces_of(origin, part, rows))


def _first_pairs(
    pieces: Iterable[tuple[Route, PairsPiece]], count: int
) -> Iterator[tuple[Route, PairsPiece]]:
    for route, piece in pieces:
        if piece.start < count:
            yield route, replace(piece, rows=min(piece.rows, count - piece.start))


def _pack(
    step: StepPlan, pieces: Iterable[tuple[Route, Any]], task_size: int, size_of: Callable[[Any], int]
) -> list[MapTask]:
    tasks: list[MapTask] = []
    packed: list[Any] = []
    filled = 0
    for number, (route, piece) in enumerate(pieces):
        size = size_of(piece)
        if not tasks or tasks[-1].route != route or filled + size // 2 > task_size:
            packed, filled = [], 0
            tasks.append(MapTask(step.number, len(tasks), route, number, packed))
        packed.append(piece)
        filled += size
    return tasks


class SamplingTasks(Sequence[MapTask]):
    """Map tasks that, as each starts, are told which keys could still get into the growing sample.

    Later tasks then return few keys, so what the driver receives hardly grows with the number of tasks.
    """

    def __init__(self, tasks: Sequence[MapTask], sample: KeySample, size: int) -> None:
        self._tasks, self._sample, self._size = tasks, sample, size

    def __len__(self) -> int:
        return len(self._tasks)

    def __getitem__(self, number: Any) -> Any:
        task, is_full = self._tasks[number], 0 < self._size <= len(self._sample)
        return replace(task, highest_sampled=self._sample[-1][0]) if is_full else task


class SpanTasks(Sequence[T], Generic[T]):
    """A list of tasks that builds each one on demand, because each holds a slice of every run's index."""

    def __init__(self, items: Sequence[tuple[int, Span]], make: Callable[[int, int, Span], T]) -> None:
        self.items, self._make = items, make

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, number: Any) -> Any:
        return self._make(number, *self.items[number])


def _size_of(runs: Sequence[Run]) -> int:
    return sum(block.size for run in runs for block in run)


def _span_sizer(runs: Sequence[Run]) -> Callable[[Span], int]:
    """A function that gives the bytes of the blocks that start in a span."""
    blocks = sorted((block.first, block.size) for run in runs for block in run)
    firsts, before = [first for first, _ in blocks], [0, *accumulate(size for _, size in blocks)]
    return lambda span: before[bisect_left(firsts, span[1])] - before[bisect_left(firsts, span[0])]


def _cutter(plan: Plan, runs: Sequence[Run], size: int) -> RangeCutter:
    # At each end, a range reads a block of every run that it only partly needs. So ranges must be long.
    block_bytes = sum(min(_size_of([run]) // len(run), plan.limits.block_bytes) for run in runs if run)
    return RangeCutter(runs, max(size, 2 * block_bytes))


def _picker(plan: Plan, step: StepPlan, runs: Sequence[Run]) -> Callable[[Span], Sequence[Run]]:
    """A function that gives the blocks which a span needs. Many runs are listed once, in scratch, instead."""
    if plan.limits.on_cluster and len(runs) > plan.limits.fan_in // 16:
        listed = functools.cache(lambda: ListedRuns(runs, plan.scratch, f"runs{step.number}"))
        return lambda span: listed()
    return lambda span: [blocks for run in runs if (blocks := blocks_between(run, *span))]


def runs_to_merge(plan: Plan, step: StepPlan, runs: Sequence[Run]) -> list[Sequence[Run]]:
    """The groups of runs to merge next, from the start of the list. It is empty if no merge is needed."""
    limits, most = plan.limits, plan.limits.fan_in
    if limits.counts_requests and step.parts > _FEW_RUNS:
        # Every reducer reads every run. Merge until each such read is worth a block.
        most = min(most, max(_size_of(runs) // (step.parts * limits.block_size(0, step.parts)), _FEW_RUNS))
    if limits.counts_requests and len(runs) > 2 * most:
        # Most data is merged anyway. With equal widths, this pass and the next both read long ranges.
        most = min(most, max(math.isqrt(len(runs)) + 1, -(-len(runs) // limits.fan_in)))
    return groups_to_merge(runs, most, limits.fan_in)


def merge_tasks(plan: Plan, step: StepPlan, groups: Sequence[Sequence[Run]]) -> SpanTasks[MergeTask]:
    """Each task merges one span of one group. The results for a group, joined in order, are one run."""
    size = min(sum(map(_size_of, groups)) // (2 * plan.limits.workers), _LARGEST_MERGE)
    whole = (0, b""), (step.parts, b"")
    pickers = [_picker(plan, step, group) for group in groups]
    spans = [(n, span) for n, group in enumerate(groups) for span in _cutter(plan, group, size).cut(whole)]
    return SpanTasks(spans, lambda n, group, span: MergeTask(step.number, n, pickers[group](span), span))


def reduce_tasks(
    plan: Plan, step: StepPlan, runs: Sequence[Run], sample: KeySample, write: WriteTask | None
) -> SpanTasks[ReduceTask]:
    """With `write`, a task that has a whole partition also writes its part file."""
    # Locally, many small ranges let the driver write as they come. On a cluster, each is a round trip.
    # Where the reducer is quick, cutting the runs for each range would take much of its time.
    shares = (4 if plan.limits.on_cluster else 12 if step.reducer.in_python else 6) * plan.limits.workers
    size = min(_size_of(runs) // shares, plan.limits.range_bytes)
    if not step.reducer.in_python:  # A task's fixed cost, which holds the GIL, would outweigh a short range.
        size = max(size, min(_size_of(runs) // (4 * plan.limits.workers), MIB))
    cutter = _cutter(plan, runs if step.reducer.independent else [], size)
    pick = _picker(plan, step, runs)
    wholes = partition_spans(step.parts, sample if step.total_order else None)
    ranges = [list(cutter.cut(whole)) for whole in wholes]
    if write:  # Cutting a partition costs a trip through scratch. It pays only for twice a worker's share.
        too_many = 2 * sum(map(len, ranges)) / plan.limits.workers
        ranges = [cut if len(cut) >= too_many else [whole] for whole, cut in zip(wholes, ranges)]

    size_of = _span_sizer(runs if plan.limits.on_cluster else [])

    def task(number: int, part: int, span: Span) -> ReduceTask:
        own_write = write if span == wholes[part] else None
        return ReduceTask(step.number, number, part, span, pick(span), own_write, size_of(span))

    return SpanTasks([(part, span) for part, spans in enumerate(ranges) for span in spans], task)


def batches_of_parts(
    plan: Plan, parts: Sequence[tuple[Part, list[Chunk]]]
) -> list[list[tuple[Part, list[Chunk]]]]:
    """The parts for each write task. Small parts share a task."""
    sizes = [sum(chunk.size for chunk in chunks) + MIB for _, chunks in parts]  # A file costs a request.
    limit = min(sum(sizes) // (2 * plan.limits.workers), LARGEST_TASK)
    batches: list[list[tuple[Part, list[Chunk]]]] = []
    filled = limit
    for part, size in zip(parts, sizes):
        if filled + size > limit:
            batches.append([])
            filled = 0
        batches[-1].append(part)
        filled += size
    return batches
