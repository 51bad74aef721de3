"""Warn of a combiner that changes the answer, as a mean of means does.

A few of a step's first keys are reduced again: without the combiner, with it, and with it on two lots.
That repeats the user's code, so it is done only if nobody could tell.
"""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import math
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from mapmill.columns import Column, classes, concat, group
from mapmill.columns.building import from_list
from mapmill.model.context import Context
from mapmill.model.errors import brief
from mapmill.runtime.planning.plan import StagePlan, StepPlan, as_stage, is_aggregate
from mapmill.shuffle.ordering import VALUE_ORDER
from mapmill.usercode.files import PACKAGE, is_mapmill_stage
from mapmill.usercode.independence import is_repeatable

_PAIRS, _BYTES, _KEYS, _VALUES = 4096, 256 << 10, 6, 24
#: Of processor time. Code that is slower, or that holds more than _BYTES of data, is not checked.
_SECONDS = 0.05
#: Adding floats in another order changes their last digits, even the fifth of a float32.
_TOLERANCE = 1e-4
_KNOWN = int, float, str, bytes, datetime.date, type(None), tuple, list, dict, set
_WAYS = "without the combiner", "with it", "with it run on two lots"

Reduce = Callable[[Any, list[Any]], list[Any]]


class _UncheckableError(BaseException):
    """It is no Exception, so that the user's handlers let it through."""


def is_worth_checking(step: StepPlan) -> bool:
    combiner, reducer = step.combiner, step.reducer
    if combiner is None or (combiner.is_aggregate and combiner.name == reducer.name):
        return False
    return all(stage.independent and len(stage.code.pickled) < _BYTES for stage in (combiner, reducer))


class CombinerCheck:
    def __init__(self, step: StepPlan) -> None:
        self._step = step
        self._batches: list[tuple[Column, Column]] = []
        self._pairs = self._bytes = 0

    def add(self, keys: Column, values: Column) -> None:
        if self._pairs < _PAIRS and self._bytes < _BYTES:
            keys, values = keys[: _PAIRS - self._pairs], values[: _PAIRS - self._pairs]
            sizes = np.cumsum(keys.sizes() + values.sizes()) + self._bytes
            if count := int(np.searchsorted(sizes, _BYTES)):
                self._batches.append((keys[:count].pack(), values[:count].pack()))
            self._pairs, self._bytes = self._pairs + count, int(sizes[-1]) if len(sizes) else self._bytes

    def warning(self) -> str | None:
        with contextlib.suppress(_UncheckableError, Exception):  # Only the job's real work may fail it.
            return _first_difference(self._step, samples) if (samples := self._samples()) else None
        return None

    def _samples(self) -> list[tuple[Any, Column]]:
        """The keys with the most values, each with its first few."""
        if not self._batches:
            return []
        keys, groups = group(*map(concat, zip(*self._batches)))
        lengths, starts = groups.lengths(), groups.offsets
        rows = [row for row in np.argsort(-lengths, kind="stable")[:_KEYS].tolist() if lengths[row] > 1]
        return [(keys[row], groups.items[starts[row] : starts[row + 1]][:_VALUES]) for row in rows]


def _first_difference(step: StepPlan, samples: list[tuple[Any, Column]]) -> str | None:
    assert step.combiner
    with _trying(step.combiner, step) as combine:
        combined = [_combined(combine, key, values) for key, values in samples]
    with _trying(step.reducer, step) as reduce:
        for (key, values), others in zip(samples, combined):
            answers = {}
            for way, given in zip(_WAYS, [values, *others]):
                with contextlib.suppress(Exception):  # A reducer may count on the combiner to have run.
                    listed = sorted(given, key=VALUE_ORDER.encode_one) if step.sort_values else list(given)
                    answers[way] = reduce(key, listed)
            slack = _TOLERANCE * _largest_float(values.to_list())
            for (first, one), (second, other) in combinations(answers.items(), 2):
                if _differ(one, other, slack):
                    return (
                        f"the combiner {step.combiner.name} changes the answer. For {len(values)} values of "
                        f"the key {brief(key)}, the reducer gives {_shown(one)} {first}, and {_shown(other)} "
                        f"{second}. A combiner gets only some of a key's values, so it must pass on all that "
                        "the reducer needs, such as (total, count) for a mean"
                    )
    return None


def _combined(combine: Reduce, key: Any, values: Column) -> list[Any]:
    """The values after combining them at once, and in two unequal lots. Where that fails, None."""
    cut, outcomes = max(len(values) // 3, 1), list[Column | None]()
    for lots in [values], [values[:cut], values[cut:]]:
        try:
            pairs = [pair for lot in lots for pair in combine(key, lot.to_list())]
            keeps_key = pairs and all(own == key for own, _ in pairs)
            outcomes.append(from_list([value for _, value in pairs]) if keeps_key else None)
        except Exception:
            outcomes.append(None)
    return outcomes


@contextlib.contextmanager
def _trying(plan: StagePlan, step: StepPlan) -> Iterator[Reduce]:
    """A copy of the stage whose counters and side outputs go nowhere."""
    with plan.code.in_use((0, 0)) as code:
        is_ours = is_aggregate(code) and is_mapmill_stage(code) and not code.needs_process
        if not is_repeatable(None if is_ours else code, "reducer", classes.in_use()):
            raise _UncheckableError
        stage: Any = as_stage(code, "reducer")
        stage.context = Context(dict(step.conf), side_output=lambda *_: None, attachment=lambda *_: None)
        deadline = time.thread_time() + _SECONDS

        def reduce(key: Any, values: list[Any]) -> list[Any]:
            states = stage.create(from_list(values)) if is_ours else values
            with _until(deadline):
                return [tuple(pair) for pair in stage.reduce(key, iter(states)) or ()]

        yield reduce


@contextlib.contextmanager
def _until(deadline: float) -> Iterator[None]:
    """Stop the user's code at the deadline. It may never end on values that it was not meant to get."""

    def check(frame: Any, *_: Any) -> Any:
        if frame.f_code.co_filename.startswith((PACKAGE, contextlib.__file__)):
            return None
        if time.thread_time() > deadline:
            raise _UncheckableError
        return check

    before = sys.gettrace()
    sys.settrace(check)
    try:
        yield
    finally:
        sys.settrace(before)


def _shown(pairs: list[Any]) -> str:
    return brief(pairs[0][1]) if len(pairs) == 1 else brief([value for _, value in pairs])


def _parts(value: Any) -> list[Any] | None:
    if isinstance(value, np.ndarray):
        return value.ravel().tolist()
    if isinstance(value, Mapping):
        return list(value.items())
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return list(value) if isinstance(value, tuple | list | set | frozenset) else None


def _largest_float(value: Any) -> float:
    if isinstance(value, float | np.floating):
        return abs(float(value)) if math.isfinite(value) else 0.0
    return max(map(_largest_float, _parts(value) or ()), default=0.0)


def _differ(one: Any, other: Any, slack: float) -> bool:
    """Whether they surely do. Order is ignored, since it may be a set's, and so are unknown objects."""
    numbers = int, float, np.integer, np.floating
    if isinstance(one, numbers) and isinstance(other, numbers):
        if one == other or (isinstance(one, int) and isinstance(other, int)):
            return bool(one != other)
        is_close = abs(one - other) <= max(slack, _TOLERANCE * abs(float(one)))
        return not (is_close or one != one or other != other)
    if isinstance(one, str) and isinstance(other, str):  # Text may show a float, which may round either way.
        return not slack and sorted(one) != sorted(other)
    ones, others = _parts(one), _parts(other)
    if ones is None or others is None:
        return all(isinstance(each, _KNOWN) for each in (one, other)) and one != other
    if len(ones) != len(others):
        return True
    if not any(_differ(*both, slack) for both in zip(ones, others)):
        return False
    if isinstance(one, np.ndarray) or len(ones) > 4 * _VALUES:  # The search below would take too long.
        return isinstance(one, np.ndarray)
    return any(all(_differ(item, each, slack) for each in others) for item in ones)
