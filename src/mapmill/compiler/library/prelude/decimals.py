"""Exact arithmetic on decimals. `library/decimals.py` has the type, and says which contexts are compiled."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from mapmill.compiler.library.prelude.primitives import (
    as_int,
    context_rounding,
    decimal_from_parts,
    decimal_parts,
    fixed_point_text,
    parse_decimal,
    unsure,
)


def Decimal_(value: Any = 0, /) -> Any:
    if isinstance(value, str):
        return parse_decimal(value)
    return decimal_from_parts(*_parts(value))


def _parts(number: Any) -> Any:
    if isinstance(number, Decimal):
        return decimal_parts(number)
    return as_int(as_int(number) < 0), abs(as_int(number)), 0


def _times_ten_to(number: Any, power: Any) -> Any:
    for _ in range(power):
        number *= 10
    return number


def _aligned(first: Any, second: Any) -> Any:
    """Both as signed integers, and the exponent that they share."""
    (sign, x, exponent), (other_sign, y, other_exponent) = _parts(first), _parts(second)
    x, y = _times_ten_to(x, exponent - other_exponent), _times_ten_to(y, other_exponent - exponent)
    return -x if sign else x, -y if other_sign else y, min(exponent, other_exponent)


def add_decimals(first: Any, second: Any) -> Any:
    x, y, exponent = _aligned(first, second)
    return decimal_from_parts(as_int(x + y < 0) | _parts(first)[0] & _parts(second)[0], abs(x + y), exponent)


def subtract_decimals(first: Any, second: Any) -> Any:
    sign, coefficient, exponent = _parts(second)
    return add_decimals(first, decimal_from_parts(1 - sign, coefficient, exponent))


def multiply_decimals(first: Any, second: Any) -> Any:
    (sign, x, exponent), (other_sign, y, other_exponent) = _parts(first), _parts(second)
    return decimal_from_parts(sign ^ other_sign, x * y, exponent + other_exponent)


def divide_decimals(first: Any, second: Any) -> Any:
    (sign, x, exponent), (other_sign, y, other_exponent) = _parts(first), _parts(second)
    if not y:
        unsure("it divides a Decimal by zero")
    while x % y:
        if x > 10**17:
            unsure("a quotient of Decimals has more than 18 digits")
        x, exponent = x * 10, exponent - 1
    return decimal_from_parts(sign ^ other_sign, x // y, exponent - other_exponent)


def compare_decimals(first: Any, second: Any) -> Any:
    x, y, _ = _aligned(first, second)
    return (x > y) - (x < y)


def signed_decimal(number: Any, flips_sign: Any) -> Any:
    sign, coefficient, exponent = _parts(number)
    return decimal_from_parts(sign ^ flips_sign if coefficient else 0, coefficient, exponent)


def absolute_decimal(number: Any) -> Any:
    return decimal_from_parts(0, *_parts(number)[1:])


def _rounded(number: Any, wanted_exponent: Any, rounding: Any) -> Any:
    sign, coefficient, exponent = decimal_parts(number)
    unit = _times_ten_to(1, wanted_exponent - exponent)
    kept, rest = divmod(_times_ten_to(coefficient, exponent - wanted_exponent), unit)
    if rounding == "ROUND_HALF_EVEN":
        kept += 2 * rest + kept % 2 > unit
    elif rounding in ("ROUND_HALF_UP", "ROUND_HALF_DOWN"):
        kept += 2 * rest + (rounding == "ROUND_HALF_UP") > unit
    elif rounding == "ROUND_UP" or rounding == ("ROUND_FLOOR" if sign else "ROUND_CEILING"):
        kept += rest > 0
    elif rounding not in ("ROUND_DOWN", "ROUND_FLOOR", "ROUND_CEILING"):
        unsure("this way of rounding is not compiled")
    return decimal_from_parts(sign, kept, wanted_exponent)


def decimal_quantize(number: Any, exp: Any, rounding: Any = None) -> Any:
    return _rounded(number, _parts(exp)[2], context_rounding() if rounding is None else rounding)


def round_decimal(number: Any, decimals: Any) -> Any:
    if not -20 < decimals < 20:
        unsure("so many decimals are not compiled")
    return _rounded(number, -decimals, context_rounding())


def decimal_as_int(number: Any, rounding: Any) -> Any:
    sign, coefficient, _ = decimal_parts(_rounded(number, 0, rounding))
    return -coefficient if sign else coefficient


def decimal_is_finite(number: Any) -> Any:
    return True


def decimal_is_nan(number: Any) -> Any:
    return False


def text_of_decimal(number: Any) -> Any:
    sign, coefficient, exponent = decimal_parts(number)
    if exponent < -6 and coefficient < _times_ten_to(1, -6 - exponent):
        unsure("a Decimal is written with an exponent")
    return fixed_point_text(sign, coefficient, -exponent, False)


def format_decimal(number: Any, decimals: Any, has_commas: Any) -> Any:
    sign, coefficient, _ = decimal_parts(round_decimal(number, decimals))
    return fixed_point_text(sign, coefficient, decimals, has_commas)
