"""`math.fsum` and the functions of `statistics`, which round only once, at the end.

An exact number is held as a list of floats that do not overlap, smallest first, whose sum it is. This is the
"expansion" of Shewchuk's Adaptive Precision Floating-Point Arithmetic (1997).
"""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

from mapmill.compiler.library.prelude.primitives import as_float, as_int, shorten, unsure


def _add(parts: Any, x: Any) -> None:
    kept = 0
    for place in range(len(parts)):
        total = x + (y := parts[place])
        lost = y - (total - x) if abs(x) >= abs(y) else x - (total - y)
        if lost:
            parts[kept], kept = lost, kept + 1
        x = total
    shorten(parts, kept)
    if x:
        parts.append(x)


def _halves(x: Any) -> Any:
    """Two floats of 26 bits each, so that their products are exact."""
    high = x * 134217729.0 - (x * 134217729.0 - x)
    return high, x - high


def _product(x: Any, y: Any) -> Any:
    """The rounded product, and what the rounding lost."""
    (a, b), (c, d) = _halves(x), _halves(y)
    return x * y, a * c - x * y + a * d + b * c + b * d


def _add_product(parts: Any, x: Any, y: Any) -> None:
    for piece in _product(x, y):
        _add(parts, piece)


def _nearest(parts: Any) -> Any:
    total, lost, place = 0.0, 0.0, len(parts)
    while place and not lost:
        place -= 1
        total, lost = total + parts[place], parts[place] - ((total + parts[place]) - total)
    # What looked like a tie is none, if the smaller parts lean the same way.
    leans_on = place and (lost < 0) == (parts[place - 1] < 0)
    return total + 2 * lost if leans_on and (total + 2 * lost) - total == 2 * lost else total


def _moderate(item: Any) -> Any:
    """A number as a float, if neither its square nor what that loses can leave the range of floats."""
    x = as_float(item)
    if (x and not 1e-40 < abs(x) < 1e40) or x != item:
        unsure("a number is too large or too small to be added exactly")
    return x


def _corrected(estimate: Any, error: Any) -> Any:
    """The sum, where `error` is known only to about 15 digits."""
    if estimate + error * (1 - 1e-12) != estimate + error * (1 + 1e-12):
        unsure("a number is hard to round")
    return estimate + error


def _quotient(parts: Any, divisor: Any) -> Any:
    estimate, rest = _nearest(parts) / divisor, list(parts)
    _add_product(rest, -estimate, divisor)
    error = _nearest(rest) / divisor
    _add_product(rest, -error, divisor)
    return _corrected(estimate, error) if rest else estimate + error


def fsum_(items: Any, /) -> Any:
    parts = [0.0]
    for item in items:
        _add(parts, _moderate(item))
    return _nearest(parts)


def _at_least(least: Any, data: Any) -> Any:
    items = list(data)
    if not least <= len(items) < 1 << 26:
        unsure("it raises StatisticsError")
    return items


def fmean_(data: Any) -> Any:
    return fsum_(items := _at_least(1, data)) / len(items)


def mean_(data: Any) -> Any:
    items = _at_least(1, data)
    if all(isinstance(item, int) for item in items):
        total = sum(as_int(item) for item in items)
        return total / len(items) if total % len(items) else total // len(items)
    parts = [0.0]
    for item in items:
        _add(parts, _moderate(item))
    return _quotient(parts, float(len(items)))


def _scatter(items: Any) -> Any:
    """n times the sum of the squares, less the square of the sum."""
    total, squares, scatter = [0.0], [0.0], [0.0]
    for item in items:
        _add(total, x := _moderate(item))
        _add_product(squares, x, x)
    for part in squares:
        _add_product(scatter, part, float(len(items)))
    for part in total:
        for other in total:
            _add_product(scatter, -part, other)
    return scatter


def _variance(data: Any, lost_degrees: Any) -> Any:
    items = _at_least(1 + lost_degrees, data)
    scatter, divisor = _scatter(items), len(items) * (len(items) - lost_degrees)
    if all(isinstance(item, int) for item in items):
        whole = sum(int(part) for part in scatter)
        return whole / divisor if whole % divisor else whole // divisor
    return _quotient(scatter, float(divisor))


def _deviation(data: Any, lost_degrees: Any) -> Any:
    items = _at_least(1 + lost_degrees, data)
    scatter, divisor = _scatter(items), float(len(items) * (len(items) - lost_degrees))
    estimate = math.sqrt(_nearest(scatter) / divisor)
    for piece in _product(estimate, estimate):
        _add_product(scatter, -piece, divisor)
    return _corrected(estimate, _nearest(scatter) / (2 * estimate * divisor)) if estimate else 0.0


def variance_(data: Any) -> Any:
    return _variance(data, 1)


def pvariance_(data: Any) -> Any:
    return _variance(data, 0)


def stdev_(data: Any) -> Any:
    return _deviation(data, 1)


def pstdev_(data: Any) -> Any:
    return _deviation(data, 0)


def median_(data: Any) -> Any:
    data = _at_least(1, sorted(data))
    middle = len(data) // 2
    return data[middle] if len(data) % 2 else (data[middle - 1] + data[middle]) / 2


def mode_(data: Any) -> Any:
    return Counter(_at_least(1, data)).most_common(1)[0][0]


def median_low_(data: Any) -> Any:
    data = _at_least(1, sorted(data))
    return data[(len(data) - 1) // 2]


def median_high_(data: Any) -> Any:
    data = _at_least(1, sorted(data))
    return data[len(data) // 2]


def quantiles_(data: Any, *, n: Any = 4, method: Any = "exclusive") -> Any:
    if as_int(n) < 2 or method not in ("exclusive", "inclusive"):
        unsure("these options of quantiles are not compiled")
    ordered, cuts = _at_least(2, sorted(data)), []
    for i in range(1, n):
        if method == "inclusive":
            place, share = divmod(i * (len(ordered) - 1), n)
        else:
            place = min(max(i * (len(ordered) + 1) // n, 1), len(ordered) - 1) - 1
            share = i * (len(ordered) + 1) - (place + 1) * n
        cuts.append((ordered[place] * (n - share) + ordered[place + 1] * share) / n)
    return cuts
