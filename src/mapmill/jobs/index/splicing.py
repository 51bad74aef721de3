"""The kernel of an update: copy an index's lines in one pass, with some postings dropped and others put in.

The files are given as `names` and `offsets`, which hold their escaped names in order of bytes. For each,
`facts` has twice its rank among the unescaped names, plus 1 if its old postings are outdated. Looking a name
up there is slow, so it is done only where a hash or an escape leaves a doubt.

The lines' checksums are compared only afterwards, so no bytes may lead these functions out of bounds.
"""

from __future__ import annotations

from mapmill.columns.ops.interning import hash_bytes
from mapmill.jobs.search.phrases import POSITION_BYTES
from mapmill.kernels.intrinsics import WINDOW, append_bytes, bytes_between, lowest_bit, shared_prefix
from mapmill.kernels.kernel import I64, U8, helper, kernel

#: The size of the table that says, by a name's hash, whether it may be outdated.
SUSPECTS = 1 << 16
#: `append_bytes` is quick only where it has this much room to scribble on.
SLACK = 64
_TAB, _LINE_END, _SPACE, _PERCENT, _HYPHEN = b"\t\n %-"


@kernel
def mark_suspects(names: U8, offsets: I64, facts: I64, suspects: U8) -> int:
    for file in range(len(facts)):
        if facts[file] & 1:
            suspects[hash_bytes(names, offsets[file], offsets[file + 1]) & (SUSPECTS - 1)] = 1
    return 0


@helper
def _compared(left: U8, at: int, end: int, right: U8, other_at: int, other_end: int) -> int:
    """Negative, zero or positive, as the left bytes sort before the right ones, equal them or follow them."""
    shorter = min(end - at, other_end - other_at)
    same = shared_prefix(left, at, right, other_at, shorter)
    if same == shorter:
        return (end - at) - (other_end - other_at)
    return int(left[at + same]) - int(right[other_at + same])


@helper
def _facts_of(data: U8, at: int, end: int, names: U8, offsets: I64, facts: I64) -> int:
    low, high = 0, len(facts)
    while low < high:
        middle = (low + high) >> 1
        order = _compared(data, at, end, names, offsets[middle], offsets[middle + 1])
        if order == 0:
            return int(facts[middle])
        if order < 0:
            high = middle
        else:
            low = middle + 1
    return 0


@helper
def _is_in_escape(data: U8, at: int) -> bool:
    return bool(data[at] == _PERCENT or data[max(at - 1, 0)] == _PERCENT or data[max(at - 2, 0)] == _PERCENT)


@helper
def _name_is_before(
    old: U8, at: int, end: int, new: U8, new_at: int, new_end: int, names: U8, offsets: I64, facts: I64
) -> bool:
    """Escaped names sort as the names do, unless they first differ at an escape."""
    shorter = min(end - at, new_end - new_at)
    same = shared_prefix(old, at, new, new_at, shorter)
    if same == shorter:
        return end - at < new_end - new_at
    if _is_in_escape(old, at + same) or _is_in_escape(new, new_at + same):
        own = _facts_of(old, at, end, names, offsets, facts)
        return own < _facts_of(new, new_at, new_end, names, offsets, facts)
    return bool(old[at + same] < new[new_at + same])


@helper
def _line_at(data: U8, start: int) -> tuple[int, int]:
    """The line's last tab, or -1, and its end. A word may contain tabs, but postings never do."""
    tab = -1
    for window in range(start, len(data), WINDOW):
        marks = bytes_between(data, window, min(len(data) - window, WINDOW), _TAB, _LINE_END)
        while marks:
            at = window + lowest_bit(marks)
            if data[at] == _LINE_END:
                return tab, at
            tab = at
            marks &= marks - 1
    return -1, len(data)


@helper
def _posting_at(data: U8, start: int, line_end: int) -> tuple[int, int, int]:
    """The end of its name, its own end, and the bytes of its positions."""
    if start >= line_end:
        return start, start, 0
    end = line_end
    for window in range(start, line_end, WINDOW):
        spaces = bytes_between(data, window, min(line_end - window, WINDOW), _SPACE, _SPACE)
        if spaces:
            end = window + lowest_bit(spaces)
            break
    hyphen, count, scale = max(end - 1, start), 0, 1
    while hyphen > start and data[hyphen] != _HYPHEN and scale < 10**15:
        count += (data[hyphen] & 15) * scale
        hyphen, scale = hyphen - 1, scale * 10
    return hyphen, end, count * POSITION_BYTES


@kernel
def merge_lines(
    old: U8,
    new: U8,
    old_positions: U8,
    new_positions: U8,
    has_positions: int,
    names: U8,
    offsets: I64,
    facts: I64,
    suspects: U8,
    out: U8,
    out_positions: U8,
    word_starts: I64,
    word_ends: I64,
    sizes: I64,
) -> int:
    """Returns the number of lines, or -1 if the input is damaged. `sizes` gets those of the two outputs.

    Each `_at` is a place in the postings, and each `_place` the matching one in the positions.
    """
    old_at = new_at = out_at = old_place = new_place = out_place = lines = 0
    new_tab, new_end = _line_at(new, 0)
    while old_at < len(old) or new_at < len(new):
        # Take the next word's line from the old lines, the new ones, or both.
        old_tab, old_end = _line_at(old, old_at)
        has_old, has_new = old_at < len(old), new_at < len(new)
        if (has_old and old_tab < 0) or (has_new and new_tab < 0):
            return -1
        if has_old and has_new:
            order = _compared(old, old_at, old_tab, new, new_at, new_tab)
            has_old, has_new = order <= 0, order >= 0
        line_start, line_place = out_at, out_place
        if has_old:
            out_at = append_bytes(out, out_at, old, old_at, old_tab + 1 - old_at)
            old_at, old_place = old_tab + 1, old_place + old_tab + 1 - old_at
        else:
            out_at = append_bytes(out, out_at, new, new_at, new_tab + 1 - new_at)
        if has_new:
            new_at, new_place = new_tab + 1, new_place + new_tab + 1 - new_at
        first_posting = out_at
        if has_positions:
            if old_place + int(has_old) > len(old_positions) or new_place + int(has_new) > len(new_positions):
                return -1
            out_place = append_bytes(out_positions, out_place, out, line_start, out_at - line_start)

        # Merge their postings. Each is copied with the byte after it.
        old_stop, new_stop = old_end if has_old else 0, new_end if has_new else 0
        new_hyphen, new_posting_end, new_size = _posting_at(new, new_at, new_stop)
        while old_at < old_stop or new_at < new_stop:
            hyphen, end, size = _posting_at(old, old_at, old_stop)
            takes_old = old_at < old_stop
            if takes_old and new_at < new_stop:
                takes_old = _name_is_before(
                    old, old_at, hyphen, new, new_at, new_hyphen, names, offsets, facts
                )
            if takes_old:
                if has_positions and old_place + size >= len(old_positions):
                    return -1
                is_suspect = suspects[hash_bytes(old, old_at, hyphen) & (SUSPECTS - 1)]
                if not (is_suspect and _facts_of(old, old_at, hyphen, names, offsets, facts) & 1):
                    out_at = append_bytes(out, out_at, old, old_at, end + 1 - old_at)
                    out[out_at - 1] = _SPACE
                    if has_positions:
                        out_place = append_bytes(out_positions, out_place, old_positions, old_place, size)
                old_at, old_place = end + 1, old_place + size
            else:
                if has_positions:
                    if new_place + new_size >= len(new_positions):
                        return -1
                    out_place = append_bytes(out_positions, out_place, new_positions, new_place, new_size)
                out_at = append_bytes(out, out_at, new, new_at, new_posting_end + 1 - new_at)
                out[out_at - 1] = _SPACE
                new_at, new_place = new_posting_end + 1, new_place + new_size
                new_hyphen, new_posting_end, new_size = _posting_at(new, new_at, new_stop)

        # End the line, or take it back if all its postings were dropped.
        if out_at > first_posting:
            out[out_at - 1] = _LINE_END
            if has_positions:
                out_positions[out_place] = _LINE_END
                out_place += 1
            word_starts[lines], word_ends[lines] = line_start, first_posting - 1
            lines += 1
        else:
            out_at, out_place = line_start, line_place
        if has_old:
            old_at, old_place = old_end + 1, old_place + 1
        if has_new:
            new_at, new_place = new_end + 1, new_place + 1
            new_tab, new_end = _line_at(new, new_at)
    sizes[0], sizes[1] = out_at, out_place
    return lines
