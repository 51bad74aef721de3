"""Read and write numbers exactly as Python does, or else leave them unsettled."""

from __future__ import annotations

import functools

from mapmill.compiler.native.memory import ITEMS, LENGTH, TOP, UNSETTLED, allocate
from mapmill.kernels.intrinsics import (
    add_wrapping,
    append_bytes,
    bits_of_float,
    bytes_between,
    float_of_bits,
    is_below_unsigned,
    leading_zeros,
    load_bytes,
    load_word,
    lowest_bit,
    multiply_wide,
    shift_down,
    shift_up,
    square_root,
    store_word,
)
from mapmill.kernels.kernel import U8, helper, rare_helper

#: What a parser says of its text, besides UNSETTLED. Python raises ValueError for INVALID.
PARSED, INVALID = 0, 1
#: The table of powers has two words for each power of ten from 10 ** -POWERS to 10 ** POWERS.
POWERS = 40
EXACT_INTEGERS = 1 << 53
_FRACTION = (1 << 52) - 1
_ZEROS = 0x3030303030303030


@functools.cache
def powers_of_ten() -> list[int]:
    """The top 128 bits of each, rounded down, as a high and a low word."""
    words = []
    for exponent in range(-POWERS, POWERS + 1):
        power = 10**exponent << 256 if exponent >= 0 else (1 << 512) // 10**-exponent
        words += divmod(power >> (power.bit_length() - 128), 1 << 64)
    return words


_INF, _NAN = (int.from_bytes(word, "little") for word in (b"inf", b"nan"))


@helper
def _ten_to(exponent: int) -> int:
    """Up to 10 ** 18, with no branch for the processor to guess."""
    low = (10 if exponent & 1 else 1) * (100 if exponent & 2 else 1) * (10**4 if exponent & 4 else 1)
    return low * (10**8 if exponent & 8 else 1) * (10**16 if exponent & 16 else 1)


@helper
def eight_digits(word: int, size: int) -> int:
    """The number in a word's first 1 to 8 bytes, or -1 unless they are all digits. All are read at once."""
    digits = shift_up(word ^ _ZEROS, 64 - 8 * size)
    if (add_wrapping(digits, 0x0606060606060606) | digits) & ~0x0F0F0F0F0F0F0F0F:
        return -1
    pairs = 10 * (digits & 0x000F000F000F000F) + (digits >> 8 & 0x000F000F000F000F)
    fours = 100 * (pairs & 0x000000FF000000FF) + (pairs >> 16 & 0x000000FF000000FF)
    return 10_000 * (fours & 0xFFFF) + (fours >> 32)


@helper
def short_decimal(memory: U8, at: int, size: int) -> tuple[int, int]:
    """The digits of up to 8 bytes that may hold one point, and how many follow that point.

    For any other text the first is -1.
    """
    if not 0 < size <= 8 or at + 8 > len(memory):
        return -1, 0
    word = load_word(memory, at)
    point = lowest_bit(bytes_between(memory, at, size, 46, 46) | 1 << size)
    if point == size or size == 1:
        return eight_digits(word, size), 0
    before = (1 << 8 * point) - 1
    return eight_digits(word & before | word >> 8 & ~before, size - 1), size - 1 - point


@rare_helper
def _judge_odd_text(memory: U8, at: int, end: int, is_float: int) -> int:
    """INVALID only if it is sure to be: without a digit, or with an ASCII character that no number has."""
    has_digit = False
    for i in range(at, end):
        byte = memory[i]
        if byte >= 128 or (is_float and load_bytes(memory, i, 3) | 0x202020 in (_INF, _NAN)):
            return UNSETTLED  # It may be another script's digit, "inf" or "nan".
        if byte in (43, 45) and i > at and 48 <= memory[i - 1] <= 57:  # As in a date.
            return INVALID
        is_digit = 48 <= byte <= 57
        has_digit |= is_digit
        if not (is_digit or byte <= 32 or byte in (43, 45, 95) or (is_float and byte in (46, 69, 101))):
            return INVALID
    return UNSETTLED if has_digit else INVALID


@helper
def _trim_and_sign(memory: U8, at: int, end: int) -> tuple[int, int, int]:
    while at < end and (memory[at] == 32 or 9 <= memory[at] <= 13):
        at += 1
    while at < end and (memory[end - 1] == 32 or 9 <= memory[end - 1] <= 13):
        end -= 1
    is_signed = at < end and (memory[at] == 45 or memory[at] == 43)
    return at + is_signed, end, is_signed and memory[at] == 45


@helper
def parse_int(memory: U8, start: int, size: int) -> tuple[int, int]:
    """A verdict, and the number."""
    is_short = 0 < size <= 8 and start + 8 <= len(memory)
    if is_short and (number := eight_digits(load_word(memory, start), size)) >= 0:
        return PARSED, number
    at, end, is_negative = _trim_and_sign(memory, start, start + size)
    number, is_plain = 0, 0 < end - at <= 18
    while is_plain and at < end:
        digit = memory[at] - 48
        number, is_plain, at = number * 10 + digit, 0 <= digit <= 9, at + 1
    if not is_plain:
        return _judge_odd_text(memory, start, start + size, 0), 0
    return PARSED, -number if is_negative else number


@helper
def scale(memory: U8, digits: int, exponent: int, powers: int) -> int:
    """The bits of the float nearest to digits * 10 ** exponent, by Clinger's or Eisel and Lemire's method."""
    if digits <= EXACT_INTEGERS and -18 <= exponent <= 18:
        power = float(_ten_to(abs(exponent)))
        return bits_of_float(digits / power if exponent < 0 else digits * power)
    if not digits or abs(exponent) > POWERS:
        return UNSETTLED
    zeros = leading_zeros(digits)
    high = multiply_wide(shift_up(digits, zeros), load_word(memory, powers + 16 * (exponent + POWERS)))[0]
    top = shift_down(high, 63)
    rest, half = high & ((1 << (top + 10)) - 1), 1 << (top + 9)
    if half - 1 <= rest <= half:  # The bits that were left out could decide the rounding.
        return UNSETTLED
    mantissa = shift_down(high, top + 10) + (rest > half)
    return ((217706 * exponent >> 16) + 1085 + top - zeros << 52) + mantissa


@helper
def parse_float(memory: U8, start: int, size: int, powers: int) -> tuple[int, int]:
    """A verdict, and the float's bits."""
    sign = int(memory[start] == 45)
    digits, decimals = short_decimal(memory, start + sign, size - sign)
    if digits >= 0:
        return PARSED, bits_of_float(digits / float(_ten_to(decimals))) | shift_up(sign, 63)
    at, end, is_negative = _trim_and_sign(memory, start, start + size)
    first, point, digits = at, -1, 0
    while at < end:
        digit = memory[at] - 48
        if 0 <= digit <= 9 and digits < 10**17:
            digits = digits * 10 + digit
        elif memory[at] == 46 and point < 0:
            point = at
        else:
            break
        at += 1
    exponent, is_plain = point + 1 - at if point >= 0 else 0, at - first > (point >= 0)
    if at < end:
        is_plain &= memory[at] | 32 == 101 and at + 1 < end and memory[at + 1] > 32
        verdict, written = parse_int(memory, at + 1, end - at - 1)
        exponent, is_plain = exponent + written, is_plain and verdict == PARSED
    if not is_plain:
        return _judge_odd_text(memory, start, start + size, 1), 0
    bits = scale(memory, digits, exponent, powers)
    return min(bits, PARSED), bits | shift_up(is_negative, 63)


@helper
def parse_decimal(memory: U8, start: int, size: int) -> tuple[int, int, int]:
    """The coefficient, sign and exponent of up to 18 plain digits."""
    at, end, is_negative = _trim_and_sign(memory, start, start + size)
    digits, decimals = short_decimal(memory, at, end - at)
    if digits >= 0:
        return digits, is_negative, -decimals
    digits, point = 0, -1
    for place in range(at, end):
        if 48 <= memory[place] <= 57 and digits < 10**17:
            digits = 10 * digits + memory[place] - 48
        elif memory[place] == 46 and point < 0:
            point = place
        else:
            return UNSETTLED, 0, 0
    return digits if end - at > (point >= 0) else UNSETTLED, is_negative, point + 1 - end if point >= 0 else 0


@helper
def write_digits(memory: U8, to: int, number: int, least: int) -> int:
    """At least so many digits of a number that is not negative. Returns where they end."""
    count, rest = 1, number
    while rest > 9:
        count, rest = count + 1, rest // 10
    count = max(count, least)
    for i in range(to + count - 1, to - 1, -1):
        memory[i] = 48 + number % 10
        number //= 10
    return to + count


@helper
def _write_few_digits(memory: U8, to: int, number: int, least: int) -> int:
    """As `write_digits`, for up to 8 digits, which are made all at once. It writes a whole word."""
    fours = number // 10_000 | number % 10_000 << 32
    hundreds = fours * 10_486 >> 20 & 0x0000007F0000007F
    pairs = hundreds | fours - 100 * hundreds << 16
    tens = pairs * 103 >> 10 & 0x000F000F000F000F
    digits = tens | pairs - 10 * tens << 8
    zeros = lowest_bit(digits | 1 << 64 - 8 * least) >> 3
    store_word(memory, to, (digits | _ZEROS) >> 8 * zeros)
    return to + 8 - zeros


@helper
def write_fixed(memory: U8, is_negative: int, digits: int, decimals: int, has_commas: int) -> tuple[int, int]:
    """digits / 10 ** decimals as text."""
    result = allocate(memory, 32 + decimals)
    if result < 0 or digits < 0:
        return UNSETTLED, 0
    memory[result] = 45
    if digits < 10**8 and decimals < 8:
        to = _write_few_digits(memory, result + is_negative, digits, decimals + 1)
    else:
        to = write_digits(memory, result + is_negative, digits, decimals + 1)
    mark, place = 46 if decimals else 44, to - (decimals or 3)
    while place > result + is_negative and (has_commas or mark == 46):
        for i in range(to, place, -1):
            memory[i] = memory[i - 1]
        memory[place] = mark
        to, mark, place = to + 1, 44, place - 3
    store_word(memory, TOP, to)
    return result, to - result


@helper
def round_scaled(bits: int, decimals: int) -> int:
    """abs(x) * 10 ** decimals, rounded half to even on the exact value. `decimals` is 0 to 18."""
    shift = 1075 - (bits >> 52 & 0x7FF)
    high, low = multiply_wide(bits & _FRACTION | 1 << 52, _ten_to(decimals))
    if shift > 120:
        return 0
    if shift <= 0 or (shift < 64 and high >> (shift - 1)):
        return UNSETTLED
    if shift > 61:  # Keep of the low bits only whether any is set.
        low, high, shift = shift_up(high, 4) | shift_down(low, 60) | (shift_up(low, 4) != 0), 0, shift - 60
    whole, rest = shift_up(high, 64 - shift) | shift_down(low, shift), low & ((1 << shift) - 1)
    if whole >= 1 << 62:
        return UNSETTLED
    return whole + (rest > 1 << (shift - 1) or (rest == 1 << (shift - 1) and whole & 1))


@helper
def _shortest_digits(memory: U8, bits: int, powers: int) -> tuple[int, int]:
    """The fewest digits that read back as this positive float, and their power of ten.

    If any 15 digits do, they are the nearest 15. Otherwise the nearest 16 may, and the nearest 17 do.
    """
    exponent = ((bits >> 52) - 1023) * 78913 >> 18
    exponent, mantissa = exponent - 16, shift_up(bits & _FRACTION | 1 << 52, 11)
    if abs(exponent) > POWERS - 3 or not (bits & _FRACTION or 1003 < bits >> 52 < 1070):
        return UNSETTLED, 0
    power = powers + 16 * (POWERS - exponent)
    high, low = multiply_wide(mantissa, load_word(memory, power))
    total = add_wrapping(low, multiply_wide(mantissa, load_word(memory, power + 8))[0])
    high, shift = (
        add_wrapping(high, is_below_unsigned(total, low)),
        1085 - (bits >> 52) - (217706 * -exponent >> 16),
    )
    whole = shift_down(high, shift)  # It has 17 or 18 digits, and `fraction` has the next 32 bits.
    fraction = shift_down(shift_up(high, 64 - shift) | shift_down(total, shift), 32)
    for dropped in range(2 + (whole >= 10**17), (whole >= 10**17) - 1, -1):
        unit = _ten_to(dropped)
        beyond_half = ((whole % unit << 32) + fraction) - (unit << 31)
        digits = whole // unit + (beyond_half > 0)
        read_back = scale(memory, digits, exponent + dropped, powers) if digits < 10**16 else bits
        if abs(beyond_half) <= 2 or read_back < 0:
            break
        if read_back == bits:
            return digits, exponent + dropped
    return UNSETTLED, 0


@helper
def write_float(memory: U8, bits: int, powers: int) -> tuple[int, int]:
    """Its repr."""
    size = abs(float_of_bits(bits))
    if size < 1e15 and size == int(size):
        return write_fixed(memory, bits < 0, 10 * int(size), 1, 0)
    digits, exponent = _shortest_digits(memory, bits_of_float(size), powers)
    if digits < 0:
        return UNSETTLED, 0
    while digits % 10 == 0:
        digits, exponent = digits // 10, exponent + 1
    if 1e-4 <= size < 1e16:
        return write_fixed(memory, bits < 0, digits * _ten_to(max(exponent + 1, 0)), max(-exponent, 1), 0)
    decimals = 0
    while digits >= _ten_to(decimals + 1):
        decimals += 1
    at, length = write_fixed(memory, bits < 0, digits, decimals, 0)
    if at < 0 or allocate(memory, 4) < 0:
        return UNSETTLED, 0
    memory[at + length], memory[at + length + 1] = 101, 45 if size < 1 else 43
    return at, write_digits(memory, at + length + 2, abs(exponent + decimals), 2) - at


@helper
def pad_number(memory: U8, at: int, size: int, width: int) -> tuple[int, int]:
    """Put zeros after its sign, up to so many bytes."""
    if size >= width:
        return at, size
    result, sign = allocate(memory, width), size > 0 and (memory[at] == 45 or memory[at] == 43)
    if result < 0:
        return UNSETTLED, 0
    for i in range(width - size + sign):
        memory[result + i] = memory[at] if i < sign else 48
    append_bytes(memory, result + width - size + sign, memory, at + sign, size - sign)
    return result, width


@helper
def _square_error(x: float, square: float) -> float:
    """What rounding took from x * x, by Dekker's splitting."""
    high = x * 134217729.0
    high -= high - x
    low = x - high
    return high * high - square + 2.0 * high * low + low * low


@helper
def hypotenuse(memory: U8, sides: int) -> int:
    """The bits of the correctly rounded length of a list of floats.

    CPython works to about 100 bits, each version in its own way. So this settles only what is not near a tie.
    """
    items, total, error = load_word(memory, sides + ITEMS), 0.0, 0.0
    for item in range(items, items + 8 * load_word(memory, sides + LENGTH), 8):
        side = float_of_bits(load_word(memory, item))
        if side and not 1e-100 < abs(side) < 1e100:
            return UNSETTLED
        square = side * side
        added = total + square
        error += _square_error(side, square) + (min(total, square) - (added - max(total, square)))
        total = added
    if not total:
        return 0
    root = square_root(total)
    correction = (total - root * root - _square_error(root, root * root) + error) / (2.0 * root)
    if root + correction * 0.999999 != root + correction * 1.000001:
        return UNSETTLED
    return bits_of_float(root + correction)


@helper
def _sum_of_lane(memory: U8, at: int, end: int) -> float:
    total = float_of_bits(load_word(memory, at))
    for item in range(at + 64, end, 64):
        total += float_of_bits(load_word(memory, item))
    return total


@helper
def sum_in_lanes(memory: U8, at: int, count: int) -> int:
    """The bits of the sum of up to 128 floats, which NumPy adds in eight lanes and then one by one."""
    total, end = 0.0, at + 64 * (count // 8)
    if count >= 8:
        first = _sum_of_lane(memory, at, end) + _sum_of_lane(memory, at + 8, end)
        second = _sum_of_lane(memory, at + 16, end) + _sum_of_lane(memory, at + 24, end)
        third = _sum_of_lane(memory, at + 32, end) + _sum_of_lane(memory, at + 40, end)
        fourth = _sum_of_lane(memory, at + 48, end) + _sum_of_lane(memory, at + 56, end)
        total = (first + second) + (third + fourth)
    for item in range(end, at + 8 * count, 8):
        total += float_of_bits(load_word(memory, item))
    return bits_of_float(total)
