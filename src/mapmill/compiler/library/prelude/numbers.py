"""Sums, powers, other bases and the simpler parts of `math`."""

from __future__ import annotations

import math
import sys
from datetime import timedelta
from typing import Any

from mapmill.compiler.library.prelude.primitives import as_float, as_int, as_text, hypotenuse, plain, unsure

_SUM_IS_COMPENSATED = sys.version_info >= (3, 12)
_INTEGERS_ARE_COMPENSATED = sys.version_info >= (3, 14)
_RADIANS_PER_DEGREE, _DEGREES_PER_RADIAN = math.pi / 180.0, 180.0 / math.pi


def sum_(items: Any, /, start: Any = 0) -> Any:
    if isinstance(start, (str, bool)):  # CPython refuses text, and adds more roughly after a bool.
        unsure("a sum that starts with text or a bool is not compiled")
    total, lost, has_left_floats = start, 0.0, False
    for item in items:
        if _SUM_IS_COMPENSATED and type(total) is float:
            if type(item) is float or (_INTEGERS_ARE_COMPENSATED and isinstance(item, int)):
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


def round_integer(number: Any, decimals: Any) -> Any:
    if decimals >= 0:
        return number
    unit = integer_power(10, -decimals)
    whole, rest = number // unit, number % unit
    return (whole + (2 * rest > unit or (2 * rest == unit and whole % 2 == 1))) * unit


def absolute(span: Any) -> Any:
    return -span if span.days < 0 else span


def microseconds_in(seconds: Any) -> Any:
    if not 0 <= as_float(seconds) < 1 << 34:
        unsure("a date is out of range")
    return int(seconds) * 1_000_000 + round((seconds - int(seconds)) * 1e6)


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
    return hypotenuse([as_float(plain(a)) - as_float(plain(b)) for a, b in zip(p, q)])


def is_in_range(number: Any, start: Any, stop: Any, step: Any) -> Any:
    return (start <= number < stop if step > 0 else stop < number <= start) and not (number - start) % step


def isclose_(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b, rel_tol, abs_tol = as_float(a), as_float(b), as_float(rel_tol), as_float(abs_tol)
    if not (math.isfinite(a - b) and 0 <= rel_tol < math.inf and abs_tol >= 0):
        unsure("a number is not finite")
    return abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)


def factorial_(n: Any, /) -> Any:
    if as_int(n) < 0:
        raise ValueError
    return prod_(range(1, min(n, 30) + 1))


def comb_(n: Any, k: Any, /) -> Any:
    if min(as_int(n), as_int(k)) < 0:
        raise ValueError
    ways = 1 if k <= n else 0
    for chosen in range(min(k, n - k)):
        ways = ways * (n - chosen) // (chosen + 1)
    return ways


def isqrt_(n: Any, /) -> Any:
    root = int(math.sqrt(as_int(n)))
    return root - (root * root > n) + ((root + 1) * (root + 1) <= n)


def int_bit_length(number: Any) -> Any:
    length, rest = 0, abs(number)
    for bits in 32, 16, 8, 4, 2, 1:
        if rest >> bits:
            length, rest = length + bits, rest >> bits
    return length + rest


def product_modulo(a: Any, x: Any, b: Any, modulus: Any) -> Any:
    """(a * x + b) % modulus, where the product need not fit 64 bits, as in a hash function."""
    if (-(1 << 31) < a < 1 << 31 and -(1 << 31) < x < 1 << 31) or not 0 < modulus < 1 << 61:
        total = a * x + b
        return total % modulus
    a, x, total, step = a % modulus, x % modulus, 0, 62 - int_bit_length(modulus)
    for shift in range(int_bit_length(x) // step * step, -1, -step):
        total = ((total << step) + a * (x >> shift & (1 << step) - 1)) % modulus
    return (total + b % modulus) % modulus


def power_modulo(base: Any, exponent: Any, modulus: Any) -> Any:
    base, exponent, modulus = as_int(base), as_int(exponent), as_int(modulus)
    if exponent < 0 or modulus < 1:
        unsure("this pow is not compiled")
    power = 1 % modulus
    while exponent:
        power = power * base % modulus if exponent & 1 else power
        base, exponent = base * base % modulus, exponent >> 1
    return power


def int_in_base(text: Any, base: Any) -> Any:
    if not (as_text(text).isascii() and text.isalnum() and 2 <= as_int(base) <= 36):
        unsure("a number is written in an unusual way")
    number = 0
    for character in text.lower():
        if (digit := ord(character) - (48 if character.isdigit() else 87)) >= base:
            unsure("a number is written in an unusual way")
        number = number * base + digit
    return number


def digits_in_base(number: Any, base: Any, prefix: Any) -> Any:
    digits, rest = "", abs(as_int(number))
    while rest or not digits:
        digits, rest = "0123456789abcdef"[rest % base] + digits, rest // base
    return "-" * (number < 0) + prefix + digits


def bin_(number: Any, /) -> Any:
    return digits_in_base(number, 2, "0b")


def oct_(number: Any, /) -> Any:
    return digits_in_base(number, 8, "0o")


def hex_(number: Any, /) -> Any:
    return digits_in_base(number, 16, "0x")


def seconds_in(timestamp: Any) -> Any:
    if not isinstance(timestamp, (int, float)):
        unsure("a timestamp is no number")
    return math.floor(timestamp)


def isleap_(year: Any) -> Any:
    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)


def int_bit_count(number: Any) -> Any:
    return bin(number).count("1")
