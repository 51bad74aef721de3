"""For cogroup=True: mark each value with its input, and give a key's values back input by input.

A marked value is the dict {input: value}. So a column of them has a variant for each input, in which that
input's values keep their own types, and no value is ever copied to be marked.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from mapmill.columns import Column, Dicts, Lists, Mixed, Nulls, Tuples
from mapmill.columns.mixed import variants_of


def marked(name: str, values: Column) -> Column:
    return Dicts([name], Tuples(values))


def apart(groups: Lists[Any], names: Sequence[str]) -> Tuples:
    """For each group, a tuple with a list of each input's values, in their order."""
    items, sides = groups.items, dict[str, Column]()
    bounds = items.counts_before(groups.offsets) if isinstance(items, Mixed) else [groups.offsets]
    for variant, offsets in zip(variants_of(items), bounds):
        assert isinstance(variant, Dicts)
        sides[variant.names[0]] = Lists.unchecked(offsets, variant.rows.fields[0])
    none: Column = Lists.unchecked(np.zeros(len(groups) + 1, np.int64), Nulls(0))
    return Tuples(*(sides.get(name, none) for name in names))
