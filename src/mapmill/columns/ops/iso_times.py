"""Dates and datetimes as `isoformat` writes them."""

from __future__ import annotations

import numpy as np

from mapmill.columns.strings import Text
from mapmill.columns.times import Dates, Datetimes
from mapmill.kernels.kernel import I64, U8, helper, kernel

_DAY = 86_400_000_000


@helper
def date_of(ordinal: int) -> tuple[int, int, int]:
    era, day = divmod(max(ordinal, 0) + 305, 146_097)  # With no sign to allow for, dividing is quicker.
    year = (day - day // 1460 + day // 36_524 - day // 146_096) // 365
    day -= 365 * year + year // 4 - year // 100
    month = (5 * day + 2) // 153
    return 400 * era + year + (month >= 10), (month + 2) % 12 + 1, day - (153 * month + 2) // 5 + 1


@helper
def _write_field(out: U8, at: int, number: int, digits: int, after: int) -> int:
    for place in range(digits):
        number, out[at + digits - 1 - place] = number // 10, 48 + number % 10
    out[at + digits] = after
    return at + digits + 1


@kernel
def _write_times(micros: I64, has_times: int, out: U8, offsets: I64) -> int:
    """`out` needs a byte to spare, for the separator after the last field."""
    at = offsets[0] = 0
    for row in range(len(micros)):
        days, rest = divmod(micros[row], _DAY)
        year, month, day = date_of(days + 1)
        at = _write_field(out, _write_field(out, at, year, 4, 45), month, 2, 45)
        at = _write_field(out, at, day, 2, 84)
        if has_times:
            seconds, fraction = divmod(rest, 1_000_000)
            at = _write_field(out, _write_field(out, at, seconds // 3600, 2, 58), seconds // 60 % 60, 2, 58)
            at = _write_field(out, at, seconds % 60, 2, 46)
            if fraction:
                at = _write_field(out, at, fraction, 6, 0)
        at = offsets[row + 1] = at - 1
    return at


def iso_text(times: Dates | Datetimes) -> Text:
    micros = (times.ordinals - 1) * _DAY if isinstance(times, Dates) else np.ascontiguousarray(times.micros)
    width = len("0001-01-01" if isinstance(times, Dates) else "0001-01-01T00:00:00.000001")
    out, offsets = np.empty(width * len(times) + 1, np.uint8), np.empty(len(times) + 1, np.int64)
    size = _write_times(micros, isinstance(times, Datetimes), out, offsets)
    text = Text.from_offsets(out[:size], offsets)
    if isinstance(times, Dates) or times.offsets is None:
        return text
    zones, numbers = np.unique(times.offsets, return_inverse=True)
    examples = (time.isoformat().removeprefix("0001-01-01T00:00:00") for time in Datetimes(0 * zones, zones))
    return text.joined_with(Text.from_list(list(examples)).take(numbers))
