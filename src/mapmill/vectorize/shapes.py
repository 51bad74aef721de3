"""Prove, without running it, which of the values that a mapper yields are always integers.

A sum may be regrouped only then: one float among a key's values would make the order show.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from mapmill.vectorize.program import (
    PAIRS,
    Apply,
    Attempt,
    Block,
    Body,
    Branch,
    Copy,
    Emit,
    Exit,
    Loop,
    Program,
    targets,
)

#: int, a tuple of shapes, or None for anything.
Shape = Any
#: The shape of each variable, or None where no row can be.
Shapes = dict[str, Shape] | None
_KEEP_INTEGERS = {"add", "sub", "mul", "floordiv", "mod", "neg", "abs", "min", "max"}


def value_shape(program: Program) -> Shape:
    constants = {name: _shape_of(value) for name, value in program.constants.items()}
    sent: dict[str, list[Any]] = {}
    _follow(program.body, constants, sent)
    pair = common_shape(sent.get(PAIRS, [None]))
    return pair[1] if isinstance(pair, tuple) and len(pair) == 2 else None


def common_shape(shapes: Iterable[Shape]) -> Shape:
    return functools.reduce(_common, shapes)


def _shape_of(value: Any) -> Shape:
    return int if type(value) is int else None


def _common(first: Shape, second: Shape) -> Shape:
    if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
        return tuple(map(_common, first, second))
    return first if first == second else None


def _either(first: Shapes, second: Shapes) -> Shapes:
    if first is None or second is None:
        return second if first is None else first
    return {name: _common(shape, second.get(name)) for name, shape in first.items()}


def _follow(body: Body, start: dict[str, Shape], sent: dict[str, list[Any]]) -> Shapes:
    """`sent` gathers the shapes that reach each channel, and the variables that reach each label."""
    shapes: Shapes = dict(start)
    for instruction in body:
        if shapes is None:
            break
        match instruction:
            case Apply(target, _, arguments, name):
                given = tuple(map(shapes.get, arguments))
                is_integer = name in ("int", "len") or (name in _KEEP_INTEGERS and set(given) == {int})
                shapes[target] = int if is_integer else given if name == "make_tuple" else None
            case Copy(target, source):
                shapes[target] = shapes.get(source)
            case Emit(channel, source):
                sent.setdefault(channel, []).append(shapes.get(source))
            case Exit(label):
                sent.setdefault(label, []).append(shapes)
                shapes = None
            case Block(label, inner):
                shapes = functools.reduce(_either, [_follow(inner, shapes, sent), *sent.pop(label, ())])
            case Branch(_, first, second):
                shapes = _either(_follow(first, shapes, sent), _follow(second, shapes, sent))
            case Attempt(inner, handlers):
                interrupted = shapes | dict.fromkeys(targets(inner))
                shapes = _either(_follow(inner, shapes, sent), _follow(handlers, interrupted, sent))
            case Loop(_, _, inner):
                shapes |= dict.fromkeys(targets(inner))
                _follow(inner, shapes, sent)
    return shapes
