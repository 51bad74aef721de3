"""A backtracking matcher for ASCII text. It tries alternatives in the order that `re` does."""

from __future__ import annotations

from mapmill.kernels.kernel import I64, U8, helper, kernel

#: The kinds of step. Each is followed by three numbers.
#: RUN: so many bytes of the class that starts at `classes[a]`, b at least and c at most.
#: FORK: go to step a, and to b if that fails. MARK: note the position in slot a.
#: END: the row's end or, if a, before its last line feed. EDGE: between class a and the rest.
#: BACK: go back by a bytes. CUT: drop the ways to retry as far as the FORK to step a, return to that fork's
#: position, and then go to step b or, if that is 0, fail.
RUN, FORK, JUMP, MARK, START, END, EDGE, DONE, BACK, CUT = range(10)
WIDTH = 4
_NO_MATCH, GIVEN_UP = -1, -2
#: The most work that one row may take, counted in steps and bytes. A row that needs more is left to `re`,
#: which can be interrupted. So a batch takes time in proportion to its size, however much the pattern
#: backtracks.
_WORK_PER_BYTE, _MOST_WORK = 128, 1 << 28


@helper
def _attempt(
    data: U8, start: int, end: int, at: int, steps: I64, classes: U8, stack: I64, marks: I64, allowed: I64
) -> int:
    """Where a match from `at` ends. Its work is taken from `allowed[0]`.

    The stack holds ways to retry: (step, position, least position), or (-1 - slot, its old mark, 0).
    """
    step, top, left = 0, 0, allowed[0]
    while top + 3 <= len(stack) and left > 0:
        kind, a, b, c = steps[step], steps[step + 1], steps[step + 2], steps[step + 3]
        step, fits, left = step + WIDTH, True, left - 1
        if kind == RUN:
            least, most = at + b, min(at + c, end)
            while at < most and classes[a + data[at]]:
                at += 1
            fits, left = at >= least, left - (at - least + b)
            if at > least:
                stack[top], stack[top + 1], stack[top + 2] = step, at - 1, least
                top += 3
        elif kind == MARK:
            stack[top], stack[top + 1], marks[a] = -1 - a, marks[a], at
            top += 3
        elif kind == DONE:
            allowed[0] = left
            return at
        elif kind == FORK:
            stack[top], stack[top + 1], stack[top + 2] = b, at, at
            step, top = a, top + 3
        elif kind == JUMP:
            step = a
        elif kind == START:
            fits = at == start
        elif kind == END:
            fits = at == end or (a != 0 and at == end - 1 and data[at] == 10)
        elif kind == BACK:
            at, fits = at - a, at - a >= start
        elif kind == CUT:
            top -= 3
            while stack[top] != a:
                top -= 3
            step, at, fits = b, stack[top + 1], b != 0
        else:
            before = at > start and classes[a + data[at - 1]] != 0
            fits = before != (at < end and classes[a + data[at]] != 0)
        while not fits:
            if not top:
                allowed[0] = left
                return _NO_MATCH
            top -= 3
            step, at = stack[top], stack[top + 1]
            fits = step >= 0
            if not fits:
                marks[-1 - step] = at
            elif at > stack[top + 2]:
                stack[top + 1] = at - 1
                top += 3
    return GIVEN_UP


@helper
def allowance(steps_length: int, size: int) -> int:
    """The work that a row of this size may take."""
    return min((_WORK_PER_BYTE + steps_length // WIDTH) * (size + 1), _MOST_WORK)


@helper
def next_match(
    data: U8, start: int, end: int, at: int, steps: I64, classes: U8, stack: I64, marks: I64, allowed: I64
) -> int:
    """Where the first match from `at` on ends, with its groups in `marks`. Negative if there is none.

    Every match starts with a byte of the first class, or at the row's end.
    """
    last = start if steps[0] == START else end
    while at <= last:
        while at < last and not classes[data[at]]:
            at += 1
        for slot in range(len(marks)):
            marks[slot] = -1
        stop = _attempt(data, start, end, at, steps, classes, stack, marks, allowed)
        if stop != _NO_MATCH:
            marks[0], marks[1] = at, stop
            return stop
        at += 1
    return _NO_MATCH


@kernel
def find_matches(
    data: U8,
    starts: I64,
    ends: I64,
    steps: I64,
    classes: U8,
    finds_all: int,
    stack: I64,
    marks: I64,
    allowed: I64,
    spans: I64,
    room: int,
    offsets: I64,
    unsettled: U8,
) -> int:
    """Each row's first match, or all of them, if none can be empty. Rows marked `unsettled` are skipped.

    `spans` has `room` entries for each of the marks, of which the first two bound the match. A group that
    took no part has -1.
    """
    found = 0
    offsets[0] = 0
    for row in range(len(starts)):
        start, end = starts[row], ends[row]
        at, allowed[0] = -1 if unsettled[row] else start, allowance(len(steps), end - start)
        while at >= 0:
            at = next_match(data, start, end, at, steps, classes, stack, marks, allowed)
            if at == GIVEN_UP:
                unsettled[row] = 1
            elif at >= 0:
                for slot in range(len(marks)):
                    spans[slot * room + found] = marks[slot]
                found, at = found + 1, at if finds_all else -1
        offsets[row + 1] = found
    return found
