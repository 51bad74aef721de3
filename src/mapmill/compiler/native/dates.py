"""The calendar, and the common directives of strptime and strftime.

A moment is microseconds of wall-clock time since 0001-01-01, and its UTC offset in microseconds or NAIVE.
"""

from __future__ import annotations

import sys

from mapmill.columns.ops.iso_times import date_of
from mapmill.compiler.native.memory import TOP, UNSETTLED, allocate
from mapmill.compiler.native.numbers import eight_digits, write_digits
from mapmill.kernels.intrinsics import append_bytes, load_bytes, load_word, shift_up, store_word
from mapmill.kernels.kernel import U8, helper

SECOND = 10**6
DAY = 86_400 * SECOND
NAIVE = 1 << 62
LAST_ORDINAL = 3_652_059
#: The table of names has the months, then the weekdays. Each has this many bytes, and its size in the last.
NAME_BYTES = 16
_AM, _PM = (int.from_bytes(word, "little") for word in (b"AM", b"PM"))
#: Systems pad earlier years in different ways, and on Windows %y refuses a year before 1900.
FIRST_WRITTEN_YEAR = 1900 if sys.platform == "win32" else 1000


@helper
def ordinal_of(year: int, month: int, day: int) -> int:
    """As date.toordinal, or UNSETTLED if there is no such day."""
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    last_day = 28 + is_leap if month == 2 else 30 + ((month + (month > 7)) & 1)
    if not (1 <= year <= 9999 and 1 <= month <= 12 and 1 <= day <= last_day):
        return UNSETTLED
    year -= month <= 2  # Counted from March, a year ends with its leap day.
    return (
        365 * year + year // 4 - year // 100 + year // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 306
    )


@helper
def _read_digits(memory: U8, at: int, end: int, least: int, most: int) -> tuple[int, int]:
    """A number, and where it ends. With too few digits, that is far past `end`."""
    number, start = 0, at
    while at < min(end, start + most) and 48 <= memory[at] <= 57:
        number, at = number * 10 + memory[at] - 48, at + 1
    return number, at if at - start >= least else end + 1


@helper
def _read_name(memory: U8, at: int, end: int, names: int, count: int, is_whole: int) -> tuple[int, int]:
    for index in range(count):
        name = names + NAME_BYTES * index
        size = memory[name + NAME_BYTES - 1] if is_whole else 3
        if at + size <= end and load_bytes(memory, at, size) == load_bytes(memory, name, size):
            return index, at + size if memory[at + size - 1] == memory[name + size - 1] else end + 1
    return 0, end + 1


@helper
def parse_moment(
    memory: U8, at: int, size: int, form: int, form_size: int, names: int, least: int
) -> tuple[int, int]:
    """Settles only text that fits the format to the letter. A two-digit field may have `least` digits."""
    end, form_end, half = at + size, form + form_size, -1
    year, month, day, hour, minute, second, micros, offset = 1900, 1, 1, 0, 0, 0, 0, NAIVE
    while form < form_end and at < end:
        if memory[form] != 37:
            at, form = at + 1 if memory[at] == memory[form] else end + 1, form + 1
            continue
        letter, start, form = memory[form + 1], at, form + 2
        if letter == 89:  # Y
            year, at = _read_digits(memory, at, end, 4, 4)
        elif letter == 121:  # y
            year, at = _read_digits(memory, at, end, 2, 2)
            year += 2000 if year <= 68 else 1900
        elif letter | 32 == 98:  # b and B
            month, at = _read_name(memory, at, end, names, 12, letter == 66)
            month += 1
        elif letter | 32 == 97:  # a and A
            at = _read_name(memory, at, end, names + 12 * NAME_BYTES, 7, letter == 65)[1]
        elif letter == 112:  # p
            half, at = load_bytes(memory, at, 2), at + 2
        elif letter == 102:  # f
            micros, at = _read_digits(memory, at, end, 1, 6)
            for _ in range(at - start, 6):
                micros *= 10
        elif letter == 122 and memory[at] == 90:  # z, as Z
            offset, at = 0, at + 1
        elif letter == 122:
            hours, at = _read_digits(memory, at + 1, end, 2, 2)
            minutes, at = _read_digits(memory, at + (at < end and memory[at] == 58), end, 2, 2)
            if abs(44 - memory[start]) != 1 or hours > 23 or minutes > 59 or (at < end and memory[at] > 47):
                return UNSETTLED, 0
            offset = (44 - memory[start]) * (60 * hours + minutes) * 60 * SECOND
        else:
            number, at = _read_digits(memory, at, end, least, 2)
            month, day = number if letter == 109 else month, number if letter == 100 else day
            hour, minute = (
                number if letter == 72 or letter == 73 else hour,
                number if letter == 77 else minute,
            )
            second = number if letter == 83 else second
    if half >= 0:
        if half not in (_AM, _PM) or not 1 <= hour <= 12:
            return UNSETTLED, 0
        hour = hour % 12 + 12 * (half == _PM)
    ordinal = ordinal_of(year, month, day)
    if at != end or form < form_end or ordinal < 0 or hour > 23 or minute > 59 or second > 59:
        return UNSETTLED, 0
    return (ordinal - 1) * DAY + ((hour * 60 + minute) * 60 + second) * SECOND + micros, offset


@helper
def parse_plain_iso(memory: U8, at: int, size: int) -> int:
    """The moment that 2024-01-31 or 2024-01-31T23:59:59 stands for. A space may take the place of the T."""
    if (size != 10 and size != 19) or memory[at + 4] != 45 or memory[at + 7] != 45:
        return UNSETTLED
    start, clock = load_word(memory, at), 0
    day = eight_digits(
        start & 0xFFFFFFFF | start >> 8 & 0xFFFF << 32 | shift_up(load_word(memory, at + 8), 48), 8
    )
    if size == 19:
        if (
            (memory[at + 10] != 84 and memory[at + 10] != 32)
            or memory[at + 13] != 58
            or memory[at + 16] != 58
        ):
            return UNSETTLED
        time = load_word(memory, at + 11)
        clock = eight_digits(time & 0xFFFF | time >> 8 & 0xFFFF << 16 | time >> 16 & 0xFFFF << 32, 6)
    if day < 0 or clock < 0:
        return UNSETTLED
    ordinal = ordinal_of(day // 10_000, day // 100 % 100, day % 100)
    hour, minute, second = clock // 10_000, clock // 100 % 100, clock % 100
    if ordinal < 0 or hour > 23 or minute > 59 or second > 59:
        return UNSETTLED
    return (ordinal - 1) * DAY + ((hour * 60 + minute) * 60 + second) * SECOND


@helper
def write_moment(
    memory: U8, moment: int, offset: int, form: int, form_size: int, names: int
) -> tuple[int, int]:
    """As strftime. `%.` and `%:` are the fraction and the offset as isoformat writes them."""
    to = result = allocate(memory, 8 * form_size)
    ordinal, seconds, form_end = moment // DAY + 1, moment % DAY // SECOND, form + form_size
    year, month, day = date_of(ordinal)
    if result < 0 or year < FIRST_WRITTEN_YEAR or (offset != NAIVE and offset % (60 * SECOND)):
        return UNSETTLED, 0
    while form < form_end:
        is_literal = memory[form] != 37
        letter, form = memory[form + 1 - is_literal], form + 2 - is_literal
        if is_literal or letter == 37:
            memory[to], to = letter, to + 1
        elif letter | 32 == 97 or letter | 32 == 98:  # a, A, b and B
            name = names + NAME_BYTES * (month - 1 if letter | 32 == 98 else 12 + (ordinal + 6) % 7)
            to = append_bytes(memory, to, memory, name, 3 if letter & 32 else memory[name + NAME_BYTES - 1])
        elif letter == 122 or letter == 58:  # z and :
            if offset != NAIVE:
                minutes = abs(offset) // (60 * SECOND)
                memory[to], memory[to + 3] = 45 if offset < 0 else 43, 58
                to = write_digits(memory, to + 1, minutes // 60, 2) + (letter == 58)
                to = write_digits(memory, to, minutes % 60, 2)
        elif letter == 102 or letter == 46:  # f and .
            if letter == 102 or moment % SECOND:
                memory[to] = 46
                to = write_digits(memory, to + (letter == 46), moment % SECOND, 6)
        elif letter == 112:  # p
            store_word(memory, to, _AM if seconds < 43_200 else _PM)
            to += 2
        elif letter == 73:  # I
            to = write_digits(memory, to, (seconds // 3600 + 11) % 12 + 1, 2)
        elif letter == 119 or letter == 117:  # w and u
            to = write_digits(memory, to, ordinal % 7 if letter == 119 else (ordinal + 6) % 7 + 1, 1)
        elif letter == 85 or letter == 87:  # U and W, whose weeks start on Sunday and on Monday
            week_start = ordinal - (ordinal + 6 * (letter == 87)) % 7
            to = write_digits(memory, to, (week_start - ordinal_of(year, 1, 1) + 7) // 7, 2)
        elif letter == 106:  # j
            to = write_digits(memory, to, ordinal - ordinal_of(year, 1, 1) + 1, 3)
        else:
            number = (
                year if letter == 89 else year % 100 if letter == 121 else month if letter == 109 else day
            )
            number = seconds // 3600 if letter == 72 else seconds // 60 % 60 if letter == 77 else number
            to = write_digits(memory, to, seconds % 60 if letter == 83 else number, 2)
    store_word(memory, TOP, to)
    return result, to - result


@helper
def last_entry_up_to(memory: U8, table: int, count: int, wanted: int) -> int:
    """The table has two words for each entry, and is sorted by the first."""
    while count > 1:
        middle = table + 16 * (count >> 1)
        table, count = middle if load_word(memory, middle) <= wanted else table, count - (count >> 1)
    return table
