"""Keep every core mapping when the input is mostly one file that is compressed or is not UTF-8.

The driver decodes each piece as its task is about to start, into memory or else scratch, and deletes it once
it has been mapped. Several such files need none of this, since they are decoded side by side.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from mapmill import storage
from mapmill.formats.base import Decoded, Piece, ReadSettings
from mapmill.formats.text import blocks
from mapmill.formats.text.guessing import by_encoding
from mapmill.formats.text.unpacking import decoded_blocks, estimate_text_bytes
from mapmill.model.errors import InputError
from mapmill.model.records import record
from mapmill.runtime.planning.plan import Plan
from mapmill.runtime.scheduling.splitting import FIXED_SHARES, boundaries_matter
from mapmill.runtime.scratch.folder import ScratchFolder
from mapmill.runtime.tasks.map_task import MapTask
from mapmill.shuffle.spool import Allowance, Ref, Spool, Stored, load
from mapmill.storage.compression import codec_of
from mapmill.usercode.files import is_mapmill_stage

#: With a smaller share of the input, the other files would wait too long behind this one's decoding.
_MOST_OF_THE_INPUT = 0.8
_FEWEST_BLOCKS, _LARGEST_PIECE = 4, 16 << 20
#: The last piece takes whatever the estimate has missed.
_NO_END = 1 << 62


@record
class _StoredBlocks:
    scratch: ScratchFolder
    refs: Sequence[Ref]

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        return (load(self.scratch, [ref])[0] for ref in self.refs)


class DecodingTasks(Sequence[MapTask]):
    """The first step's map tasks, with the large file's one task cut into many. Ask for them in order."""

    def __init__(self, plan: Plan, tasks: list[MapTask]) -> None:
        self._plan, self._tasks, self._files = plan, tasks, dict[int, list[str]]()
        self._waiting = range(0)
        if not (large := _dominant_task(plan, tasks)):
            return
        with contextlib.suppress(InputError):  # Its task will meet that too, and report it.
            if len(pieces := _pieces(plan, large)) > 1:
                cut = [replace(large, pieces=[piece]) for piece in pieces]
                tasks = [*tasks[: large.number], *cut, *tasks[large.number + 1 :]]
                self._tasks = [replace(task, number=number) for number, task in enumerate(tasks)]
                if not plan.limits.on_cluster:  # There, no data may pass through the driver.
                    self._waiting = range(large.number, large.number + len(cut))
                    self._decoding = self._decode(cut[0], self._waiting)

    def __len__(self) -> int:
        return len(self._tasks)

    def __getitem__(self, number: Any) -> Any:
        while number in self._waiting:
            next(self._decoding)
            self._waiting = self._waiting[1:]
        return self._tasks[number]

    def _decode(self, task: MapTask, numbers: range) -> Generator[None]:
        """Give one more task its blocks at each step."""
        plan, [first] = self._plan, task.pieces
        following = decoded_blocks(plan.steps[0].input_formats[task.route[1]], first, plan.read_settings)
        block, allowance = next(following, None), Allowance(plan.limits.keep_bytes // 8, math.inf)
        for number in numbers:
            [piece], refs, lines = self._tasks[number].pieces, [], block.lines_before if block else 0
            with contextlib.closing(Spool(plan.scratch, "decoded", allowance)) as spool:
                while block and block.owner < piece.stop:
                    refs += spool.keep([(block.offset, block.text)], len(block.text))
                    block = next(following, None)
            self._files[number] = list({ref.file for ref in refs if isinstance(ref, Stored)})
            decoded = replace(piece.decoded, lines_before=lines, blocks=_StoredBlocks(plan.scratch, refs))
            self._tasks[number] = replace(self._tasks[number], pieces=[replace(piece, decoded=decoded)])
            yield

    def deleting_pieces(self, results: Iterator[Any]) -> Iterator[Any]:
        for number, result in enumerate(results):
            if number in self._files:
                self._tasks[number] = replace(self._tasks[number], pieces=())
                with contextlib.suppress(OSError):  # It then goes with the scratch folder.
                    storage.remove_files(self._plan.scratch.path, self._files.pop(number))
            yield result


def _dominant_task(plan: Plan, tasks: Sequence[MapTask]) -> MapTask | None:
    step, limits = plan.steps[0], plan.limits
    # A combiner's lots must be the same wherever a job runs, so its pieces are cut even where that costs.
    if not boundaries_matter(step) and (limits.workers == 1 or limits.counts_requests):
        return None
    total = sum(piece.size for task in tasks for piece in task.pieces)
    for task in tasks:
        piece = task.pieces[0]
        if isinstance(piece, Piece) and piece.size > _MOST_OF_THE_INPUT * total:
            is_whole = len(task.pieces) == 1 and piece.size == piece.file.size and not piece.most_records
            may_cut = step.mappers[task.route[0]].independent and not step.combines_files
            return (
                task
                if is_whole and may_cut and not blocks.can_split(piece.file, plan.read_settings)
                else None
            )
    return None


def _pieces(plan: Plan, task: MapTask) -> list[Piece]:
    [whole], reader = task.pieces, plan.steps[0].input_formats[task.route[1]]
    fewest_bytes = _FEWEST_BLOCKS * blocks.BLOCK_BYTES
    if not is_mapmill_stage(reader) or whole.size * (16 if codec_of(whole.file.name) else 1) < fewest_bytes:
        return []
    settings: ReadSettings | None = next((own for _, own in by_encoding([whole], plan.read_settings)), None)
    if not settings or (layout := reader.layout_for_pieces(whole.file, settings)) is None:
        return []
    if (total := estimate_text_bytes(whole.file, settings)) < fewest_bytes:
        return []
    if boundaries_matter(plan.steps[0]):  # A power of two hardly depends on the estimate.
        size = 1 << (total // FIXED_SHARES).bit_length()
    else:
        size = min(total // (4 * plan.limits.workers), _LARGEST_PIECE)
    cuts = range(0, total * 3 // 2, max(size, blocks.BLOCK_BYTES))
    cut = functools.partial(replace, whole, decoded=Decoded(settings.encoding, layout))
    return [cut(start=start, stop=stop) for start, stop in pairwise([*cuts, _NO_END])]
