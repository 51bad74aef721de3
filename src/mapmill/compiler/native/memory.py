"""The one buffer in which compiled code keeps everything, and the lists and dicts in it.

An address is an offset into that buffer, and text is an address and a size in bytes of valid UTF-8. What a
record builds goes in the arena at the buffer's end, which is emptied for the next record. A helper that
cannot settle its case returns a negative address, and the record falls back to the interpreter.
"""

from __future__ import annotations

from mapmill.kernels.intrinsics import append_bytes, load_word, store_word
from mapmill.kernels.kernel import U8, helper, rare_helper

#: The buffer's first words: the arena's start, first free byte and end, and what the code asks Python for.
ARENA, TOP, END, WANTS_ROOM, WANTS_TABLE, WANTS_PAGE, WANTS_OUTPUT, LAST_STAMP = range(0, 64, 8)
HEADER_BYTES = 64
#: Helpers read and scribble this far past the bytes that they mean.
SLACK = 128
UNSETTLED = -1

#: The words of a list. STAMP names the last yield that held it, to notice one that is in a value twice.
LENGTH, ITEMS, CAPACITY, STAMP = range(0, 32, 8)
LIST_BYTES = 32
#: The further words of a deque: its maxlen, and how often it has been changed.
LONGEST, CHANGES, DEQUE_BYTES = 32, 40, 48
#: The further words of a dict or set. SOURCE is the JSON text that it was parsed from, or 0.
USED, BUCKETS, SOURCE, SOURCE_SIZE, REMOVALS = range(32, 72, 8)
DICT_BYTES = 72
#: The words of a dict's entry, before its key and value. Entries lie in the order of insertion.
HASH, NEXT, KEY = range(0, 24, 8)
DELETED = -1

#: A character table has ASCII's entries, then the address of each page of 256 that has been asked for.
ASCII_BYTES = 128 * 8
TABLE_BYTES = ASCII_BYTES + (0x110000 >> 8) * 8


@helper
def allocate(memory: U8, size: int) -> int:
    top = load_word(memory, TOP)
    if size < 0 or size > load_word(memory, END) - top:
        store_word(memory, WANTS_ROOM, 1)
        return UNSETTLED
    store_word(memory, TOP, top + size)
    return top


@helper
def append_text(memory: U8, at: int, size: int, more: int, more_size: int) -> int:
    """The address of both texts joined. Text that ends the arena grows in place, which is cheap."""
    if at + size != load_word(memory, TOP):
        moved = allocate(memory, size)
        if moved < 0:
            return UNSETTLED
        append_bytes(memory, moved, memory, at, size)
        at = moved
    if allocate(memory, more_size) < 0:
        return UNSETTLED
    append_bytes(memory, at + size, memory, more, more_size)
    return at


@helper
def new_list(memory: U8, capacity: int, item_bytes: int) -> int:
    at = allocate(memory, LIST_BYTES + capacity * item_bytes)
    if at >= 0:
        store_word(memory, at + LENGTH, 0)
        store_word(memory, at + ITEMS, at + LIST_BYTES)
        store_word(memory, at + CAPACITY, capacity)
        store_word(memory, at + STAMP, 0)
    return at


@rare_helper
def grow_list(memory: U8, at: int, item_bytes: int) -> int:
    capacity, items = load_word(memory, at + CAPACITY), load_word(memory, at + ITEMS)
    extra = max(capacity, 8)
    if items + capacity * item_bytes != load_word(memory, TOP):
        items = append_text(memory, items, capacity * item_bytes, 0, 0)
    if items < 0 or allocate(memory, extra * item_bytes) < 0:
        return UNSETTLED
    store_word(memory, at + ITEMS, items)
    store_word(memory, at + CAPACITY, capacity + extra)
    return 0


@helper
def new_item(memory: U8, at: int, item_bytes: int) -> int:
    """Lengthen a list by one item, and return that item's address."""
    length = load_word(memory, at + LENGTH)
    if length == load_word(memory, at + CAPACITY) and grow_list(memory, at, item_bytes) < 0:
        return UNSETTLED
    store_word(memory, at + LENGTH, length + 1)
    return load_word(memory, at + ITEMS) + length * item_bytes


@helper
def add_text(memory: U8, texts: int, at: int, size: int) -> int:
    """Append to a list of texts, which may itself have failed."""
    item = new_item(memory, texts, 16) if texts >= 0 else UNSETTLED
    if item < 0:
        return UNSETTLED
    store_word(memory, item, at)
    store_word(memory, item + 8, size)
    return texts


@helper
def new_dict(memory: U8, capacity: int, entry_bytes: int) -> int:
    """It has a bucket for each entry, so `capacity` is a power of two."""
    at = allocate(memory, DICT_BYTES + capacity * (entry_bytes + 8))
    if at >= 0:
        for word in range(DICT_BYTES // 8 + capacity):
            store_word(memory, at + 8 * word, 0)
        store_word(memory, at + BUCKETS, at + DICT_BYTES)
        store_word(memory, at + ITEMS, at + DICT_BYTES + 8 * capacity)
        store_word(memory, at + CAPACITY, capacity)
    return at


@helper
def bucket_of(memory: U8, at: int, hashed: int) -> int:
    return load_word(memory, at + BUCKETS) + 8 * (hashed & (load_word(memory, at + CAPACITY) - 1))


@helper
def _link_entry(memory: U8, at: int, hashed: int, entry_bytes: int) -> int:
    used, bucket = load_word(memory, at + USED), bucket_of(memory, at, hashed)
    entry = load_word(memory, at + ITEMS) + used * entry_bytes
    store_word(memory, entry + HASH, hashed)
    store_word(memory, entry + NEXT, load_word(memory, bucket))
    store_word(memory, bucket, entry)
    store_word(memory, at + USED, used + 1)
    return entry


@rare_helper
def _grow_dict(memory: U8, at: int, entry_bytes: int) -> int:
    entries, used = load_word(memory, at + ITEMS), load_word(memory, at + USED)
    capacity = used * (4 if 2 * load_word(memory, at + LENGTH) > used else 1)
    larger = new_dict(memory, capacity, entry_bytes)
    if larger < 0:
        return UNSETTLED
    store_word(memory, at + ITEMS, load_word(memory, larger + ITEMS))
    store_word(memory, at + BUCKETS, load_word(memory, larger + BUCKETS))
    store_word(memory, at + CAPACITY, capacity)
    store_word(memory, at + USED, 0)
    for old in range(entries, entries + used * entry_bytes, entry_bytes):
        if load_word(memory, old + HASH) != DELETED:
            entry = _link_entry(memory, at, load_word(memory, old + HASH), entry_bytes)
            for word in range(KEY, entry_bytes, 8):
                store_word(memory, entry + word, load_word(memory, old + word))
    return 0


@helper
def new_entry(memory: U8, at: int, hashed: int, entry_bytes: int) -> int:
    """Add an entry for a key that the dict lacks, and return its address. Other entries may move."""
    is_full = load_word(memory, at + USED) == load_word(memory, at + CAPACITY)
    if is_full and _grow_dict(memory, at, entry_bytes) < 0:
        return UNSETTLED
    store_word(memory, at + LENGTH, load_word(memory, at + LENGTH) + 1)
    return _link_entry(memory, at, hashed, entry_bytes)


@helper
def look_up(memory: U8, table: int, code: int) -> int:
    """A character's entry in a table. If its page is missing, this asks Python for it and fails."""
    if code < 128:
        return load_word(memory, table + 8 * code)
    page = load_word(memory, table + ASCII_BYTES + 8 * (code >> 8))
    if not page:
        store_word(memory, WANTS_TABLE, table)
        store_word(memory, WANTS_PAGE, code >> 8)
        return UNSETTLED
    return load_word(memory, page + 8 * (code & 255))
