"""Parse JSON into compiled code's own lists and dicts.

A value is three words: a tag, which is its type's place in `types.JSON`, and up to two words of that type.
"""

from __future__ import annotations

from mapmill.compiler.native.memory import (
    DELETED,
    HASH,
    ITEMS,
    KEY,
    LENGTH,
    NEXT,
    SOURCE,
    SOURCE_SIZE,
    STAMP,
    TOP,
    UNSETTLED,
    USED,
    allocate,
    append_text,
    bucket_of,
    new_dict,
    new_entry,
    new_item,
    new_list,
)
from mapmill.compiler.native.numbers import PARSED, parse_float, parse_int, write_fixed, write_float
from mapmill.compiler.native.text import character_at, compare, hash_text, write_character
from mapmill.formats.json.syntax import (
    FALSE_WORD,
    NULL_WORD,
    TRUE_WORD,
    after_literal,
    after_number,
    after_plain_text,
    after_space,
    read_hex,
)
from mapmill.kernels.intrinsics import WINDOW, bytes_between, load_bytes, load_word, lowest_bit, store_word
from mapmill.kernels.kernel import U8, helper, rare_helper

NULL, BOOLEAN, INTEGER, FLOAT, TEXT, ARRAY, OBJECT = range(7)
VALUE_BYTES = 24
_ENTRY_BYTES = KEY + 16 + VALUE_BYTES
_DEEPEST = 64


@rare_helper
def _read_escaped(memory: U8, at: int, end: int) -> tuple[int, int, int]:
    to = result = allocate(memory, end - at)
    while result >= 0 and at < end and memory[at] >= 32:
        byte, at = memory[at], at + 1
        if byte == 34:
            store_word(memory, TOP, to)
            return at, result, to - result
        if byte != 92:
            memory[to], to = byte, to + 1
            continue
        code, at = memory[at], at + 1
        if code == 117:
            code, at = read_hex(memory, at), at + 4
            if 0xD800 <= code < 0xDC00 and load_bytes(memory, at, 2) == 0x755C:
                low, at = read_hex(memory, at + 2), at + 6
                code = 0x10000 + ((code & 0x3FF) << 10 | low & 0x3FF) if 0xDC00 <= low < 0xE000 else UNSETTLED
        elif code not in (34, 47, 92):
            code = 10 if code == 110 else 9 if code == 116 else 13 if code == 114 else -code
            code = 8 if code == -98 else 12 if code == -102 else code if code else UNSETTLED
        if code < 0 or 0xD800 <= code < 0xE000 or at >= end:
            break
        to = write_character(memory, to, code)
    return UNSETTLED, 0, 0


@helper
def _read_text(memory: U8, start: int, end: int) -> tuple[int, int, int]:
    """From just inside its opening quote. Returns where it ends, and the text."""
    at = after_plain_text(memory, start, end)
    if at < end and memory[at] == 34:
        return at + 1, start, at - start
    return _read_escaped(memory, start, end)


@helper
def _read_number(memory: U8, start: int, end: int, powers: int) -> tuple[int, int, int]:
    at, is_whole = after_number(memory, start, end)
    if at > end:
        return UNSETTLED, 0, 0
    if is_whole:
        verdict, word = parse_int(memory, start, at - start)
    else:
        verdict, word = parse_float(memory, start, at - start, powers)
    return at if verdict == PARSED else UNSETTLED, INTEGER if is_whole else FLOAT, word


@helper
def _entry_for(memory: U8, members: int, name: int, size: int) -> int:
    hashed = hash_text(memory, name, size)
    entry = load_word(memory, bucket_of(memory, members, hashed))
    while entry:
        is_candidate = load_word(memory, entry + HASH) == hashed
        if is_candidate and not compare(
            memory, name, size, load_word(memory, entry + KEY), load_word(memory, entry + KEY + 8)
        ):
            return entry
        entry = load_word(memory, entry + NEXT)
    entry = new_entry(memory, members, hashed, _ENTRY_BYTES)
    if entry >= 0:
        store_word(memory, entry + KEY, name)
        store_word(memory, entry + KEY + 8, size)
    return entry


@rare_helper
def _read_container(memory: U8, start: int, end: int, powers: int, depth: int) -> tuple[int, int]:
    """An array or an object. Returns where it ends, and its address."""
    closer, is_object = memory[start] + 2, memory[start] == 123
    container = new_dict(memory, 8, _ENTRY_BYTES) if is_object else new_list(memory, 4, VALUE_BYTES)
    at = after_space(memory, start + 1, end)
    if container < 0 or depth > _DEEPEST:
        return UNSETTLED, 0
    is_closed = at < end and memory[at] == closer
    while not is_closed:
        if is_object:
            if at >= end or memory[at] != 34:
                return UNSETTLED, 0
            at, name, size = _read_text(memory, at + 1, end)
            if at < 0 or (at := after_space(memory, at, end)) >= end or memory[at] != 58:
                return UNSETTLED, 0
            place, at = _entry_for(memory, container, name, size), after_space(memory, at + 1, end)
        else:
            place = new_item(memory, container, VALUE_BYTES)
        if (
            place < 0
            or (at := _read_value(memory, at, end, place + is_object * (KEY + 16), powers, depth)) < 0
        ):
            return UNSETTLED, 0
        at = after_space(memory, at, end)
        if at >= end or (memory[at] != 44 and memory[at] != closer):
            return UNSETTLED, 0
        if not (is_closed := memory[at] == closer):
            at = after_space(memory, at + 1, end)
    if is_object:
        store_word(memory, container + SOURCE, start)
        store_word(memory, container + SOURCE_SIZE, at + 1 - start)
    return at + 1, container


@helper
def _read_value(memory: U8, at: int, end: int, place: int, powers: int, depth: int) -> int:
    """Put it at `place`, and return where it ends."""
    if at >= end:
        return UNSETTLED
    byte, tag, word, size = memory[at], TEXT, 0, 0
    if byte == 34:
        at, word, size = _read_text(memory, at + 1, end)
    elif byte | 32 == 123:
        tag = OBJECT if byte == 123 else ARRAY
        at, word = _read_container(memory, at, end, powers, depth + 1)
    elif byte <= 57:
        at, tag, word = _read_number(memory, at, end, powers)
    else:
        tag, word, at = NULL if byte == 110 else BOOLEAN, byte == 116, after_literal(memory, at, end)
        at = at if at <= end else UNSETTLED
    store_word(memory, place, tag)
    store_word(memory, place + 8, word)
    store_word(memory, place + 16, size)
    return at


@helper
def parse_json(memory: U8, at: int, size: int, powers: int) -> int:
    """The address of the value. Whatever is not plain, valid JSON is unsettled."""
    place, end = allocate(memory, VALUE_BYTES), at + size
    if place < 0 or (at := _read_value(memory, after_space(memory, at, end), end, place, powers, 0)) < 0:
        return UNSETTLED
    return place if after_space(memory, at, end) == end else UNSETTLED


@helper
def _put(memory: U8, word: int, size: int) -> int:
    """Add up to eight bytes to the text that ends the arena."""
    at = allocate(memory, size)
    if at >= 0:
        store_word(memory, at, word)
    return at


@helper
def _put_unit(memory: U8, unit: int) -> int:
    word = 0x755C
    for i in range(4):
        digit = unit >> (12 - 4 * i) & 15
        word |= (digit + (48 if digit < 10 else 87)) << (16 + 8 * i)
    return _put(memory, word, 6)


@rare_helper
def _write_text(memory: U8, at: int, size: int, is_ascii: int) -> int:
    end, failed = at + size, _put(memory, 34, 1)
    while at < end:
        count = min(end - at, WINDOW)
        marks = bytes_between(memory, at, count, 0, 31) | bytes_between(memory, at, count, 34, 34)
        marks |= bytes_between(memory, at, count, 92, 92) | is_ascii * bytes_between(
            memory, at, count, 127, 255
        )
        if plain := lowest_bit(marks | 1 << count):
            failed, at = failed | append_text(memory, load_word(memory, TOP), 0, at, plain), at + plain
            continue
        code, width = character_at(memory, at)
        short = 110 if code == 10 else 116 if code == 9 else 114 if code == 13 else 98 if code == 8 else 102
        if code in (34, 92, 8, 9, 10, 12, 13):
            failed |= _put(memory, (code if code > 13 else short) << 8 | 92, 2)
        elif code >= 0x10000:
            failed |= _put_unit(memory, 0xD800 | (code - 0x10000) >> 10)
            failed |= _put_unit(memory, 0xDC00 | code & 0x3FF)
        else:
            failed |= _put_unit(memory, code)
        at += width
    return failed | _put(memory, 34, 1)


@rare_helper
def _write_value(
    memory: U8,
    tag: int,
    word: int,
    size: int,
    is_ascii: int,
    spaces: int,
    stamp: int,
    powers: int,
    depth: int,
) -> int:
    """Negative if it fails. The numbers' writers also add to the text that ends the arena."""
    if tag <= BOOLEAN:
        return _put(
            memory,
            NULL_WORD if tag == NULL else TRUE_WORD if word else FALSE_WORD,
            4 + (tag == BOOLEAN and not word),
        )
    if tag == INTEGER:
        return write_fixed(memory, word < 0, abs(word), 0, 0)[0] if word > -(1 << 62) else UNSETTLED
    if tag == FLOAT:
        return write_float(memory, word, powers)[0]
    if tag == TEXT:
        return _write_text(memory, word, size, is_ascii)
    if depth > _DEEPEST or (stamp and load_word(memory, word + STAMP) == stamp):
        return UNSETTLED
    if stamp:
        store_word(memory, word + STAMP, stamp)
    is_object, is_first = tag == OBJECT, True
    failed, stride = _put(memory, 123 if is_object else 91, 1), _ENTRY_BYTES if is_object else VALUE_BYTES
    for index in range(load_word(memory, word + (USED if is_object else LENGTH))):
        at = load_word(memory, word + ITEMS) + index * stride
        if failed < 0 or (is_object and load_word(memory, at + HASH) == DELETED):
            continue
        failed, is_first = _put(memory, 0x202C, 0 if is_first else 1 + spaces), False
        if is_object:
            failed |= _write_text(
                memory, load_word(memory, at + KEY), load_word(memory, at + KEY + 8), is_ascii
            )
            failed, at = failed | _put(memory, 0x203A, 1 + spaces), at + KEY + 16
        item_tag, item, item_size = (
            load_word(memory, at),
            load_word(memory, at + 8),
            load_word(memory, at + 16),
        )
        failed |= _write_value(memory, item_tag, item, item_size, is_ascii, spaces, stamp, powers, depth + 1)
    return failed | _put(memory, 125 if is_object else 93, 1)


@helper
def write_json(
    memory: U8, tag: int, word: int, size: int, is_ascii: int, spaces: int, stamp: int, powers: int
) -> tuple[int, int]:
    """As json.dumps. Given a `stamp`, it is unsettled if it meets one list or dict twice."""
    start = load_word(memory, TOP)
    if _write_value(memory, tag, word, size, is_ascii, spaces, stamp, powers, 0) < 0:
        return UNSETTLED, 0
    return start, load_word(memory, TOP) - start
