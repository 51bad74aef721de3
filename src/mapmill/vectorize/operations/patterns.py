"""The methods of regular expressions and of their matches."""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np

from mapmill.columns import Column, Numbers, Text, Tuples
from mapmill.columns.patterns import by_kernel
from mapmill.kernels.kernel import I64
from mapmill.vectorize.operations.table import Mask, Partly, Result, operation
from mapmill.vectorize.operations.text import joined
from mapmill.vectorize.values import Matches, Ranges, within_bounds


def _texts(text: Text, spans: I64, group: int) -> Text:
    """Empty where the group took no part."""
    return Text.of_spans(text.data, np.maximum(spans[2 * group], 0), np.maximum(spans[2 * group + 1], 0))


def _matches(method: str, pattern: re.Pattern[str], text: Text) -> Result:
    if not (found := by_kernel(text, pattern, method)):
        return None
    offsets, spans, unsettled = found
    firsts = np.where(offsets[1:] > offsets[:-1], offsets[:-1], -1)
    return Matches(pattern, method, text, spans.take(firsts, axis=1), unsettled)


for _method in "search", "match", "fullmatch":
    operation(f".{_method}", (re.Pattern,), Text)(functools.partial(_matches, _method))


@operation("bool", Matches)
def _truth(matches: Matches) -> Result:
    return Partly(Numbers(matches.spans[0] >= 0), matches.unsettled.copy())


@operation("is_", Matches, (type(None),))
def _is_none(matches: Matches, _: None) -> Result:
    return Partly(Numbers(matches.spans[0] < 0), matches.unsettled.copy())


@operation(".group", Matches)
@operation(".group getitem", Matches, (int, str))
def _group(matches: Matches, name: Any = 0) -> Partly | None:
    group = matches.pattern.groupindex.get(name, name)
    if group not in range(matches.pattern.groups + 1):
        return None
    return Partly(_texts(matches.text, matches.spans, group), matches.spans[2 * group] < 0)


@operation(".groups", Matches)
def _groups(matches: Matches) -> Result:
    fields = [_texts(matches.text, matches.spans, group + 1) for group in range(matches.pattern.groups)]
    return Partly(Tuples(*fields), matches.spans.min(axis=0) < 0) if fields else None


@operation(".findall", (re.Pattern,), Text)
def _find_all(pattern: re.Pattern[str], text: Text) -> Result:
    if not (found := by_kernel(within_bounds(text), pattern, "findall")):
        return None
    offsets, spans, unsettled = found
    fields = [_texts(text, spans[:, :-1], group) for group in range(1, pattern.groups + 1) or [0]]
    items: Column = Tuples(*fields) if len(fields) > 1 else fields[0]
    return Partly(Ranges.of(offsets, items), unsettled)


def _between(pattern: re.Pattern[str], text: Text) -> tuple[Ranges, Mask] | None:
    if not (found := by_kernel(within_bounds(text), pattern, "findall")):
        return None
    offsets, spans, unsettled = found
    starts = np.insert(spans[1, :-1], offsets[:-1], text.starts)
    ends = np.insert(spans[0, :-1], offsets[1:], text.ends)
    return Ranges.of(offsets + np.arange(len(offsets)), Text.of_spans(text.data, starts, ends)), unsettled


@operation(".split", (re.Pattern,), Text)
def _split(pattern: re.Pattern[str], text: Text) -> Result:
    parts = None if pattern.groups else _between(pattern, text)
    return parts and Partly(*parts)


@operation(".sub", (re.Pattern,), (str,), Text)
def _substituted(pattern: re.Pattern[str], new: str, text: Text) -> Result:
    if "\\" in new or not (parts := _between(pattern, text)):
        return None
    whole = joined(new, parts[0])
    return None if whole is None else Partly(whole, parts[1])
