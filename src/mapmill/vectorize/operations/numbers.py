"""Arithmetic and comparisons, where 64 bits give what Python's numbers give."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from mapmill.columns import Column, Numbers, Text
from mapmill.vectorize.operations.table import Partly, Result, operation

#: Up to here every integer is a float too, and up to there the sum of two cannot overflow.
EXACT_AS_FLOAT, SAFE_TO_ADD = 2**53, 2**62
# fmt: off
COMPARISONS = {
    "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal, "gt": np.greater,
    "ge": np.greater_equal,
}
_ARITHMETIC = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.true_divide,
    "floordiv": np.floor_divide, "mod": np.remainder,
}
# fmt: on


def _widened(numbers: Numbers) -> Any:
    return numbers.array.astype(np.int64) if numbers.kind is bool else numbers.array


def _largest_integer(*sides: Numbers) -> int:
    return max((side.magnitude() for side in sides if side.kind is not float), default=0)


def _arithmetic(name: str, left: Numbers, right: Numbers) -> Result:
    first, second = _widened(left), _widened(right)
    if name == "truediv" or float in (left.kind, right.kind):
        if name in ("floordiv", "mod") or _largest_integer(left, right) > EXACT_AS_FLOAT:
            return None
        with np.errstate(all="ignore"):
            result = _ARITHMETIC[name](first, second)
        return Partly(Numbers(result), ~np.isfinite(result))
    largest = left.magnitude() * right.magnitude() if name == "mul" else _largest_integer(left, right)
    if largest >= SAFE_TO_ADD:
        return None
    with np.errstate(all="ignore"):
        result = Numbers(_ARITHMETIC[name](first, second))
    return Partly(result, second == 0) if name in ("floordiv", "mod") else result


def _comparison(name: str, left: Numbers, right: Numbers) -> Result:
    if left.kind is not right.kind and _largest_integer(left, right) > EXACT_AS_FLOAT:
        return None
    return Numbers(COMPARISONS[name](left.array, right.array))


def _comparison_with(name: str, left: Numbers, right: int) -> Result:
    return (
        Numbers(COMPARISONS[name](left.array, right))
        if left.kind is int and abs(right) < SAFE_TO_ADD
        else None
    )


for _name in _ARITHMETIC:
    operation(_name, Numbers, Numbers)(functools.partial(_arithmetic, _name))
for _name in COMPARISONS:
    operation(_name, Numbers, (int,))(functools.partial(_comparison_with, _name))
    operation(_name, Numbers, Numbers)(functools.partial(_comparison, _name))


@operation("min", Numbers, Numbers)
def _lesser(left: Numbers, right: Numbers) -> Result:
    return Numbers(np.where(right.array < left.array, right, left)) if left.kind is right.kind else None


@operation("max", Numbers, Numbers)
def _greater(left: Numbers, right: Numbers) -> Result:
    return Numbers(np.where(right.array > left.array, right, left)) if left.kind is right.kind else None


@operation("neg", Numbers)
def _negated(numbers: Numbers) -> Result:
    return Numbers(-_widened(numbers)) if _largest_integer(numbers) < SAFE_TO_ADD else None


@operation("abs", Numbers)
def _absolute(numbers: Numbers) -> Result:
    return Numbers(np.abs(_widened(numbers))) if _largest_integer(numbers) < SAFE_TO_ADD else None


@operation("bool", Numbers)
def _truth(numbers: Numbers) -> Result:
    return numbers if numbers.kind is bool else Numbers(numbers.array != 0)


@operation("not_", Numbers)
def _untruth(numbers: Numbers) -> Result:
    return Numbers(np.logical_not(numbers.array))


@operation("int", Numbers)
def _truncated(numbers: Numbers) -> Result:
    if numbers.kind is not float:
        return Numbers(_widened(numbers))
    fits = np.abs(numbers.array) < SAFE_TO_ADD
    return Partly(Numbers(np.where(fits, numbers.array, 0).astype(np.int64)), ~fits)


@operation("float", Numbers)
def _as_float(numbers: Numbers) -> Result:
    return Numbers(numbers.array.astype(np.float64))


@operation("str format", Numbers)
def _as_text(numbers: Numbers) -> Result:
    return Text.from_integers(numbers.array) if numbers.kind is int else None


@operation("is_", Numbers, (type(None),))
@operation("is_", Text, (type(None),))
def _is_none(values: Column, _: None) -> Result:
    return Numbers(np.zeros(len(values), np.bool_))
