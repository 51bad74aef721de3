"""Notice a join that cannot match anything, because one input has "1" where another has 1."""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mapmill.columns import Column, Dates, Datetimes, Mixed, Nulls, Numbers, Strings, Timedeltas, Tuples
from mapmill.model.counters import Counters
from mapmill.runtime.planning.plan import StepPlan

#: The groups of tallies: one for each input, and one for the inputs that some key is common to.
_GROUP, _MATCHED = "kinds of key from ", "inputs that match"
_NONE = "None"
_NAMES = {
    str: "text",
    bytes: "bytes",
    datetime.date: "date",
    datetime.timedelta: "timedelta",
    type(None): _NONE,
}
_MOST_KINDS = _SAMPLED_KEYS = 16


def note_kinds(step: StepPlan, source: str, keys: Column, tallies: Counters) -> None:
    """`source` is the name of the input, or the pattern of its mapper."""
    if isinstance(keys, Tuples) or not step.ordering.group_by:
        kinds = _kinds_in(step.ordering.group_keys(keys))
    else:
        kinds = {_kind_of(step.ordering.group_key(key)) for key in keys}
    for kind in kinds:
        tallies.add(_GROUP + source, kind, len(keys) * (len(kinds) == 1))
    if len(kinds) == 1:
        return
    stride = len(keys) // _SAMPLED_KEYS + 1  # A sample says which of the kinds is the usual one.
    for key in keys.take(np.arange(0, len(keys), stride)):
        tallies.add(_GROUP + source, _kind_of(step.ordering.group_key(key)), stride)


def note_matches(step: StepPlan, keys: Column, present: Sequence[Any], tallies: Counters) -> None:
    """For a cogroup. `present` says, for each input, which of the keys it has."""
    is_none = keys.per_row(_is_none, np.bool_) if isinstance(keys, Mixed) else _is_none(keys)
    for (one, its), (other, theirs) in itertools.combinations(zip(step.mappers, present), 2):
        if np.any(its & theirs & np.logical_not(is_none)):
            tallies.add(_MATCHED, repr(sorted([one, other])))


def _is_none(keys: Column) -> bool:
    return isinstance(keys, Nulls)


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


def unlike_keys(step: StepPlan, tallies: Counters) -> Iterator[str]:
    """A warning for each two inputs whose keys are of unlike kinds and never match. None does not count."""
    found = {name: tallies[_GROUP + name] for name in step.mappers if tallies[_GROUP + name].keys() - {_NONE}}
    usual = {
        name: max(sorted(kinds.keys() - {_NONE}), key=kinds.__getitem__) for name, kinds in found.items()
    }
    for one, other in itertools.combinations(found, 2):
        if step.reducer.cogroups:
            may_match = repr(sorted([one, other])) in tallies[_MATCHED]
        else:  # Its reducer cannot tell the inputs apart, so only the kinds can show that none match.
            may_match = bool(found[one].keys() & found[other].keys() - {_NONE})
        if usual[one] != usual[other] and not may_match:
            yield (
                f"no key of {one} matches one of {other}, and their kinds differ: {usual[one]} in {one}, and "
                f"{usual[other]} in {other}. Convert one of them in its mapper, as with int(...) or str(...)"
            )
