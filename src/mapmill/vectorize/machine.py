"""Run a program on a batch: each instruction once, for all the rows that reach it."""

from __future__ import annotations

import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from mapmill.columns import Column, Dicts, Lists, Numbers
from mapmill.columns.instances import Instances
from mapmill.columns.patterns.interruptible import interruptibly
from mapmill.kernels.kernel import I64
from mapmill.vectorize.meanings import TooLargeError, UnsettledError
from mapmill.vectorize.operations import Partly, on_columns
from mapmill.vectorize.outside import are_shareable
from mapmill.vectorize.program import DEFER, Apply, Attempt, Block, Body, Branch, Copy, Emit, Exit, Loop
from mapmill.vectorize.values import (
    Coded,
    Matches,
    Ranges,
    Same,
    Sets,
    check_items,
    distinct_rows,
    merged,
    patched,
    typed,
    within_bounds,
)

#: Values, and the rows that they belong to, ascending.
Placed = tuple[I64, Column]
#: What a step may lose to the interpreter, in nanoseconds, before it goes back to it.
PATIENCE = 2_000_000
_FAILED = object()
#: The bytes that one instruction's results may take in Python.
_MOST_HELD = 5 << 20
_MOST_UNWATCHED, _SAMPLED = 1024, 8


@dataclass
class Cost:
    """Rough nanoseconds. They come from counts, not clocks, so every run decides alike."""

    #: Spent in Python, which threads cannot share.
    in_python: int = 0
    #: What the interpreter would have spent.
    interpreted: int = 0

    INSTRUCTION = 10_000
    CALL = 400
    LISTED_BYTE = 8
    ROW_INSTRUCTION = 60
    RECORD_OR_PAIR = 300

    def discount(self, needless: int) -> None:
        """For work that the interpreter would not have done. On columns it took some tenth of that."""
        self.interpreted -= needless
        self.in_python += needless // 10

    def is_a_loss(self) -> bool:
        """Whether the interpreter would do better, since the columns' own work comes on top."""
        return self.in_python > 0.6 * self.interpreted + PATIENCE


@functools.lru_cache(maxsize=4)
def _first_numbers(bits: int) -> I64:
    numbers = np.arange(1 << bits)
    numbers.flags.writeable = False
    return numbers


def _all_rows(size: int) -> I64:
    """Most programs never read these, so batches share them."""
    return _first_numbers(max(size.bit_length(), 18))[:size]


class _Parents:
    """For each item, the list that holds it: an array that is made only if something reads it."""

    def __init__(self, lists: Lists[Any]) -> None:
        self._size, self._array = len(lists.items), functools.cache(lists.parents)

    def __len__(self) -> int:
        return self._size

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> I64:
        return self._array()

    def take(self, rows: I64) -> I64:
        return self._array().take(rows)


@dataclass
class _Level:
    """The rows of the batch, or the items of one loop."""

    size: int
    outer: _Frame | None = None
    #: For each item, its position in `outer`.
    parents: Any = None
    emitted: dict[str, list[Placed]] = field(default_factory=lambda: defaultdict(list))
    exits: dict[str, list[_Frame]] = field(default_factory=lambda: defaultdict(list))


class _Frame:
    """Some rows of a level that took one path, and their variables."""

    def __init__(self, level: _Level, rows: I64, variables: dict[str, Placed]) -> None:
        self.level, self.rows, self.variables = level, rows, variables
        self._taken: dict[str, tuple[Placed | None, Column]] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def read(self, name: str) -> Column:
        """A variable is cut down to this frame's rows only when it is read."""
        placed = self.variables.get(name)
        if placed and placed[0] is self.rows:
            return placed[1]
        if name not in self._taken or self._taken[name][0] is not placed:
            if placed:
                values = placed[1].take(self._positions_in(placed[0]))
            else:
                assert self.level.outer is not None
                values = self.level.outer.read(name).take(self.level.parents.take(self.rows))
            self._taken[name] = placed, values
        return self._taken[name][1]

    def _positions_in(self, rows: I64) -> I64:
        if len(rows) == self.level.size:
            return self.rows
        positions = np.empty(self.level.size, np.int64)
        positions[rows] = np.arange(len(rows))
        return positions.take(self.rows)

    def write(self, name: str, values: Column) -> None:
        self.variables[name] = self.rows, values

    def where(self, keep: Any) -> _Frame:
        rows = self.rows if keep.all() else self.rows.take(np.flatnonzero(keep))
        return _Frame(self.level, rows, dict(self.variables))

    def nowhere(self) -> _Frame:
        return _Frame(self.level, self.rows[:0], {})


def _joined(frames: list[_Frame]) -> _Frame:
    first, *others = [frame for frame in frames if len(frame)] or frames[:1]
    if not others:
        return first
    present = np.zeros(first.level.size, np.bool_)
    for frame in first, *others:
        present[frame.rows] = True
    joined = _Frame(first.level, np.flatnonzero(present), {})
    for name, placed in first.variables.items():
        if all(frame.variables.get(name) is placed for frame in others):
            joined.variables[name] = placed
        elif all(name in frame.variables for frame in others):
            joined.write(name, merged([(frame.rows, frame.read(name)) for frame in (first, *others)])[1])
    return joined


class Machine:
    def __init__(self, constants: Mapping[str, Any], size: int, cost: Cost) -> None:
        self._constants, self._cost, self._level = constants, cost, _Level(size)
        #: The records that the original function has to settle. What they emitted here is void.
        self.deferred = np.zeros(size, np.bool_)

    def run(self, body: Body, inputs: Mapping[str, Column]) -> dict[str, list[Placed]]:
        """What each channel was sent, by record."""
        frame = _Frame(self._level, _all_rows(self._level.size), {})
        for name, values in inputs.items():
            frame.write(name, values)
        self._run(body, frame, is_last=True)
        self._level.exits.clear()  # Frames refer to their level: the cycle would keep the batch in memory.
        return self._level.emitted

    def _run(self, body: Body, frame: _Frame, is_last: bool) -> _Frame:
        """The rows that come out at the end. If the body `is_last`, nothing needs them joined."""
        for instruction in body:
            if not len(frame):
                break
            ends = is_last and instruction is body[-1]
            match instruction:
                case Apply():
                    frame = self._apply(instruction, frame)
                case Copy(target, source):
                    frame.write(target, self._read(frame, source))
                case Emit(channel, source):
                    frame.level.emitted[channel].append((frame.rows, self._read(frame, source)))
                    self._cost.interpreted += len(frame) * Cost.RECORD_OR_PAIR
                case Exit(label):
                    frame = self._exit(label, frame)
                case Block(label, inner):
                    frames = [self._run(inner, frame, ends), *frame.level.exits.pop(label, ())]
                    frame = frame if ends else _joined(frames)
                case Attempt(inner):
                    frame = self._run(inner, frame, ends)
                case Branch(test, first, second):
                    truth = np.asarray(typed(self._read(frame, test)))
                    ways = [(first, truth), (second, ~truth)]
                    frames = [
                        self._run(way, frame.where(rows), ends) for way, rows in ways if way or not ends
                    ]
                    frame = frame if ends else _joined(frames)
                case Loop():
                    frame = self._loop(instruction, frame)
        return frame

    def _read(self, frame: _Frame, name: str) -> Column:
        return Same(self._constants[name], len(frame)) if name in self._constants else frame.read(name)

    def _exit(self, label: str, frame: _Frame) -> _Frame:
        if label == DEFER:
            rows, level = frame.rows, frame.level
            while level.outer is not None:
                rows, level = level.outer.rows.take(level.parents.take(rows)), level.outer.level
            self.deferred[rows] = True
        else:
            frame.level.exits[label].append(frame)
        return frame.nowhere()

    def _apply(self, instruction: Apply, frame: _Frame) -> _Frame:
        arguments = [self._read(frame, name) for name in instruction.arguments]
        self._cost.interpreted += len(frame) * Cost.ROW_INSTRUCTION
        self._cost.in_python += Cost.INSTRUCTION
        result = on_columns(instruction.operation, arguments)
        if result is None:
            result, failed = self._in_python(instruction, arguments, len(frame))
        elif isinstance(result, Partly):
            result, failed = self._completed(result, instruction, arguments)
        else:
            failed = None
        if failed is not None:
            self._exit(DEFER, frame.where(failed))
            frame = frame.where(~failed)
        frame.write(instruction.target, result)
        return frame

    def _completed(self, partly: Partly, instruction: Apply, arguments: list[Column]) -> tuple[Column, Any]:
        values, unsettled = partly
        if not unsettled.any():
            return values, None
        rest = np.flatnonzero(unsettled)
        patch, failed = self._in_python(
            instruction, [argument.take(rest) for argument in arguments], len(rest)
        )
        if failed is None:
            return patched(values, rest, patch), None
        unsettled[rest] = failed
        return patched(values, rest[~failed], patch).filter(~unsettled), unsettled

    def _in_python(self, instruction: Apply, arguments: list[Column], size: int) -> tuple[Column, Any]:
        """One call for each distinct row. The results of the rows that did not fail, and any that did."""
        # A look-up makes nothing new, however large the table that it finds.
        function, is_new = instruction.function, instruction.operation not in ("getitem", ".get")
        if not arguments:
            return self._in_python(
                replace(instruction, function=lambda _: function()), [Same(None, size)], size
            )
        codes, rows = distinct_rows(arguments)
        taken = [within_bounds(argument.take(rows)) for argument in arguments]
        inputs = [part.to_list() for part in taken]
        results = interruptibly(_call_each, function, inputs, len(rows), is_new)
        listed = sum(
            part.nbytes for part in taken if isinstance(part, Ranges | Sets | Dicts | Instances | Matches)
        )
        self._cost.in_python += len(rows) * Cost.CALL + listed * Cost.LISTED_BYTE
        self._cost.interpreted += size * Cost.CALL // 3
        if unusable := _unshareable(results, is_new):
            failed = np.isin(codes, unusable)
            return Coded(results, codes[~failed]), failed
        if len(results) == 1:
            return Same(results[0], size), None
        are_truths = type(results[0]) is bool and set(map(type, results)) == {bool}
        return Numbers(np.array(results).take(codes)) if are_truths else Coded(results, codes), None

    def _loop(self, loop: Loop, frame: _Frame) -> _Frame:
        ranges = typed(self._read(frame, loop.source), nested=True)
        if not isinstance(ranges, Ranges):
            raise UnsettledError("a loop has no list")
        check_items(ranges.lengths())
        lists = ranges.flat()
        level = _Level(len(lists.items), frame, _Parents(lists))
        inner = _Frame(level, _all_rows(level.size), {})
        if isinstance(ranges.items, Coded):  # Python made each item, and has to convert each.
            self._cost.in_python += len(ranges.items.values) * Cost.CALL
        inner.write(loop.item, lists.items)
        before = self._cost.interpreted
        self._run(loop.body, inner, is_last=True)
        # Items ran side by side, so those after a `break` or `return` have to be undone.
        exits = {
            label: np.concatenate([left.rows for left in frames]) for label, frames in level.exits.items()
        }
        level.exits.clear()
        last = np.full(len(frame) if exits else 0, level.size)
        for rows in exits.values():
            np.minimum.at(last, level.parents.take(rows), rows)
        if exits:
            undone = int(np.maximum(lists.offsets[1:] - 1 - last, 0).sum())
            self._cost.discount((self._cost.interpreted - before) * undone // level.size)
        collected: dict[str, Placed] = dict.fromkeys(loop.channels, (frame.rows[:0], Same(None, 0)))
        for channel, parts in level.emitted.items():
            rows, values = merged(parts)
            parents = (
                level.parents if len(parts) == 1 and len(rows) == level.size else level.parents.take(rows)
            )
            if exits:
                kept = np.flatnonzero(rows <= last.take(parents))
                parents, values = parents.take(kept), values.take(kept)
            if channel in collected:
                collected[channel] = parents, values
            else:
                is_whole = len(frame) == frame.level.size
                frame.level.emitted[channel].append(
                    (parents if is_whole else frame.rows.take(parents), values)
                )
        for channel, (parents, values) in collected.items():
            frame.write(channel, Ranges.of(np.searchsorted(parents, np.arange(len(frame) + 1)), values))
        for label, rows in exits.items():
            self._exit(label, frame.where(np.isin(last, rows)))
        return frame.where(last == level.size) if exits else frame


def _call_each(function: Callable[..., Any], inputs: Sequence[Any], count: int, is_new: bool) -> list[Any]:
    """The interpreter holds one result at a time and this holds them all, so it watches their sizes."""
    results: list[Any] = []
    calls, held = map(function, *inputs), 0
    while (done := len(results)) < count:
        stop = min(count, done + min(done + 1, _MOST_UNWATCHED))
        while len(results) < stop:
            try:
                results.extend(islice(calls, stop - len(results)))
            except UnsettledError:
                raise
            except Exception:
                pass
            if len(results) < stop:  # Also after a StopIteration, which `extend` swallows.
                results.append(_FAILED)
        held += is_new and sum(map(sys.getsizeof, results[done::_SAMPLED])) * min(_SAMPLED, stop - done)
        if held > _MOST_HELD // 8 and held * count > _MOST_HELD * stop:  # At this rate.
            raise TooLargeError
    return results


def _unshareable(results: list[Any], deep: bool, start: int = 0) -> list[int]:
    """The positions of failures and of what rows cannot share. Usually there are few or none."""
    if are_shareable(results, deep):
        return []
    if len(results) == 1:
        return [start]
    step = len(results) // 16 + 1
    return [
        at
        for i in range(0, len(results), step)
        for at in _unshareable(results[i : i + step], deep, start + i)
    ]
