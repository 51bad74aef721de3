"""NumPy's functions and its arrays' methods, which add in the order that NumPy does.

`np.sum` is `numpy_sum`, and so on. `ARRAY_METHODS` names those that are an array's methods too.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from mapmill.compiler.library.prelude.lists import slice_bound
from mapmill.compiler.library.prelude.primitives import (
    as_array,
    as_int,
    by_element,
    dimensions,
    each_type,
    elements,
    holds_sequences,
    is_list,
    is_tuple,
    may_hold,
    nearest_whole,
    numpy_number,
    plain,
    sum_in_lanes,
    unsure,
    zero_of,
)

#: Older versions add a longer array piece by piece.
_LONGEST_SUM = 2**62 if tuple(map(int, np.__version__.split(".")[:2])) >= (2, 4) else 8192


def _converted(item: Any, zero: Any) -> Any:
    return float(item) if isinstance(zero, float) else int(item)


def _number(item: Any) -> Any:
    if type(item := plain(item)) is not float and type(item) is not int:
        unsure("an array of these values is not compiled")
    return item


def _vector(items: Any, dtype: Any) -> Any:
    if not (is_list(items) or is_tuple(items) or dimensions(items) == 1):
        unsure("an array of these values is not compiled")
    if dtype is not None:
        return as_array([_converted(item, zero_of(dtype)) for item in items], zero_of(dtype))
    items = list(items) if is_tuple(items) else items
    if not may_hold(items, 0.0):
        if not (len(items) or dimensions(items)):
            unsure("an empty list makes an array of another type")
        return as_array([as_int(_number(item)) for item in items], 0)
    if may_hold(items, 0) and len(items) and not any(isinstance(item, float) for item in items):
        unsure("one list makes arrays of floats at some times and of integers at others")
    return as_array([float(_number(item)) for item in items], 0.0)


def _array(items: Any, dtype: Any) -> Any:
    if dimensions(items) == 2 or (is_list(items) and holds_sequences(items)):
        rows = [each_type(row, lambda one: _vector(one, dtype)) for row in items]
        if not rows or any(len(row) != len(rows[0]) for row in rows):
            unsure("a matrix has no rows, or rows of different lengths")
        return as_array(rows, rows[0])
    return _vector(items, dtype)


def numpy_array(items: Any, /, dtype: Any = None) -> Any:
    return each_type(items, lambda one: _array(one, dtype))


def _as_array(items: Any, dtype: Any) -> Any:
    is_ready = dimensions(items) and (dtype is None or may_hold(items, zero_of(dtype)))
    return items if is_ready else _array(items, dtype)


def numpy_asarray(a: Any, dtype: Any = None) -> Any:
    return each_type(a, lambda one: _as_array(one, dtype))


def _operand(x: Any) -> Any:
    return each_type(x, lambda one: _array(one, None) if is_list(one) or is_tuple(one) else one)


def numpy_full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    [length] = shape if is_tuple(shape) and len(shape) == 1 else [shape]
    if type(length) is not int or length < 0:
        unsure("only a vector is compiled here, and its length must be an int")
    item = _number(fill_value)
    if dtype is not None and isinstance(item, float) and not isinstance(zero_of(dtype), float):
        unsure("an array of these values is not compiled")
    item = item if dtype is None else _converted(item, zero_of(dtype))
    return as_array([item for _ in range(length)], item)


def numpy_zeros(shape: Any, dtype: Any = None) -> Any:
    return numpy_full(shape, 0, "float64" if dtype is None else dtype)


def numpy_ones(shape: Any, dtype: Any = None) -> Any:
    return numpy_full(shape, 1, "float64" if dtype is None else dtype)


def numpy_zeros_like(a: Any) -> Any:
    return by_element(lambda x: 0.0 if isinstance(x, float) else 0, numpy_asarray(a))


def numpy_float64(x: Any, /) -> Any:
    return numpy_number(float(_number(x)))


def numpy_int64(x: Any, /) -> Any:
    return numpy_number(int(_number(x)))


def numpy_sqrt(x: Any, /) -> Any:
    return by_element(lambda y: math.sqrt(y), _operand(x))


def numpy_absolute(x: Any, /) -> Any:
    return by_element(lambda y: abs(y), _operand(x))


def numpy_square(x: Any, /) -> Any:
    return by_element(lambda y: y * y, _operand(x))


def numpy_add(first: Any, second: Any, /) -> Any:
    return by_element(lambda x, y: x + y, _operand(first), _operand(second))


def numpy_subtract(first: Any, second: Any, /) -> Any:
    return by_element(lambda x, y: x - y, _operand(first), _operand(second))


def numpy_multiply(first: Any, second: Any, /) -> Any:
    return by_element(lambda x, y: x * y, _operand(first), _operand(second))


def negated_numpy(x: Any) -> Any:
    return by_element(lambda y: -y, x)


def _rounded(x: Any, decimals: Any) -> Any:
    if not 0 <= decimals <= 15:
        unsure("so many decimals are not compiled")
    return nearest_whole(x * 10**decimals) / 10**decimals if isinstance(x, float) else x


def numpy_round(a: Any, decimals: Any = 0) -> Any:
    if dimensions(a) and may_hold(a, 0):
        unsure("some versions of NumPy copy rounded integers, and some do not")
    return by_element(lambda x: _rounded(x, as_int(decimals)), _operand(a))


def _beats(x: Any, y: Any, is_greatest: Any) -> Any:
    if x != x or y != y or (not x and not y and math.copysign(1.0, x) != math.copysign(1.0, y)):
        unsure("NumPy compares a NaN, or zeros of both signs")
    return x > y if is_greatest else x < y


def _extreme_of_two(x: Any, y: Any, is_greatest: Any) -> Any:
    if isinstance(x, float) or isinstance(y, float):
        x, y = float(x), float(y)
    return x if _beats(x, y, is_greatest) else y


def numpy_maximum(first: Any, second: Any, /) -> Any:
    return by_element(lambda x, y: _extreme_of_two(x, y, True), _operand(first), _operand(second))


def numpy_minimum(first: Any, second: Any, /) -> Any:
    return by_element(lambda x, y: _extreme_of_two(x, y, False), _operand(first), _operand(second))


def _along(a: Any, axis: Any, of_vector: Any) -> Any:
    """A reduction of a vector, or of each row or column of a matrix."""
    if dimensions(a) == 1:
        if axis is not None and (type(axis) is not int or not -1 <= axis <= 0):
            unsure("a vector has no such axis")
        return numpy_number(of_vector(a, False))
    if type(axis) is not int or not 0 <= axis <= 1 or not len(a[0]):
        unsure("a matrix is compiled only along axis 0 or 1")
    if axis:
        found = [of_vector(row, False) for row in a]
    else:
        columns = (_vector([row[place] for row in a], None) for place in range(len(a[0])))
        found = [of_vector(column, len(a[0]) > 1) for column in columns]
    return as_array(found, found[0])


def _reduced(a: Any, axis: Any, of_vector: Any) -> Any:
    return each_type(a, lambda one: _along(_as_array(one, None), axis, of_vector))


def _pairwise_sum(a: Any) -> Any:
    if len(a) <= 128:
        return sum_in_lanes(a, 0, len(a))
    pending, sums = [(0, len(a))], [0.0]
    while pending:
        start, count = pending.pop()
        if not count:  # Both halves are done.
            sums.append(sums.pop() + sums.pop())
        elif count <= 128:
            sums.append(sum_in_lanes(a, start, count))
        else:
            half = count // 16 * 8
            pending.extend([(0, 0), (start + half, count - half), (start, half)])
    return sums[1]


def _finite(x: Any) -> Any:
    if not math.isfinite(x):
        unsure("a number is not finite")
    return x


def _total(a: Any, is_column: Any) -> Any:
    """NumPy adds a matrix's rows one after another, so a column is not added in pairs."""
    if not may_hold(a, 0.0):
        return sum(elements(a))
    if not is_column:
        if len(a) > _LONGEST_SUM:
            unsure("an array is too long for this version of NumPy to add in one piece")
        return _finite(0.0 + _pairwise_sum(a))
    total = 0.0
    for x in elements(a):
        total += x
    return _finite(total)


def _average(a: Any, is_column: Any) -> Any:
    if not len(a):
        unsure("an array is empty")
    if may_hold(a, 0) and sum(abs(n) for n in elements(a)) > 1 << 53:  # Below that, any order is exact.
        unsure("an integer is too large to be an exact float")
    return _total(a, is_column) / len(a)


def _spread(a: Any, is_column: Any, ddof: Any) -> Any:
    if not 0 <= as_int(ddof) < len(a):
        unsure("an array is too short for its variance")
    return _total((a - _average(a, is_column)) ** 2, is_column) / (len(a) - ddof)


def _place_of_extreme(a: Any, is_greatest: Any) -> Any:
    numbers, best = elements(a), 0
    if not numbers:
        unsure("an array is empty")
    for place, x in enumerate(numbers):
        if _beats(x, numbers[best], is_greatest):
            best = place
    return best


def _middle(a: Any) -> Any:
    if not len(a):
        unsure("an array is empty")
    ordered = sorted(elements(a))
    return _average(_vector(ordered[(len(a) - 1) // 2 : len(a) // 2 + 1], None), False)


def numpy_sum(a: Any, axis: Any = None) -> Any:
    return _reduced(a, axis, _total)


def numpy_mean(a: Any, axis: Any = None) -> Any:
    return _reduced(a, axis, _average)


def numpy_median(a: Any, axis: Any = None) -> Any:
    return _reduced(a, axis, lambda vector, _: _middle(vector))


def numpy_var(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    return _reduced(a, axis, lambda vector, is_column: _spread(vector, is_column, ddof))


def numpy_std(a: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    return numpy_sqrt(numpy_var(a, axis, ddof=ddof))


def numpy_argmax(a: Any, axis: Any = None) -> Any:
    return _reduced(a, axis, lambda vector, _: _place_of_extreme(vector, True))


def numpy_argmin(a: Any, axis: Any = None) -> Any:
    return _reduced(a, axis, lambda vector, _: _place_of_extreme(vector, False))


def numpy_max(a: Any, axis: Any = None) -> Any:
    return _reduced(a, axis, lambda vector, _: elements(vector)[_place_of_extreme(vector, True)])


def numpy_min(a: Any, axis: Any = None) -> Any:
    return _reduced(a, axis, lambda vector, _: elements(vector)[_place_of_extreme(vector, False)])


def numpy_norm(x: Any, *, axis: Any = None) -> Any:
    if axis is None:
        unsure("without an axis, norm() is left to a library that rounds differently on each processor")
    return numpy_sqrt(numpy_sum(numpy_asarray(x, "float64") ** 2, axis))


def numpy_copy(a: Any) -> Any:
    return _array(a, None)


def numpy_astype(a: Any, dtype: Any, /) -> Any:
    return _array(a, "float64" if dtype is None else dtype)


def numpy_tolist(a: Any) -> Any:
    return [list(elements(row)) for row in a] if dimensions(a) == 2 else list(elements(a))


def set_element(a: Any, index: Any, value: Any) -> None:
    if dimensions(a) != 1 or (may_hold(a, 0) and not isinstance(_number(value), int)):
        unsure("setting this element of an array is not compiled")
    elements(a)[index] = as_int(_number(value)) if may_hold(a, 0) else float(_number(value))


def view_bounds(length: Any, start: Any, stop: Any) -> Any:
    first = slice_bound(start, 0, length, 0)
    return first, max(slice_bound(stop, length, length, 0) - first, 0)
