"""Cut a step's work into tasks.

Invariant: wherever a step could notice a cut, it depends on split_size alone. Only work that is
independent of its neighbours is cut to suit the number of workers.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from mapmill.formats.base import Piece
from mapmill.formats.listing import InputFile
from mapmill.model.errors import UsageError
from mapmill.runtime.map_task import MapTask, PairsPiece
from mapmill.runtime.memory import MIB
from mapmill.runtime.plan import Plan, StepPlan
from mapmill.runtime.reduce_task import ReduceTask
from mapmill.runtime.scope import Chunk
from mapmill.shuffle.ranges import KeySample, RangeCutter, partition_spans
from mapmill.shuffle.runs import Run, blocks_between

Route = tuple[str, str]
_LARGEST_TASK = 128 * MIB  # So that a retry is cheap and progress shows.
_SMALLEST_CUT = 256 << 10
_OPENING_COST = 4 << 10  # Opening a file takes as long as reading this much.
_BYTES_PER_PAIR = 64  # After a chain's first step, a piece has split_size / 64 pairs.


def _task_size(plan: Plan, step: StepPlan, total: int) -> int:
    """A few tasks for each worker, so that they finish together."""
    # A combiner that adds floats would show where tasks end, so there they ignore the workers.
    shares = 16 if step.combiner and not step.combiner.is_ready else 4 * plan.limits.workers
    shares *= max(1, -(-total // (shares * _LARGEST_TASK)))
    return max(-(-total // shares), 1 if step.in_python else _SMALLEST_CUT)


def _cuts_freely(step: StepPlan, mapper: str) -> bool:
    return step.mappers[mapper].independent and step.parts > 0


def _route(file: InputFile, choices: Mapping[str, Any], what: str) -> str:
    for pattern in choices:
        if pattern == "*" or file.matches(pattern):
            return pattern
    raise UsageError(f"no {what} is given for {file.label}: it matches none of {', '.join(choices)}")


def tasks_for_files(plan: Plan, files: Sequence[InputFile], split_size: int) -> list[MapTask]:
    step = plan.steps[0]
    task_size = _task_size(plan, step, sum(file.size + _OPENING_COST for file in files))

    def pieces() -> Iterator[tuple[Route, Piece]]:
        for number, file in enumerate(files):
            route = _route(file, step.mappers, "mapper"), _route(file, step.input_formats, "format")
            size = split_size
            if _cuts_freely(step, route[0]):  # Equal pieces, a whole number of which fill a task.
                size = max(task_size // -(-task_size // split_size), min(_SMALLEST_CUT, split_size))
            cuts = step.input_formats[route[1]].cuts(file, size, plan.read_settings)
            for start, stop in pairwise([0, *cuts, file.size]):
                yield route, Piece(file, number, start, stop)

    return _pack(step, pieces(), task_size, _OPENING_COST)


def tasks_for_pairs(
    plan: Plan, step: StepPlan, parts: Sequence[Sequence[Chunk]], split_size: int
) -> list[MapTask]:
    total = sum(chunk.size for part in parts for chunk in part)
    task_size, piece_rows = _task_size(plan, step, total), max(split_size // _BYTES_PER_PAIR, 1)
    if _cuts_freely(step, "*") and total:
        rows = sum(chunk.rows for part in parts for chunk in part)
        piece_rows = max(rows * max(task_size // 8, _SMALLEST_CUT // 8) // total, 1)

    def pieces() -> Iterator[tuple[Route, PairsPiece]]:
        for chunks in parts:
            bounds = [0, *accumulate(chunk.rows for chunk in chunks)]
            for start in range(0, max(bounds[-1], 1), piece_rows):
                stop, first = min(start + piece_rows, bounds[-1]), bisect_right(bounds, start) - 1
                yield (
                    ("*", "*"),
                    PairsPiece(
                        chunks[first : bisect_left(bounds, stop)], start - bounds[first], stop - start
                    ),
                )

    return _pack(step, pieces(), task_size, 1)


def _pack(
    step: StepPlan, pieces: Iterable[tuple[Route, Any]], task_size: int, overhead: int
) -> list[MapTask]:
    tasks: list[MapTask] = []
    packed: list[Any] = []
    filled = 0
    for number, (route, piece) in enumerate(pieces):
        size = piece.size + overhead
        if not tasks or tasks[-1].route != route or filled + size // 2 > task_size:
            packed, filled = [], 0
            tasks.append(MapTask(step.number, len(tasks), route, number, packed))
        packed.append(piece)
        filled += size
    return tasks


def reduce_tasks(plan: Plan, step: StepPlan, runs: Sequence[Run], sample: KeySample) -> list[ReduceTask]:
    limits, total = plan.limits, sum(block.size for run in runs for block in run)
    # A range reads part of a block of every run in vain, so it should span many blocks.
    size = max(min(total // (12 * limits.workers), 16 * MIB), 2 * len(runs) * limits.block_bytes)
    cutter = RangeCutter(runs if step.reducer.independent else [], size)
    tasks: list[ReduceTask] = []
    for partition, whole in enumerate(partition_spans(step.parts, sample if step.total_order else None)):
        for span in cutter.cut(whole):
            wanted = [blocks for run in runs if (blocks := blocks_between(run, *span))]
            tasks.append(ReduceTask(step.number, len(tasks), partition, span, wanted))
    return tasks
