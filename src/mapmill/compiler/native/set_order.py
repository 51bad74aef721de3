"""The order in which CPython goes through a set, which follows from its members' hashes and their history."""

from __future__ import annotations

from mapmill.compiler.native.memory import UNSETTLED, allocate
from mapmill.compiler.native.text import character_at
from mapmill.kernels.intrinsics import load_bytes, load_word, shift_down, store_word
from mapmill.kernels.kernel import U8, helper

_LINEAR_PROBES, _PERTURB_SHIFT = 9, 5


@helper
def rotate(word: int, bits: int) -> int:
    return word << bits | shift_down(word, 64 - bits)


@helper
def _sip_round(a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    a, c = a + b, c + d
    b, d = rotate(b, 13) ^ a, rotate(d, 16) ^ c
    a, c = rotate(a, 32) + d, c + b
    return a, rotate(b, 17) ^ c, rotate(c, 32), rotate(d, 21) ^ a


@helper
def _siphash13(memory: U8, at: int, size: int, key: int) -> int:
    first, second = load_word(memory, key), load_word(memory, key + 8)
    a, b = first ^ 0x736F6D6570736575, second ^ 0x646F72616E646F6D
    c, d = first ^ 0x6C7967656E657261, second ^ 0x7465646279746573
    for done in range(0, size + 1, 8):
        word = load_bytes(memory, at + done, size - done) | (size << 56 if size - done < 8 else 0)
        a, b, c, d = _sip_round(a, b, c, d ^ word)
        a ^= word
    c ^= 0xFF
    for _ in range(3):
        a, b, c, d = _sip_round(a, b, c, d)
    return a ^ b ^ c ^ d


@helper
def hash_of_text(memory: U8, at: int, size: int, key: int) -> tuple[int, int]:
    """Whether it is settled, and hash(text). CPython hashes 1, 2 or 4 bytes for each character."""
    highest, place = 0, at
    while place < at + size:
        code, width = character_at(memory, place)
        highest, place = highest | code, place + width
    if highest >= 128:
        unit = 1 if highest < 0x100 else 2 if highest < 0x10000 else 4
        to = copy = allocate(memory, 4 * size + 8)
        if copy < 0:
            return UNSETTLED, 0
        while at < place:
            code, width = character_at(memory, at)
            store_word(memory, to, code)
            at, to = at + width, to + unit
        at, size = copy, to - copy
    hashed = _siphash13(memory, at, size, key) if size else 0
    return 0, -2 if hashed == -1 else hashed


@helper
def _insert(memory: U8, table: int, mask: int, member: int) -> int:
    """A member is the address of its hash."""
    perturb = load_word(memory, member)
    place = perturb & mask
    while True:
        for slot in range(place, place + 1 + (_LINEAR_PROBES if place + _LINEAR_PROBES <= mask else 0)):
            if not load_word(memory, table + 8 * slot):
                return store_word(memory, table + 8 * slot, member)
        perturb = shift_down(perturb, _PERTURB_SHIFT)
        place = (place * 5 + 1 + perturb) & mask


@helper
def in_set_order(memory: U8, hashes: int, count: int) -> int:
    """Add members with these hashes to an empty set, and list their numbers as that set would."""
    table, size, old, old_size = 0, 8, 0, 0
    for added in range(count + 1):
        if not added or added * 5 >= (size - 1) * 3:
            old, old_size = table, size if added else 0
            while size <= added * (2 if added > 50_000 else 4):
                size *= 2
            if (table := allocate(memory, 8 * size)) < 0:
                return UNSETTLED
            for slot in range(size):
                store_word(memory, table + 8 * slot, 0)
            for slot in range(old_size):
                if member := load_word(memory, old + 8 * slot):
                    _insert(memory, table, size - 1, member)
        if added < count:
            _insert(memory, table, size - 1, hashes + 8 * added)
    listed = 0
    for slot in range(size):
        if member := load_word(memory, table + 8 * slot):
            store_word(memory, table + 8 * listed, (member - hashes) >> 3)
            listed += 1
    return table
