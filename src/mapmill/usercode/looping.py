"""Tell whether a function would notice if its last argument were a stream and not a list."""

from __future__ import annotations

import ast
from collections import Counter
from types import FunctionType
from typing import Any

from mapmill.usercode.source import NoSourceError, definition_of, parameters_of, value_of

#: These only loop over their argument, or take its length. The first do so only if they have no other.
_OF_ONE_ITERABLE = (
    all,
    any,
    bool,
    Counter,
    dict,
    frozenset,
    iter,
    len,
    list,
    max,
    min,
    set,
    sorted,
    sum,
    tuple,
)
_OF_ANY_ITERABLE = enumerate, filter, map, zip


def only_loops_over_last(method: Any) -> bool:
    """False if its source does not show that."""
    function = getattr(method, "__func__", method)
    try:
        definition = definition_of(function) if type(function) is FunctionType else None
    except NoSourceError:
        return False
    if not definition or definition.args.vararg or definition.args.kwonlyargs or definition.args.defaults:
        return False
    nodes, last = list(ast.walk(definition)), parameters_of(definition)[-1]
    bound = {node.id for node in nodes if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)}
    bound |= {getattr(node, field, "") for node in nodes for field in ("arg", "name", "asname")}

    def is_among(name: str, functions: tuple[Any, ...]) -> bool:
        try:
            return name not in bound and any(value_of(function, name) is each for each in functions)
        except KeyError:
            return False

    def only_loops(parent: ast.AST, use: ast.Name) -> bool:
        match parent:
            case ast.For(iter=source) | ast.comprehension(iter=source) | ast.YieldFrom(source):
                return source is use
            case ast.If(test) | ast.IfExp(test) | ast.UnaryOp(ast.Not(), test):
                return test is use
            case ast.Compare(_, [ast.In() | ast.NotIn()], [container]):
                return container is use
            case ast.Call(ast.Attribute(ast.Constant(str()), "join")):
                return True
            case ast.Call(ast.Name(name), arguments):
                return is_among(name, _OF_ANY_ITERABLE + _OF_ONE_ITERABLE * (len(arguments) == 1))
        return False

    return not definition.args.kwarg and all(
        only_loops(parent, child)
        for parent in nodes
        for child in ast.iter_child_nodes(parent)
        if isinstance(child, ast.Name) and child.id == last
    )
