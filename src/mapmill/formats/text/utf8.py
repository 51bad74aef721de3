"""Check UTF-8 in a kernel. Python's decoder would hold the GIL, and build a string that nobody needs."""

from __future__ import annotations

from mapmill.kernels.intrinsics import WINDOW, bytes_between
from mapmill.kernels.kernel import U8, kernel


@kernel
def is_utf8(data: U8) -> int:
    """Each mask has a bit for each byte of a window. A lead byte makes demands on the bytes after it."""
    expected = after_e0 = after_ed = after_f0 = after_f4 = 0
    for at in range(0, len(data), WINDOW):
        count = min(len(data) - at, WINDOW)
        if not expected and not bytes_between(data, at, count, 0x80, 0xFF):
            continue
        expected |= bytes_between(data, at, count, 0xC2, 0xF4) << 1
        expected |= bytes_between(data, at, count, 0xE0, 0xF4) << 2
        expected |= bytes_between(data, at, count, 0xF0, 0xF4) << 3
        wrong = (expected ^ bytes_between(data, at, count, 0x80, 0xBF)) & ((1 << WINDOW) - 1)
        wrong |= bytes_between(data, at, count, 0xC0, 0xC1) | bytes_between(data, at, count, 0xF5, 0xFF)
        # These rule out needlessly long forms, surrogates, and codes past U+10FFFF.
        after_e0 |= bytes_between(data, at, count, 0xE0, 0xE0) << 1
        after_ed |= bytes_between(data, at, count, 0xED, 0xED) << 1
        after_f0 |= bytes_between(data, at, count, 0xF0, 0xF0) << 1
        after_f4 |= bytes_between(data, at, count, 0xF4, 0xF4) << 1
        below_90, below_a0 = bytes_between(data, at, count, 0, 0x8F), bytes_between(data, at, count, 0, 0x9F)
        wrong |= after_e0 & below_a0 | after_f0 & below_90
        wrong |= (after_ed & ~below_a0 | after_f4 & ~below_90) & ((1 << WINDOW) - 1)
        if wrong:
            return 0
        expected, after_e0, after_ed = expected >> WINDOW, after_e0 >> WINDOW, after_ed >> WINDOW
        after_f0, after_f4 = after_f0 >> WINDOW, after_f4 >> WINDOW
    return not expected
