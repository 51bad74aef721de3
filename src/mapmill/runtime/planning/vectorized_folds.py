"""A vectorized reducer or combiner whose integers are folded in the shuffle's hash table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from mapmill.columns import Column, Lists, Numbers, Tuples, column
from mapmill.shuffle.aggregates import Aggregate
from mapmill.vectorize.combining import ONE, WHOLE, Combining, state_name
from mapmill.vectorize.stages import VectorizedReducer
from mapmill.vectorize.values import admitted


class FoldingReducer(VectorizedReducer, Aggregate):
    """Its values are states. The original function, when it is needed, gets values that stand in for them."""

    def __init__(self, unfolded: VectorizedReducer, combining: Combining) -> None:
        super().__init__(unfolded.original, combining.program)
        self.needs_process, self._combining = unfolded.needs_process, combining
        self.folds = tuple(fold for fold, _ in combining.fields)

    def create(self, values: Any) -> Column:
        def field(term: Any) -> Any:
            if term == ONE:
                return Numbers(np.ones(len(values), np.int64))
            if term == WHOLE:
                return values
            return (
                values.fields[term]
                if isinstance(values, Tuples)
                else column([value[term] for value in values])
            )

        fields = [field(term) for _, term in self._combining.fields]
        return Tuples(*fields) if len(fields) > 1 else fields[0]

    def plain_form(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda key, states: function(key, self._combining.stand_ins(states))

    def is_worth_a_program(self, keys: Column, values: Column) -> bool:
        return True  # A few states may stand for any number of values.

    def inputs(self, values: Any) -> dict[str, Column]:
        fields = values.items.fields if len(self.folds) > 1 else [values.items]
        return {state_name(at): admitted(Lists(values.offsets, field)) for at, field in enumerate(fields)}
