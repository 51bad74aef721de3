"""Sums, powers and the simpler parts of `math` and `statistics`."""

from __future__ import annotations

import math
import sys
from datetime import timedelta
from typing import Any

from mapmill.compiler.library.prelude.primitives import as_float, as_int, hypotenuse, unsure

_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)
_INTEGERS_ARE_COMPENSATED = sys.version_info >= (3, 14)
_RADIANS_PER_DEGREE, _DEGREES_PER_RADIAN = math.pi / 180.0, 180.0 / math.pi


def sum_(items: Any, /, start: Any = 0) -> Any:
    if isinstance(start, (str, bool)):  # CPython refuses text, and adds more roughly after a bool.
        unsure("a sum that starts with text or a bool is not compiled")
    total, lost, has_left_floats = start, 0.0, False
    for item in items:
        if _SUM_IS_COMPENSATED and isinstance(total, float):
            if isinstance(item, float) or (_INTEGERS_ARE_COMPENSATED and isinstance(item, int)):
                added = total + item
                lost += (
                    (total - added) + item if abs(total) >= abs(as_float(item)) else (item - added) + total
                )
                total = added
                continue
            has_left_floats = not isinstance(item, int)
        if has_left_floats:
            unsure("it adds floats and other things")
        total = total + item
    return total + lost if isinstance(total, float) and lost and math.isfinite(lost) else total


def prod_(items: Any, /) -> Any:
    product = 1
    for item in items:
        product = product * item
    return product


def float_divmod(x: Any, y: Any) -> Any:
    rest = math.fmod(x, y)
    quotient = (x - rest) / y
    if not rest:
        rest = math.copysign(0.0, y)
    elif (y < 0) != (rest < 0):
        rest, quotient = rest + y, quotient - 1.0
    whole = float(math.floor(quotient))
    return (whole + 1.0 if quotient - whole > 0.5 else whole) if quotient else math.copysign(0.0, x / y), rest


def divmod_(x: Any, y: Any, /) -> Any:
    if not isinstance(x, (int, float, timedelta)):
        raise TypeError
    return x // y, x % y


def integer_power(base: Any, exponent: Any) -> Any:
    if exponent > 64:
        unsure("an integer does not fit 64 bits")
    power = 1
    for _ in range(exponent):
        power *= base
    return power


def absolute(span: Any) -> Any:
    return -span if span.days < 0 else span


def gcd_(a: Any, b: Any, /) -> Any:
    a, b = abs(a >> 0), abs(b >> 0)
    while b:
        a, b = b, a % b
    return a


def fabs_(x: Any, /) -> Any:
    return abs(as_float(x))


def isnan_(x: Any, /) -> Any:
    return as_float(x) != as_float(x)


def isinf_(x: Any, /) -> Any:
    return abs(as_float(x)) == math.inf


def radians_(x: Any, /) -> Any:
    return as_float(x) * _RADIANS_PER_DEGREE


def degrees_(x: Any, /) -> Any:
    return as_float(x) * _DEGREES_PER_RADIAN


def hypot_(*sides: Any) -> Any:
    return hypotenuse([as_float(side) for side in sides])


def dist_(p: Any, q: Any, /) -> Any:
    if len(p) != len(q):
        raise ValueError
    return hypotenuse([as_float(a) - as_float(b) for a, b in zip(p, q)])


def mean_(data: Any) -> Any:
    total = count = 0
    for item in data:
        if not isinstance(item, int):
            unsure("statistics.mean is compiled only for integers")
        total, count = total + as_int(item), count + 1
    if not count:
        unsure("it raises StatisticsError")
    return total / count if total % count else total // count


def is_in_range(number: Any, start: Any, stop: Any, step: Any) -> Any:
    return (start <= number < stop if step > 0 else stop < number <= start) and not (number - start) % step


def median_(data: Any) -> Any:
    data = sorted(data)
    if not data:
        unsure("it raises StatisticsError")
    middle = len(data) // 2
    return data[middle] if len(data) % 2 else (data[middle - 1] + data[middle]) / 2
