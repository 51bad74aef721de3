"""Start a reducer's work on the map side, if it only adds up, counts or picks extremes of integers.

Each such use of the values becomes a field of a state. The program is rewritten to read the
lists of states, which give the same totals however the shuffle has folded them.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any

from mapmill.columns.ops.grouping import ADD, GREATEST, LEAST
from mapmill.vectorize.program import (
    KEY,
    PAIRS,
    VALUE,
    Apply,
    Block,
    Body,
    Copy,
    Emit,
    Instruction,
    Loop,
    Program,
    walk,
)
from mapmill.vectorize.shapes import Shape

#: What is taken from each value: a field by its index, all of it, or the number 1.
Term = int | str
WHOLE, ONE = "whole", "one"
_FOLDS = {"sum": ADD, "min": LEAST, "max": GREATEST, "fold_add": ADD}
_FOLDS |= {f"fold_{name}{end}": _FOLDS[name] for name in ("min", "max") for end in ("", "_or_none")}
_IN_PYTHON: dict[int, Callable[[int, int], int]] = {ADD: operator.add, LEAST: min, GREATEST: max}


def state_name(field: int) -> str:
    return f"<state {field}>"


@dataclass(frozen=True)
class Combining:
    program: Program
    #: For each field of a state, how it is folded and what from.
    fields: list[tuple[int, Term]]
    shape: Shape

    def stand_ins(self, states: Iterable[Any]) -> Iterator[Any]:
        """Values that have these states' count, sums and extremes, for the original function."""
        totals: tuple[int, ...] = ()
        for state in states:
            parts = state if len(self.fields) > 1 else (state,)
            pairs = zip(self.fields, totals, parts)
            totals = tuple(_IN_PYTHON[fold](*both) for (fold, _), *both in pairs) if totals else parts
        known = dict(zip(self.fields, totals))
        count = known.get((ADD, ONE), 1)

        def spread(term: Term) -> Iterator[int]:
            extremes = [known[fold, term] for fold in (LEAST, GREATEST) if (fold, term) in known][:count]
            rest = count - len(extremes)
            if (ADD, term) not in known:
                return chain(extremes, repeat(extremes[0] if extremes else 0, rest))
            share, larger = divmod(known[ADD, term] - sum(extremes), rest or 1)
            return chain(extremes, repeat(share + 1, larger), repeat(share, rest - larger))

        return zip(*map(spread, range(len(self.shape)))) if isinstance(self.shape, tuple) else spread(WHOLE)

    def only_folds(self) -> bool:
        """Whether it yields its key once, with the state, and the state is a value like the mapper's."""
        terms = list(range(len(self.shape))) if isinstance(self.shape, tuple) else [WHOLE]
        forms: dict[str, Any] = {KEY: KEY} | {state_name(field): [field] for field in range(len(terms))}
        forms |= {name: "zero" for name, value in self.program.constants.items() if repr(value) == "0"}
        emitted = []
        for instruction in self.program.body:
            match instruction:
                case Copy(target, source):
                    forms[target] = forms.get(source)
                case Apply(target, _, arguments, "make_tuple"):
                    forms[target] = tuple(map(forms.get, arguments))
                case Apply(target, _, arguments, name) if name in _FOLDS:
                    *start, states = map(forms.get, arguments)
                    is_whole = isinstance(states, list) and (
                        not start or (name, *start) == ("fold_add", "zero")
                    )
                    forms[target] = states[0] if states and is_whole else None
                case Emit(channel, source):
                    emitted.append((channel, forms.get(source)))
                case _:
                    return False
        state = 0 if terms == [WHOLE] else tuple(terms)
        is_plain_tuple = terms == [WHOLE] or len(terms) > 1
        return is_plain_tuple and [t for _, t in self.fields] == terms and emitted == [(PAIRS, (KEY, state))]


class _NotFoldableError(Exception):
    pass


def combining(program: Program, shape: Shape) -> Combining | None:
    """For a reducer whose values have this shape."""
    rewriter = _Rewriter(program, shape)
    try:
        body = rewriter.rewrite(program.body, at_top=True)
    except _NotFoldableError:
        return None
    terms = [term for _, term in rewriter.fields]
    if len(set(terms)) < len(terms) or not terms:  # A sum and an extreme need a count to agree on.
        rewriter.state(ADD, ONE)
    return Combining(replace(program, body=body), rewriter.fields, shape)


class _Rewriter:
    """Follows only variables that are assigned once, or outside any branch."""

    def __init__(self, program: Program, shape: Shape) -> None:
        self._shape = shape
        self.fields: list[tuple[int, Term]] = []
        #: The variables that list a term for each value.
        self._lists: dict[str, Term] = {VALUE: WHOLE}
        self._known = dict(program.constants)
        self._assignments = Counter(
            step.target for step in walk(program.body) if isinstance(step, Apply | Copy)
        )

    def state(self, fold: int, term: Term) -> str:
        if term != ONE and (self._shape if term == WHOLE else self._shape[term]) is not int:
            raise _NotFoldableError
        if (fold, term) not in self.fields:
            self.fields.append((fold, term))
        return state_name(self.fields.index((fold, term)))

    def rewrite(self, body: Body, at_top: bool) -> list[Instruction]:
        rewritten: list[Instruction] = []
        lists = self._lists
        for instruction in body:
            match instruction:
                case Copy(target, source) | Apply(target, _, [source], "list" | "items") if source in lists:
                    if not at_top and self._assignments[target] > 1:
                        raise _NotFoldableError
                    lists[target] = lists[source]
                    self._known.pop(target, None)
                case Block(_, [Loop(_, source) as loop]) | (Loop(_, source) as loop) if source in lists:
                    self._follow(loop)
                case Emit(_, source) if source in lists:
                    raise _NotFoldableError
                case Apply() if not lists.keys().isdisjoint(instruction.arguments):
                    rewritten.append(self._fold(instruction))
                case Apply(target) | Copy(target):
                    if lists.pop(target, None) is not None and not at_top:
                        raise _NotFoldableError
                    self._known.pop(target, None)
                    if at_top and isinstance(instruction, Copy) and instruction.source in self._known:
                        self._known[target] = self._known[instruction.source]
                    rewritten.append(instruction)
                case _:
                    parts = [part for part in ("body", "otherwise") if hasattr(instruction, part)]
                    inner: Any = {part: self.rewrite(getattr(instruction, part), False) for part in parts}
                    rewritten.append(replace(instruction, **inner))
        return rewritten

    def _integer(self, name: str) -> int | None:
        return value if type(value := self._known.get(name)) is int else None

    def _fold(self, use: Apply) -> Apply:
        *start, source = use.arguments
        if use.operation == "len":
            return Apply(use.target, sum, (self.state(ADD, ONE),), "sum")
        fold, takes_start = _FOLDS.get(use.operation or ""), str(use.operation).startswith("fold")
        if fold is None or len(start) != takes_start or any(name in self._lists for name in start):
            raise _NotFoldableError
        if fold == ADD and start and self._integer(start[0]) is None:  # Adding to 0.0 rounds at each step.
            raise _NotFoldableError
        return replace(use, arguments=(*start, self.state(fold, self._lists[source])))

    def _follow(self, loop: Loop) -> None:
        """A loop may only take its items apart, and send each part to a channel of its own."""
        terms: dict[str, Term] = {name: ONE for name in self._known if self._integer(name) == 1}
        terms[loop.item] = self._lists[loop.source]
        width = len(self._shape) if isinstance(self._shape, tuple) else -1
        for instruction in walk(loop.body):
            match instruction:
                case Block():
                    pass
                case Copy(target, source) if source in terms:
                    terms[target] = terms[source]
                case Apply(target, _, [source, count, star], "unpack") if terms.get(source) == WHOLE:
                    if self._integer(count) != width or self._known[star]:
                        raise _NotFoldableError
                    terms[target] = WHOLE
                case Apply(target, _, [source, index], "getitem") if terms.get(source) == WHOLE:
                    if self._assignments[index] or self._integer(index) not in range(width):
                        raise _NotFoldableError
                    terms[target] = self._known[index]
                case Emit(channel, source) if channel in loop.channels and source in terms:
                    if channel in self._lists:
                        raise _NotFoldableError
                    self._lists[channel] = terms[source]
                case _:
                    raise _NotFoldableError
