"""Values as Java prints them."""

from __future__ import annotations

import math
from decimal import Decimal


def double_text(number: float) -> str:
    """A float as Java's Double.toString() prints it.

    >>> [double_text(number) for number in (0.5, 1e7, 0.0001)]
    ['0.5', '1.0E7', '1.0E-4']
    """
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    digits, _, exponent = f"{Decimal(repr(number)).normalize():e}".partition("e")
    return f"{digits if '.' in digits else digits + '.0'}E{int(exponent)}"


def utf16(text: bytes) -> bytes:
    """Text as UTF-16 code units, by which Java orders and hashes a String."""
    return text.decode(errors="replace").encode("utf-16-be")
