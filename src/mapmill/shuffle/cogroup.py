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
    for tag, variant in enumerate(variants_of(items)):
        assert isinstance(variant, Dicts)
        offsets = groups.offsets
        if isinstance(items, Mixed):
            counts = np.zeros(len(items) + 1, np.int64)
            np.cumsum(items.tags == tag, out=counts[1:])
            offsets = counts.take(offsets)
        sides[variant.names[0]] = Lists.unchecked(offsets, variant.rows.fields[0])
    none: Column = Lists.unchecked(np.zeros(len(groups) + 1, np.int64), Nulls(0))
    return Tuples(*(sides.get(name, none) for name in names))
