"""Merge a part of an index with the same part of an index of the files that are new or have changed.

All the files involved are sorted by word, so they are read side by side, a block at a time.
"""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from mapmill.columns import Bytes, Lists, distinct, join_lists, ranks, runs, sort_order
from mapmill.columns.base import offsets_of
from mapmill.columns.ops.interning import StringTable
from mapmill.columns.ops.scanning import count_bytes
from mapmill.jobs.index.postings import lines_of
from mapmill.jobs.search.catalog import escape_all
from mapmill.jobs.search.parts import first_line_from, tab_and_end
from mapmill.jobs.search.phrases import POSITION_BYTES
from mapmill.kernels.intrinsics import bytes_between, lowest_bit
from mapmill.kernels.kernel import I64, U8, kernel

_BLOCK_BYTES = 2 << 20


def aligned_blocks(files: Sequence[Any]) -> Iterator[list[bytes]]:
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
        yield [block[:cut] for block, cut in zip(held, cuts)]
        held = [block[cut:] for block, cut in zip(held, cuts)]


def _last_word(block: bytes) -> bytes:
    start = block.rfind(b"\n", 0, -1) + 1
    return block[start : tab_and_end(block, start)[0]]


@kernel
def _find_postings(
    data: U8, line_starts: I64, tabs: I64, offsets: I64, starts: I64, hyphens: I64, ends: I64, counts: I64
) -> int:
    """A word may hold spaces and tabs, so what looked like postings before a tab is taken back."""
    line = found = start = line_starts[0] = offsets[0] = tabs[0] = 0
    for window in range(0, len(data), 64):
        marks = bytes_between(data, window, min(len(data) - window, 64), 9, 32)
        while marks:
            at = window + lowest_bit(marks)
            marks &= marks - 1
            if data[at] == 9:
                tabs[line], found, start = at, offsets[line], at + 1
            elif data[at] == 32 or data[at] == 10:
                hyphen, count, scale = max(at - 1, start), 0, 1
                while hyphen > start and data[hyphen] != 45 and scale < 10**15:
                    count += (data[hyphen] & 15) * scale
                    hyphen, scale = hyphen - 1, scale * 10
                starts[found], hyphens[found], ends[found], counts[found] = start, hyphen, at, count
                found, start = found + 1, at + 1
                if data[at] == 10:
                    line += 1
                    line_starts[line], tabs[line], offsets[line] = start, start, found
    return line


class Merged(NamedTuple):
    """The lines for the part and for its file of positions, and the words that they are for."""

    postings: Any
    positions: Any
    words: Bytes


class Merger:
    """Merges blocks of lines. Damaged lines raise ValueError. Several threads may use it at once."""

    def __init__(self, names: Collection[str], outdated: Collection[str]) -> None:
        """`names` are those of the old files and the new. The old postings of the `outdated` are dropped."""
        ordered = sorted(names)
        self._names = Bytes.from_encoded(list(map(str.encode, escape_all(ordered))))
        self._is_outdated = np.array([name in outdated for name in ordered], np.bool_)
        self._own = threading.local()

    def _ranks_of(self, names: Bytes) -> I64:
        if not hasattr(self._own, "table"):
            self._own.table = StringTable()
            self._own.table.add(self._names)
        table: StringTable = self._own.table
        codes, _ = table.add(names)
        if len(table) > len(self._names):
            raise ValueError("a posting is for a file that the catalog lacks")
        return codes

    def merge(self, blocks: list[bytes]) -> Merged:
        """The blocks are the old postings and the new, and then, if there are any, their positions."""
        old, new, *positions = blocks
        data = np.frombuffer(old + new, np.uint8)
        line_starts, tabs, offsets = np.empty((3, count_bytes(data, 10, 10) + 1), np.int64)
        spans = np.empty((4, count_bytes(data, 32, 32) + len(offsets)), np.int64)
        lines = _find_postings(data, line_starts, tabs, offsets, *spans)
        starts, hyphens, ends, counts = spans[:, : offsets[lines]]
        words = Bytes(data, line_starts[:lines], tabs[:lines])
        files = self._ranks_of(Bytes(data, starts, hyphens))
        is_dropped = self._is_outdated.take(files) & (starts < len(old))
        if not new and not is_dropped.any():
            return Merged(old, b"".join(positions), words)

        line_of = np.repeat(np.arange(lines), np.diff(offsets))
        unique, codes = distinct(words)
        word_ranks, kept = ranks(sort_order(unique)).take(codes).take(line_of), np.flatnonzero(~is_dropped)
        order = kept.take((word_ranks * len(self._names) + files).take(kept).argsort(kind="stable"))
        if not len(order):
            return Merged(b"", b"", words[:0])
        bounds = runs(word_ranks.take(order))
        merged_words = words.take(line_of.take(order.take(bounds[:-1])))
        postings = join_lists(Lists(bounds, Bytes(data, starts, ends).take(order)), " ")
        stored: Any = b""
        if positions:
            # Before a posting's positions lie those of the earlier postings, and each line's word and tab.
            added_by_lines = (np.cumsum(words.lengths() + 2) - 1).take(line_of)
            edges = offsets_of(counts * POSITION_BYTES)
            each = Bytes(
                np.frombuffer(b"".join(positions), np.uint8),
                edges[:-1] + added_by_lines,
                edges[1:] + added_by_lines,
            )
            packed, edges = each.take(order).contiguous()
            stored = lines_of(merged_words, Bytes.from_offsets(packed, edges.take(bounds))).data
        return Merged(lines_of(merged_words, postings).data, stored, merged_words)
