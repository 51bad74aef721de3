"""Notice a join that cannot match anything, because one input has "1" where another has 1."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from mapmill.columns import Column, Dates, Datetimes, Mixed, Nulls, Numbers, Strings, Timedeltas, Tuples
from mapmill.model.counters import Counters
from mapmill.runtime.planning.plan import StepPlan

_GROUP = "kinds of key from "
_NONE = "None"
_NAMES = {
    str: "text",
    bytes: "bytes",
    datetime.date: "date",
    datetime.timedelta: "timedelta",
    type(None): _NONE,
}
_MOST_KINDS = 16


def note_kinds(step: StepPlan, source: str, keys: Column, tallies: Counters) -> None:
    """`source` is the name of the input, or the pattern of its mapper."""
    if isinstance(keys, Tuples) or not step.ordering.group_by:
        kinds = _kinds_in(step.ordering.group_keys(keys))
    else:
        kinds = {_kind_of(step.ordering.group_key(key)) for key in keys}
    for kind in kinds:
        tallies.add(_GROUP + source, kind)


def _kinds_in(keys: Column) -> set[str]:
    """Keys can be equal only if they are of one kind. For tuples, it may name some kinds that none has."""
    if isinstance(keys, Mixed):
        return {kind for variant in keys.variants for kind in _kinds_in(variant)}
    if isinstance(keys, Tuples):
        combinations = list(itertools.islice(itertools.product(*map(_kinds_in, keys.fields)), _MOST_KINDS))
        if len(combinations) < _MOST_KINDS:
            return set(map(_as_tuple, combinations))
    is_uniform = isinstance(keys, Nulls | Numbers | Strings | Dates | Timedeltas)
    is_uniform |= isinstance(keys, Datetimes) and keys.offsets is None
    return set(map(_kind_of, keys[:1] if is_uniform else keys))


def _kind_of(key: Any) -> str:
    if isinstance(key, tuple):
        return _as_tuple(list(map(_kind_of, key)))
    if isinstance(key, datetime.datetime):
        return "datetime" if key.utcoffset() is None else "datetime with a zone"
    return next((name for kind, name in _NAMES.items() if isinstance(key, kind)), "number")


def _as_tuple(kinds: Sequence[str]) -> str:
    return f"({', '.join(kinds)})"


def unlike_keys(tallies: Counters) -> Iterator[str]:
    """A warning for each two inputs with no kind of key in common. A missing key, None, does not count."""
    found = {
        group.removeprefix(_GROUP): kinds.keys() - {_NONE}
        for group, kinds in tallies.items()
        if group.startswith(_GROUP)
    }
    for (one, its), (other, theirs) in itertools.combinations(found.items(), 2):
        if its and theirs and its.isdisjoint(theirs):
            first, second = (" or ".join(sorted(kinds)[:3]) for kinds in (its, theirs))
            yield (
                f"no key of {one} matches one of {other}, because their kinds differ: {first} in {one}, "
                f"and {second} in {other}. Convert one of them in its mapper, as with int(...) or str(...)"
            )
