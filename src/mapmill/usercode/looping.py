"""Tell whether a function would notice if its last argument were a stream and not a list."""

from __future__ import annotations

import ast
from collections import Counter
from typing import Any

from mapmill.usercode.source import Source, parameters_of

#: These only loop over their argument, or take its length. The first do so only if they have no other.
_OF_ONE_ITERABLE = (
    all, any, bool, Counter, dict, frozenset, iter, len, list, max, min, set, sorted, sum, tuple,
)  # fmt: skip
_OF_ANY_ITERABLE = enumerate, filter, map, zip


def only_loops_over_last(method: Any) -> bool:
    """False if its source does not show that."""
    if not (code := Source.of(method)):
        return False
    signature = code.definition.args
    if signature.vararg or signature.kwonlyargs or signature.kwarg or signature.defaults:
        return False

    def only_loops(use: ast.Name) -> bool:
        match code.parents[use]:
            case ast.For(iter=source) | ast.comprehension(iter=source) | ast.YieldFrom(source):
                return source is use
            case ast.If(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test):
                return test is use
            case ast.Compare(_, [ast.In() | ast.NotIn()], [container]):
                return container is use
            case ast.Call(ast.Attribute(ast.Constant(str()), "join")):
                return True
            case ast.Call(ast.Name(name), arguments):
                harmless = _OF_ANY_ITERABLE + _OF_ONE_ITERABLE * (len(arguments) == 1)
                return id(code.global_value(name)) in map(id, harmless)
        return False

    return all(map(only_loops, code.uses(parameters_of(code.definition)[-1])))
