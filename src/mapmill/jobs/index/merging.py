"""Merge a part of an index with the same part of an index of the files that are new or have changed.

All the files involved are sorted by word, so they are read side by side, a block at a time.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mapmill.columns import Bytes
from mapmill.jobs.index import splicing
from mapmill.jobs.search.catalog import escape_all
from mapmill.jobs.search.parts import first_line_from, tab_and_end

_BLOCK_BYTES = 1 << 20


def aligned_blocks(files: Sequence[Any]) -> Iterator[list[memoryview]]:
    """Whole lines of each file in turn, such that all the lines of one word come together."""
    held, has_more = [b""] * len(files), [True] * len(files)
    while any(held) or any(has_more):
        for number, file in enumerate(files):
            if has_more[number] and len(held[number]) < _BLOCK_BYTES // 2:
                block = file.read_lines(_BLOCK_BYTES)
                held[number], has_more[number] = held[number] + block, bool(block)
        # Any word up to the lowest of the last words that were read is here in full.
        if limits := [_last_word(block) for block, more in zip(held, has_more) if more]:
            cuts = [first_line_from(block, min(limits) + b"\0") for block in held]
            if not any(cuts):
                raise ValueError("the lines are not sorted")
        else:
            cuts = list(map(len, held))
        yield [memoryview(block)[:cut] for block, cut in zip(held, cuts)]
        held = [block[cut:] for block, cut in zip(held, cuts)]


def _last_word(block: bytes) -> bytes:
    start = block.rfind(b"\n", 0, -1) + 1
    return block[start : tab_and_end(block, start)[0]]


class Merged(NamedTuple):
    """The lines for the part and for its file of positions, and the words that they are for."""

    postings: Any
    positions: Any
    words: Bytes


class Merger:
    """Merges blocks of lines. Damaged lines may raise ValueError. Several threads may use it at once."""

    def __init__(self, names: Collection[str], outdated: Collection[str]) -> None:
        """`names` are those of the old files and the new. The old postings of the `outdated` are dropped."""
        ordered = sorted(names)
        escaped = list(map(str.encode, escape_all(ordered)))
        ranks = np.array(sorted(range(len(escaped)), key=escaped.__getitem__), np.int64)
        is_outdated = np.array([name in outdated for name in ordered], np.bool_).take(ranks)
        data, offsets = Bytes.from_encoded(escaped).take(ranks).contiguous()
        facts, suspects = 2 * ranks + is_outdated, np.zeros(splicing.SUSPECTS, np.uint8)
        splicing.mark_suspects(data, offsets, facts, suspects)
        self._files = data, offsets, facts, suspects

    def merge(self, blocks: Sequence[Any]) -> Merged:
        """The blocks are the old postings and the new, and then, if there are any, their positions."""
        old, new, old_positions, new_positions = (
            np.frombuffer(block, np.uint8) for block in (*blocks, b"", b"")[:4]
        )
        out = np.empty(len(old) + len(new) + splicing.SLACK, np.uint8)
        out_positions = np.empty(len(old_positions) + len(new_positions) + splicing.SLACK, np.uint8)
        starts, ends = np.empty((2, len(out) // 2), np.int64)
        sizes, inputs = np.zeros(2, np.int64), (old, new, old_positions, new_positions)
        lines = splicing.merge_lines(
            *inputs, int(len(blocks) > 2), *self._files, out, out_positions, starts, ends, sizes
        )
        if lines < 0:
            raise ValueError("the lines are not those of an index")
        return Merged(out[: sizes[0]], out_positions[: sizes[1]], Bytes(out, starts[:lines], ends[:lines]))
