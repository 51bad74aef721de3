"""`-reducer aggregate`: each key has the form `Type:id`, and the type says how to aggregate its values."""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

from mapmill import BadRecordError, Reducer
from mapmill.compat.streaming.java import double_text, utf16
from mapmill.compat.streaming.keyfields import original_key


def _histogram(values: Iterator[bytes]) -> str:
    totals: Counter[bytes] = Counter()
    for value in values:
        item, tab, count = value.rpartition(b"\t")
        totals[item if tab else value] += int(count) if tab else 1
    counts = sorted(totals.values())
    mean = sum(counts) / len(counts)
    deviation = math.sqrt(_added((count - mean) * (count - mean) for count in counts) / len(counts))
    figures = len(counts), counts[0], counts[len(counts) // 2], counts[-1]
    return "\t".join([*map(str, figures), double_text(mean), double_text(deviation)])


def _added(numbers: Iterator[float]) -> float:
    """Add floats one by one, as Java does. Since Python 3.12, sum() corrects rounding errors."""
    return reduce(operator.add, numbers, 0.0)


_AGGREGATORS: dict[str, Callable[[Iterator[bytes]], Any]] = {
    "LongValueSum": lambda values: sum(map(int, values)),
    "LongValueMax": lambda values: max(map(int, values)),
    "LongValueMin": lambda values: min(map(int, values)),
    "DoubleValueSum": lambda values: double_text(_added(map(float, values))),
    "StringValueMax": lambda values: max(values, key=utf16).decode(errors="replace"),
    "StringValueMin": lambda values: min(values, key=utf16).decode(errors="replace"),
    "UniqValueCount": lambda values: len(set(values)),
    "ValueHistogram": _histogram,
}
_BY_LOWER_CASE = {name.lower().encode(): aggregator for name, aggregator in _AGGREGATORS.items()}


class Aggregator(Reducer):
    """Aggregates each key's values in the way that the type before the key's colon names."""

    independent_keys = True

    def reduce(self, key: Any, values: Iterator[bytes]) -> Iterator[tuple[bytes, str]]:
        kind, colon, name = original_key(key).partition(b":")
        aggregator = _BY_LOWER_CASE.get(kind.lower())
        if not colon or not aggregator:
            raise BadRecordError(f"a key must be Type:id, with a Type among {', '.join(_AGGREGATORS)}")
        try:
            result = aggregator(values)
        except ValueError as error:
            raise BadRecordError(f"a value is not a number: {error}") from None
        yield name, str(result)
