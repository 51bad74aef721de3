"""Run a function compiled and interpreted, and check that each record gives the same either way."""

import copy
import itertools
import os

import numpy as np

from mapmill.columns import column
from mapmill.compiler.function import FAULT, CompiledFunction
from mapmill.compiler.program import PAIRS
from mapmill.model.context import Context
from mapmill.model.counters import Counters

#: Multiplies the number of random cases. MAPMILL_DEPTH=50 digs deep, and MAPMILL_FIRST_SEED elsewhere.
DEPTH, FIRST_SEED = float(os.environ.get("MAPMILL_DEPTH", 1)), int(os.environ.get("MAPMILL_FIRST_SEED", 0))
_stages = itertools.count()


def seeds(count):
    return range(FIRST_SEED, FIRST_SEED + int(count * DEPTH))


@np.printoptions(floatmode="unique", threshold=1 << 30)
def compare(function, values, role="mapper", context=None, most_bytes=1 << 22):
    """For each record, why it fell back, or None. `context` is the one that the function counts in."""
    context, keys = context or Context(), list(range(len(values)))
    compiled = CompiledFunction(function, f"test {next(_stages)}", role, False, most_bytes)
    reasons, pairs, counted, given = [None] * len(values), [], Counters(), column(values)
    for outcome in compiled.run(column(keys), given):
        for record, number in zip(outcome.left, outcome.reason_numbers):
            reasons[record] = outcome.reasons[number]
        for channel, rows in outcome.rows.items():
            for row in rows:
                pairs.append(repr(row)) if channel == PAIRS else counted.add(*channel.names, *row)
        assert (np.diff(outcome.left) > 0).all()
    assert not context.counters
    for reason in filter(None, reasons):
        assert not reason.problem.startswith(FAULT), reason.problem
    found = iter(pairs)
    for key, value, reason in zip(keys, given.to_list(), reasons):
        if reason is None:
            shown = copy.deepcopy(value)
            expected = [
                repr(tuple(pair)) for pair in function(key, value if role == "mapper" else iter(value)) or ()
            ]
            assert list(itertools.islice(found, len(expected))) == expected, f"for {shown!r}"
    assert next(found, None) is None
    assert counted == context.counters
    return reasons
