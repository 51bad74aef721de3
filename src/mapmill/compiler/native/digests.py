"""MD5 (RFC 1321), SHA-1 and SHA-256 (FIPS 180-4), and CRC-32.

A digest's helper takes a padded message, and turns the first values at `state` into the result.
"""

from __future__ import annotations

import math

from mapmill.compiler.native.memory import UNSETTLED, allocate
from mapmill.kernels.intrinsics import append_bytes, load_word, shift_down, shift_up, store_word, swap_bytes
from mapmill.kernels.kernel import U8, helper

_MASK, _ONES = 0xFFFFFFFF, 0x0101010101010101
#: After a padded message, there is room for SHA's schedule of up to 80 words.
_SCHEDULE_BYTES = 80 * 8
MD5_START = 0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476
SHA1_START = *MD5_START, 0xC3D2E1F0


def md5_constants() -> list[int]:
    """For each round: what it adds, how far it rotates, and where its word lies in the block."""
    shifts = (7, 12, 17, 22), (5, 9, 14, 20), (4, 11, 16, 23), (6, 10, 15, 21)
    return [
        word
        for n in range(64)
        for word in (
            int(abs(math.sin(n + 1)) * 2**32),
            shifts[n // 16][n % 4],
            (n, 5 * n + 1, 3 * n + 5, 7 * n)[n // 16] % 16 * 4,
        )
    ]


def roots_of_primes(count: int, degree: int) -> list[int]:
    """The first 32 bits of their fractions, from which SHA-256 takes its constants."""
    primes = [n for n in range(2, 312) if all(n % divisor for divisor in range(2, n))]
    return [int(prime ** (1 / degree) * 2**32) & _MASK for prime in primes[:count]]


def crc_table() -> list[int]:
    table = list(range(256))
    for _ in range(8):
        table = [entry >> 1 ^ 0xEDB88320 * (entry & 1) for entry in table]
    return table


@helper
def crc32(memory: U8, at: int, size: int, start: int, table: int) -> int:
    crc = ~start & _MASK
    for place in range(at, at + size):
        crc = load_word(memory, table + 8 * ((crc ^ memory[place]) & 255)) ^ crc >> 8
    return crc ^ _MASK


@helper
def pad(memory: U8, at: int, size: int, is_big_endian: int) -> tuple[int, int]:
    """The start and end of a copy that fills whole blocks."""
    padded = (size + 72) & -64
    copy = allocate(memory, padded + _SCHEDULE_BYTES)
    if copy < 0:
        return UNSETTLED, 0
    append_bytes(memory, copy, memory, at, size)
    store_word(memory, copy + size, 0x80)
    for place in range(copy + size + 8, copy + padded, 8):
        store_word(memory, place, 0)
    store_word(memory, copy + padded - 8, swap_bytes(8 * size) if is_big_endian else 8 * size)
    return copy, copy + padded


@helper
def _rotated(word: int, left: int) -> int:
    return (shift_up(word, left) | word >> 32 - left) & _MASK


@helper
def _add_to(memory: U8, at: int, word: int) -> int:
    return store_word(memory, at, load_word(memory, at) + word & _MASK)


@helper
def _four_words(memory: U8, at: int) -> tuple[int, int, int, int]:
    return (
        load_word(memory, at),
        load_word(memory, at + 8),
        load_word(memory, at + 16),
        load_word(memory, at + 24),
    )


@helper
def _add_four(memory: U8, at: int, a: int, b: int, c: int, d: int) -> int:
    _add_to(memory, at, a)
    _add_to(memory, at + 8, b)
    _add_to(memory, at + 16, c)
    return _add_to(memory, at + 24, d)


@helper
def md5(memory: U8, start: int, end: int, state: int, constants: int) -> int:
    for block in range(start, end, 64):
        a, b, c, d = _four_words(memory, state)
        for n in range(64):
            if n < 32:
                mixed = d ^ b & (c ^ d) if n < 16 else c ^ d & (b ^ c)
            else:
                mixed = b ^ c ^ d if n < 48 else c ^ (b | d ^ _MASK)
            entry = constants + 24 * n
            word = load_word(memory, block + load_word(memory, entry + 16)) & _MASK
            total = a + word + load_word(memory, entry) + mixed & _MASK
            a, b, c, d = d, b + _rotated(total, load_word(memory, entry + 8)) & _MASK, b, c
        _add_four(memory, state, a, b, c, d)
    return 0


@helper
def _start_schedule(memory: U8, block: int, schedule: int) -> int:
    for n in range(16):
        store_word(memory, schedule + 8 * n, shift_down(swap_bytes(load_word(memory, block + 4 * n)), 32))
    return 0


@helper
def sha1(memory: U8, start: int, end: int, state: int, constants: int) -> int:
    for block in range(start, end, 64):
        _start_schedule(memory, block, end)
        for at in range(end + 8 * 16, end + 8 * 80, 8):
            word = load_word(memory, at - 8 * 3) ^ load_word(memory, at - 8 * 8)
            store_word(
                memory,
                at,
                _rotated(word ^ load_word(memory, at - 8 * 14) ^ load_word(memory, at - 8 * 16), 1),
            )
        a, b, c, d = _four_words(memory, state)
        e = load_word(memory, state + 32)
        for n in range(80):
            mixed = d ^ b & (c ^ d) if n < 20 else b & c | d & (b | c) if 40 <= n < 60 else b ^ c ^ d
            added = e + load_word(memory, constants + 8 * (n // 20)) + load_word(memory, end + 8 * n)
            a, b, c, d, e = _rotated(a, 5) + mixed + added & _MASK, a, _rotated(b, 30), c, d
        _add_four(memory, state, a, b, c, d)
        _add_to(memory, state + 32, e)
    return 0


@helper
def _sigma(word: int, first: int, second: int, third: int) -> int:
    """Three rotations to the right. With the word twice in 64 bits, each is a shift."""
    twice = shift_up(word, 32) | word
    return (twice >> first ^ twice >> second ^ twice >> third) & _MASK


@helper
def _small_sigma(word: int, first: int, second: int, shift: int) -> int:
    return _rotated(word, 32 - first) ^ _rotated(word, 32 - second) ^ word >> shift


@helper
def sha256(memory: U8, start: int, end: int, state: int, constants: int) -> int:
    for block in range(start, end, 64):
        _start_schedule(memory, block, end)
        for at in range(end + 8 * 16, end + 8 * 64, 8):
            word = load_word(memory, at - 8 * 16) + _small_sigma(load_word(memory, at - 8 * 15), 7, 18, 3)
            word += load_word(memory, at - 8 * 7) + _small_sigma(load_word(memory, at - 8 * 2), 17, 19, 10)
            store_word(memory, at, word & _MASK)
        a, b, c, d = _four_words(memory, state)
        e, f, g, h = _four_words(memory, state + 32)
        for n in range(64):
            first = h + load_word(memory, constants + 8 * n) + load_word(memory, end + 8 * n)
            first += _sigma(e, 6, 11, 25) + (g ^ e & (f ^ g))
            second = _sigma(a, 2, 13, 22) + (a & b | c & (a | b))
            a, b, c, d, e, f, g, h = first + second & _MASK, a, b, c, d + first & _MASK, e, f, g
        _add_four(memory, state, a, b, c, d)
        _add_four(memory, state + 32, e, f, g, h)
    return 0


@helper
def pack_words(memory: U8, state: int, count: int, is_big_endian: int) -> int:
    """Turn a state into its digest, in place."""
    for n in range(count):
        word = load_word(memory, state + 8 * n)
        store_word(memory, state + 4 * n, shift_down(swap_bytes(word), 32) if is_big_endian else word)
    return 0


@helper
def write_hex(memory: U8, at: int, size: int) -> int:
    """Four bytes at a time are spread out into a digit for each byte of a word."""
    text = allocate(memory, 2 * size)
    for n in range(0, size if text >= 0 else 0, 4):
        word = load_word(memory, at + n) & _MASK
        word = (word | word << 16) & 0x0000FFFF0000FFFF
        word = (word | word << 8) & 0x00FF00FF00FF00FF
        digits = (word >> 4 & 0x000F000F000F000F) | (word & 0x000F000F000F000F) << 8
        store_word(memory, text + 2 * n, digits + 48 * _ONES + 39 * (digits + 6 * _ONES >> 4 & _ONES))
    return text


@helper
def remainder(memory: U8, at: int, size: int, step: int, is_hex: int, modulus: int) -> int:
    """Of a number whose digits are bytes or lower-case hex. The modulus is below 2 ** 54."""
    rest = 0
    for n in range(size):
        byte = memory[at + n * step]
        rest = 16 * rest + (byte & 15) + 9 * (byte >> 6) if is_hex else 256 * rest + byte
        if rest >= 1 << 54:
            rest %= modulus
    return rest if rest < modulus else rest % modulus
