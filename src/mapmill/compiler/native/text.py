"""The methods of str, on UTF-8. What a character is comes from tables that Python fills."""

from __future__ import annotations

from mapmill.columns.ops.characters import decode_character
from mapmill.columns.ops.interning import hash_bytes
from mapmill.columns.ops.scanning import wide_space
from mapmill.compiler.native.memory import (
    END,
    ITEMS,
    LENGTH,
    TOP,
    UNSETTLED,
    add_text,
    allocate,
    append_text,
    look_up,
    new_list,
)
from mapmill.kernels.intrinsics import (
    WINDOW,
    append_bytes,
    bytes_between,
    count_bits,
    load_bytes,
    load_word,
    lowest_bit,
    mix,
    shared_prefix,
    shift_down,
    store_word,
)
from mapmill.kernels.kernel import U8, helper

#: The bits of a character's entry in the table of properties.
ALPHA, ALNUM, DECIMAL, DIGIT, NUMERIC, SPACE, LOWER, UPPER, TITLE, PRINTABLE = (1 << n for n in range(10))
CASED = LOWER | UPPER | TITLE
#: An entry in a table of cases has the new character's bytes, and above them how many they are.
CASE_SIZE_SHIFT = 56
NOT_FOUND = -1
_HASH_SEED, _HASH_FACTOR = 0x2D358DCCAA6C78A5, 0x4B33A62ED433D4A3
_ONES = 0x0101010101010101
_HIGH_BITS = (_ONES << 7) - (1 << 64)


@helper
def character_at(memory: U8, at: int) -> tuple[int, int]:
    """Its code point, and its size in bytes."""
    if memory[at] < 128:
        return memory[at], 1
    return decode_character(memory, at)


@helper
def is_ascii(memory: U8, at: int, size: int) -> int:
    for window in range(at, at + size, WINDOW):
        if bytes_between(memory, window, min(at + size - window, WINDOW), 0x80, 0xFF):
            return 0
    return 1


@helper
def count_characters(memory: U8, at: int, size: int) -> int:
    count = size
    for window in range(at, at + size, WINDOW):
        count -= count_bits(bytes_between(memory, window, min(at + size - window, WINDOW), 0x80, 0xBF))
    return count


@helper
def _skip(memory: U8, at: int, end: int, count: int) -> int:
    """The address of the character that has `count` others before it, or else `end`."""
    while at < end:
        size = min(end - at, WINDOW)
        later_bytes = bytes_between(memory, at, size, 0x80, 0xBF)
        if not later_bytes and count < size:
            return at + count
        firsts = ~later_bytes & (1 << size) - 1
        if count < count_bits(firsts):
            for step in range(6):  # A binary search for that bit.
                width = 32 >> step
                below = count_bits(firsts & (1 << width) - 1)
                passed = -int(below <= count)
                at, count, firsts = (
                    at + (width & passed),
                    count - (below & passed),
                    firsts >> (width & passed),
                )
            return at
        at, count = at + size, count - count_bits(firsts)
    return end


@helper
def cut(memory: U8, at: int, size: int, start: int, stop: int) -> tuple[int, int]:
    """text[start:stop]"""
    if start < 0 or stop < 0:
        length = count_characters(memory, at, size)
        start, stop = max(start + length, 0) if start < 0 else start, stop + length if stop < 0 else stop
    first = _skip(memory, at, at + size, start)
    if stop <= start or first == at + size:
        return first, 0
    if stop == start + 1:
        return first, character_at(memory, first)[1]
    return first, (at + size if stop >= size else _skip(memory, first, at + size, stop - start)) - first


@helper
def hash_text(memory: U8, at: int, size: int) -> int:
    """31 bits. Most keys and members' names fit one word, which takes just one multiplication."""
    if size <= 8:
        return mix(load_bytes(memory, at, size) ^ _HASH_SEED, _HASH_FACTOR) & 0x7FFFFFFF
    return hash_bytes(memory, at, at + size)


@helper
def compare(memory: U8, left: int, left_size: int, right: int, right_size: int) -> int:
    """Below, at or above zero."""
    limit = min(left_size, right_size)
    agreed = shared_prefix(memory, left, memory, right, limit)
    return left_size - right_size if agreed == limit else memory[left + agreed] - memory[right + agreed]


@helper
def find(memory: U8, at: int, size: int, needle: int, needle_size: int) -> int:
    """The address of its first occurrence. The needle's first and last bytes pick the candidates."""
    if not needle_size:
        return at
    first, last, stop = memory[needle], memory[needle + needle_size - 1], at + size - needle_size + 1
    for window in range(at, stop, WINDOW):
        count = min(stop - window, WINDOW)
        marks = bytes_between(memory, window, count, first, first)
        if needle_size > 1:
            marks &= bytes_between(memory, window + needle_size - 1, count, last, last)
        while marks:
            found = window + lowest_bit(marks)
            if needle_size <= 2 or shared_prefix(memory, found, memory, needle, needle_size) == needle_size:
                return found
            marks &= marks - 1
    return NOT_FOUND


@helper
def find_last(memory: U8, at: int, size: int, needle: int, needle_size: int) -> int:
    for found in range(at + size - needle_size, at - 1, -1):
        if shared_prefix(memory, found, memory, needle, needle_size) == needle_size:
            return found
    return NOT_FOUND


@helper
def count(memory: U8, at: int, size: int, needle: int, needle_size: int) -> int:
    """The needle is not empty."""
    end, times = at + size, 0
    if needle_size == 1:
        for window in range(at, end, WINDOW):
            byte = memory[needle]
            times += count_bits(bytes_between(memory, window, min(end - window, WINDOW), byte, byte))
        return times
    while (at := find(memory, at, end - at, needle, needle_size)) >= 0:
        at, times = at + needle_size, times + 1
    return times


@helper
def _new_texts(memory: U8, most: int) -> int:
    """A list for `_put_text` to fill. `_end_texts` gives back the room that was not needed."""
    return new_list(memory, most, 16)


@helper
def _put_text(memory: U8, item: int, start: int, end: int) -> int:
    store_word(memory, item, start)
    store_word(memory, item + 8, end - start)
    return item + 16


@helper
def _end_texts(memory: U8, texts: int, item: int) -> int:
    length = (item - load_word(memory, texts + ITEMS)) >> 4
    store_word(memory, TOP, texts)
    new_list(memory, length, 16)
    store_word(memory, texts + LENGTH, length)
    return texts


@helper
def split(memory: U8, at: int, size: int, separator: int, separator_size: int, cuts: int) -> int:
    """The separator is not empty. A negative number of cuts means no limit."""
    texts, end = _new_texts(memory, size + 1), at + size
    if texts < 0:
        return UNSETTLED
    item, byte = load_word(memory, texts + ITEMS), memory[separator]
    if separator_size == 1 and cuts < 0:
        for window in range(at, end, WINDOW):
            marks = bytes_between(memory, window, min(end - window, WINDOW), byte, byte)
            while marks:
                found = window + lowest_bit(marks)
                item, at = _put_text(memory, item, at, found), found + 1
                marks &= marks - 1
    else:
        while cuts and (found := find(memory, at, end - at, separator, separator_size)) >= 0:
            item, at, cuts = _put_text(memory, item, at, found), found + separator_size, cuts - 1
    return _end_texts(memory, texts, _put_text(memory, item, at, end))


@helper
def _space_at(memory: U8, at: int) -> int:
    """The size of the whitespace character that starts here, or 0."""
    byte = memory[at]
    if byte < 128:
        return 1 if 9 <= byte <= 13 or 28 <= byte <= 32 else 0
    return wide_space(memory, at) if byte == 0xC2 or 0xE1 <= byte <= 0xE3 else 0


@helper
def split_words(memory: U8, at: int, size: int, cuts: int) -> int:
    texts, end = _new_texts(memory, size // 2 + 1), at + size
    if texts < 0:
        return UNSETTLED
    item = load_word(memory, texts + ITEMS)
    while at < end and cuts < 0:  # A window at a time, for as long as no character is wide and no word long.
        count = min(end - at, WINDOW)
        if bytes_between(memory, at, count, 0xC2, 0xE3):
            break
        words = ~(bytes_between(memory, at, count, 9, 13) | bytes_between(memory, at, count, 28, 32))
        words &= (1 << count) - 1
        opens, closes = words & ~(words << 1), ~words & words << 1
        if at + count < end:
            closes &= (1 << count) - 1  # A word at the window's end may go on.
        while closes:
            item = _put_text(memory, item, at + lowest_bit(opens), at + lowest_bit(closes))
            opens, closes = opens & (opens - 1), closes & (closes - 1)
        if opens & 1:
            break
        at += lowest_bit(opens) if opens else count
    while at < end:
        if space := _space_at(memory, at):
            at += space
            continue
        start = at
        while at < end and not (cuts and _space_at(memory, at)):
            at += 1
        item, cuts = _put_text(memory, item, start, at), cuts - 1
    return _end_texts(memory, texts, item)


@helper
def _is_stripped(memory: U8, at: int, marks: int, marks_size: int) -> int:
    """The size of the character here if it is among the marks, or 0. A negative size means whitespace."""
    if marks_size < 0:
        return _space_at(memory, at)
    size = character_at(memory, at)[1]
    return size if find(memory, marks, marks_size, at, size) >= 0 else 0


@helper
def strip(
    memory: U8, at: int, size: int, marks: int, marks_size: int, left: int, right: int
) -> tuple[int, int]:
    end = at + size
    while left and at < end and (stripped := _is_stripped(memory, at, marks, marks_size)):
        at += stripped
    while right and at < end:
        last = end - 1
        while memory[last] & 0xC0 == 0x80:
            last -= 1
        if not _is_stripped(memory, last, marks, marks_size):
            break
        end = last
    return at, end - at


@helper
def strip_bytes(memory: U8, at: int, size: int, table: int, left: int, right: int) -> tuple[int, int]:
    """As `strip`, for the ASCII characters that have a 1 in the table."""
    end = at + size
    while left and at < end and memory[table + memory[at]]:
        at += 1
    while right and at < end and memory[table + memory[end - 1]]:
        end -= 1
    return at, end - at


@helper
def replace(
    memory: U8, at: int, size: int, old: int, old_size: int, new: int, new_size: int
) -> tuple[int, int]:
    """`old` is not empty."""
    end, result, length = at + size, load_word(memory, TOP), 0
    found = find(memory, at, size, old, old_size)
    if found < 0:
        return at, size
    while found >= 0:
        if append_text(memory, result, length, at, found - at) < 0:
            return UNSETTLED, 0
        if append_text(memory, result, length + found - at, new, new_size) < 0:
            return UNSETTLED, 0
        length, at = length + found - at + new_size, found + old_size
        found = find(memory, at, end - at, old, old_size)
    return append_text(memory, result, length, at, end - at), length + end - at


@helper
def join(memory: U8, separator: int, separator_size: int, texts: int) -> tuple[int, int]:
    items, length = load_word(memory, texts + ITEMS), load_word(memory, texts + LENGTH)
    size = separator_size * max(length - 1, 0)
    for item in range(items, items + 16 * length, 16):
        size += load_word(memory, item + 8)
    to = result = allocate(memory, size)
    if result >= 0:
        for item in range(items, items + 16 * length, 16):
            if separator_size and item > items:
                to = append_bytes(memory, to, memory, separator, separator_size)
            to = append_bytes(memory, to, memory, load_word(memory, item), load_word(memory, item + 8))
    return result, size


@helper
def repeat(memory: U8, at: int, size: int, times: int) -> tuple[int, int]:
    if times <= 0 or not size:
        return at, 0
    if times > load_word(memory, END) // size or (result := allocate(memory, size * times)) < 0:
        return UNSETTLED, 0
    for to in range(result, result + size * times, size):
        append_bytes(memory, to, memory, at, size)
    return result, size * times


@helper
def characters(memory: U8, at: int, size: int) -> int:
    texts, end = _new_texts(memory, size), at + size
    if texts < 0:
        return UNSETTLED
    item = load_word(memory, texts + ITEMS)
    while at < end:
        start, at = at, at + character_at(memory, at)[1]
        item = _put_text(memory, item, start, at)
    return _end_texts(memory, texts, item)


@helper
def properties(memory: U8, at: int, size: int, table: int) -> tuple[int, int]:
    """The bits that every character has, and those that any has."""
    every, some, end = (1 << 32) - 1, 0, at + size
    while at < end:
        code, width = character_at(memory, at)
        if (bits := look_up(memory, table, code)) < 0:
            return UNSETTLED, 0
        every, some, at = every & bits, some | bits, at + width
    return every, some


@helper
def change_case(memory: U8, at: int, size: int, first: int, later: int, classes: int) -> tuple[int, int]:
    """Map the first character by one table, and later ones by another.

    Given `classes`, the table of properties, each character after an uncased one counts as a first.
    """
    to = result = allocate(memory, 4 * size + 8)
    end, table = at + size, first
    if result < 0:
        return UNSETTLED, 0
    # Where all of it gets one case, ASCII is done eight letters at a time. `changed` is "A" or "a".
    changed = 97 if look_up(memory, first, 65) & 255 == 65 else 65
    while at < end:
        if first == later and not (word := load_bytes(memory, at, end - at)) & _HIGH_BITS:
            are_letters = (
                (word + (128 - changed) * _ONES) & ~(word + (128 - changed - 26) * _ONES) & _HIGH_BITS
            )
            store_word(memory, to, word ^ shift_down(are_letters, 2))
            to, at = to + min(end - at, 8), at + 8
            continue
        code, width = character_at(memory, at)
        entry, bits = look_up(memory, table, code), look_up(memory, classes, code) if classes else CASED
        if entry <= 0 or bits < 0:
            return UNSETTLED, 0
        store_word(memory, to, entry)
        to, at, table = to + (entry >> CASE_SIZE_SHIFT), at + width, later if bits & CASED else first
    store_word(memory, TOP, to)
    return result, to - result


@helper
def translate(memory: U8, at: int, size: int, table: int) -> tuple[int, int]:
    """The table is laid out as one of cases is. An entry of 0 deletes its character."""
    to = result = allocate(memory, 7 * size + 8)
    end = at + size
    while result >= 0 and at < end:
        code, width = character_at(memory, at)
        if (entry := look_up(memory, table, code)) < 0:
            return UNSETTLED, 0
        store_word(memory, to, entry)
        to, at = to + (entry >> CASE_SIZE_SHIFT), at + width
    if result >= 0:
        store_word(memory, TOP, to)
    return result, to - result


@helper
def write_character(memory: U8, to: int, code: int) -> int:
    """Returns where it ends."""
    if code < 0x80:
        memory[to] = code
        return to + 1
    size = 2 if code < 0x800 else 3 if code < 0x10000 else 4
    memory[to] = (0xF00 >> size & 0xFF) | code >> 6 * (size - 1)
    for i in range(1, size):
        memory[to + i] = 0x80 | (code >> 6 * (size - 1 - i) & 63)
    return to + size


@helper
def split_csv(memory: U8, at: int, size: int, delimiter: int) -> int:
    """One line as `csv.reader` reads it in Excel's dialect. It settles only well-formed quoting."""
    texts, end = new_list(memory, 16, 16), at + size
    for window in range(at, end, WINDOW):
        if bytes_between(memory, window, min(end - window, WINDOW), 10, 13):
            return UNSETTLED
    while size and at <= end:
        start, has_doubled_quote = at, 0
        if at < end and memory[at] == 34:
            while True:
                at = _find_byte(memory, at + 1, end, 34) + 1
                if at > end:
                    return UNSETTLED
                if at == end or memory[at] != 34:
                    break
                has_doubled_quote = at
            if at < end and memory[at] != delimiter:
                return UNSETTLED
            field, field_size = start + 1, at - start - 2
            if has_doubled_quote:
                field, field_size = replace(memory, field, field_size, has_doubled_quote - 1, 2, start, 1)
        else:
            at = _find_byte(memory, at, end, delimiter)
            field, field_size = start, at - start
        texts, at = add_text(memory, texts, field, field_size) if field >= 0 else UNSETTLED, at + 1
    return texts


@helper
def _find_byte(memory: U8, at: int, end: int, byte: int) -> int:
    for window in range(at, end, WINDOW):
        if marks := bytes_between(memory, window, min(end - window, WINDOW), byte, byte):
            return window + lowest_bit(marks)
    return end


@helper
def transliterate(memory: U8, at: int, size: int, table: int) -> tuple[int, int]:
    """Text with one byte for each character, as the table gives it. It is followed by each one's address."""
    length = count_characters(memory, at, size)
    result = allocate(memory, 9 * length + 8)
    if result < 0:
        return UNSETTLED, 0
    for i in range(length):
        code, width = character_at(memory, at)
        if (byte := look_up(memory, table, code)) < 0:
            return UNSETTLED, 0
        memory[result + i] = byte
        store_word(memory, result + length + 8 * i, at)
        at += width
    store_word(memory, result + 9 * length, at)
    return result, length
