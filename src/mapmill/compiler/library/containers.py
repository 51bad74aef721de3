"""Lists, dicts and sets: their storage, and the operations that the prelude builds the rest from."""

from __future__ import annotations

import contextlib
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from mapmill.compiler.emitter import OUT_OF_ROOM, Emitter, Label, UnreachableError, one_of
from mapmill.compiler.library.comparing import equal, hash_of
from mapmill.compiler.library.numbers import NUMBERS, exactly_real
from mapmill.compiler.library.registry import function, method
from mapmill.compiler.native import memory as native
from mapmill.compiler.native.dates import NAIVE
from mapmill.compiler.native.memory import BUCKETS, CAPACITY, DELETED, HASH, ITEMS, KEY, LENGTH, NEXT
from mapmill.compiler.native.sorting import sort_keys
from mapmill.compiler.types import (
    DATE,
    DATETIME,
    FLOAT,
    NEVER,
    NONE,
    NOTHING,
    STR,
    TIMEDELTA,
    Cell,
    DictOf,
    InstanceOf,
    ListOf,
    Scalar,
    TupleOf,
    Type,
    Value,
    is_parsed_json,
    is_same,
    number,
)
from mapmill.kernels import ir
from mapmill.kernels.ir import Word

DICTS = dict, Counter, defaultdict, OrderedDict
SETS = set, frozenset
#: A fact: somewhere, a list or dict that was parsed from JSON is changed.
CHANGES_JSON = "changes JSON"


def cell_of(sequence: Value) -> Cell:
    assert isinstance(sequence.kind, ListOf)
    return sequence.kind.items


def length_of(out: Emitter, container: Value) -> Word:
    return out.load(container.word + LENGTH)


def note_change(out: Emitter, container: Value) -> None:
    if is_parsed_json(container.kind):
        out.facts.note(CHANGES_JSON)


# Lists


def new_list(out: Emitter, capacity: Word = 8, cell: Cell | None = None) -> Value:
    cell = cell or out.cell("items")
    address = out.allocate(native.LIST_BYTES + capacity * out.late(lambda: 8 * cell.kind.words))
    out.store_words(address, [0, address + native.LIST_BYTES, capacity, 0])
    return Value(ListOf(cell), [address])


def list_of(out: Emitter, items: Iterable[Value]) -> Value:
    made = new_list(out, len(given := list(items)) or 8)
    for item in given:
        append(out, made, item)
    return made


def list_of_texts(out: Emitter, address: Word) -> Value:
    """A list that a helper has made. It is copied if other things than text are ever put in it."""
    texts, cell = Value(ListOf(Cell(STR, is_fixed=True)), [address]), out.cell("texts")
    out.facts.admit(cell, STR)
    if cell.kind is STR:
        return Value(ListOf(cell), [address])
    copy = new_list(out, length_of(out, texts), cell)
    with out.code.loop(length_of(out, texts)) as index, out.may_end():
        out.store_words(item_address(out, copy, index), out.stored(item_at(out, texts, index), cell))
    out.store(copy.word + LENGTH, length_of(out, texts))
    return copy


def item_address(out: Emitter, sequence: Value, index: Word) -> Word:
    return out.load(sequence.word + ITEMS) + index * (8 * cell_of(sequence).kind.words)


def item_at(out: Emitter, sequence: Value, index: Word) -> Value:
    """The caller has checked the index."""
    return out.load_value(item_address(out, sequence, index), cell_of(sequence).kind)


def exactly(out: Emitter, sequence: Value, count: int) -> list[Value]:
    """The items of a list. The record falls back if it has more or fewer."""
    out.fall_back_if(out.code.differ(length_of(out, sequence), count), f"it expected {count} items here")
    return [item_at(out, sequence, place) for place in range(count)]


def index_of(out: Emitter, index: Value) -> Word:
    """NumPy's integers will do too."""
    return out.integer(out.plain(index, bools=False))


def checked_index(out: Emitter, index: Word, length: Word) -> Word:
    index = out.code.select(index < 0, index + length, index)
    out.raise_if(out.code.outside(index, length), IndexError)
    return index


def set_item(out: Emitter, sequence: Value, index: Value, value: Value) -> None:
    place = checked_index(out, index_of(out, index), length_of(out, sequence))
    words = out.stored(value, cell_of(sequence))
    out.store_words(item_address(out, sequence, place), words)
    note_change(out, sequence)


@method(list, "append")
def append(out: Emitter, sequence: Value, item: Value, /) -> None:
    words, length = out.stored(item, cell_of(sequence)), length_of(out, sequence)
    with out.code.when(out.code.equal(length, out.load(sequence.word + CAPACITY)), is_rare=True):
        out.settled(native.grow_list, sequence.word, 8 * len(words))
    out.store_words(item_address(out, sequence, length), words)
    out.store(sequence.word + LENGTH, length + 1)
    note_change(out, sequence)


@function("prelude.shorten")
def _shorten(out: Emitter, sequence: Value, length: Value) -> None:
    sequence = out.expect(sequence, list)
    out.fall_back_if(out.code.outside(out.integer(length), length_of(out, sequence) + 1), OUT_OF_ROOM)
    out.store(sequence.word + LENGTH, out.integer(length))
    note_change(out, sequence)


def _key_fields(kind: Type) -> int:
    return sum(map(_key_fields, kind.items)) if isinstance(kind, TupleOf) else 1


def _is_flat(kind: Type) -> bool:
    if isinstance(kind, TupleOf):
        return kind.python.__lt__ is tuple.__lt__ and all(map(_is_flat, kind.items))  # type: ignore[operator]
    return all(isinstance(getattr(member, "plain", member), Scalar) for member in kind.members)


def _is_totally_ordered(kind: Type) -> bool:
    """Only then does every way of sorting give the same result."""

    def of_one(one: Type) -> bool:
        if isinstance(one, ListOf):
            return is_parsed_json(one) or _is_totally_ordered(one.items.kind)
        if isinstance(one, TupleOf | InstanceOf):
            methods = (getattr(one.python, name) for name in ("__lt__", "__gt__", "__eq__"))
            is_users = any(
                hasattr(each, "__code__") and each.__code__.co_filename != "<string>" for each in methods
            )
            parts = one.items if isinstance(one, TupleOf) else [cell.kind for cell in one.fields.values()]
            return not is_users and all(map(_is_totally_ordered, parts))
        return one.python not in SETS

    return all(map(of_one, kind.members))


@function("prelude.has_flat_keys")
def _has_flat_keys(out: Emitter, keys: Value) -> Value:
    """Whether they are scalars or tuples of one shape, which `sort_by` takes."""
    if not _is_totally_ordered(cell_of(keys).kind):
        out.fall_back("sorting sets, or objects with comparisons of their own, is not compiled")
    return number(_is_flat(cell_of(keys).kind))


def _write_key(out: Emitter, address: Word, key: Value, is_field: bool) -> Word:
    """As `native.sorting` takes it. Returns where it ends."""
    code = out.code
    if isinstance(key.kind, TupleOf):
        for item in key.items():
            address = _write_key(out, address, item, True)
        return address

    def write(one: Value) -> None:
        if one.kind in NUMBERS and FLOAT in key.kind.members:
            x = exactly_real(out, one) + 0.0  # The sum makes -0.0 equal to 0.0.
            out.fall_back_if(code.differ(x, x), "it sorts a NaN")
            bits = code.bits_of(x)
            words = [bits ^ (bits >> 63 & (2**63 - 1)), -1]
        elif one.kind in (*NUMBERS, DATE, TIMEDELTA):
            words = [one.word, -1 if one.kind in NUMBERS else -2 if one.kind is DATE else -3]
        elif one.kind is DATETIME:
            words = [one.word - one.words[1], code.select(code.equal(one.words[1], NAIVE), -4, -5)]
        elif one.kind is STR or (one.kind is NONE and is_field):
            words = list(one.words) or [0, -6]
        else:
            out.fall_back(f"sorting by {one_of(one.kind)} is not compiled")
        out.store_words(address, words)

    out.dispatch(key := out.plain(key), write)
    return address + 16


@function("prelude.sort_by")
def _sort_by(out: Emitter, items: Value, keys: Value, is_reversed: Value) -> None:
    """Sort a list in place, by a list of keys that is as long."""
    code, count = out.code, length_of(out, items)
    out.fall_back_if(code.differ(count, length_of(out, keys)), "a key function changes the list")
    if NEVER in (cell_of(items).kind, cell_of(keys).kind) or not _key_fields(cell_of(keys).kind):
        return
    key_bytes, item_kind = 16 * _key_fields(cell_of(keys).kind), cell_of(items).kind
    stride = key_bytes + 8 * item_kind.words
    rows = out.allocate(count * stride)
    with code.loop(count) as index, out.may_end():
        end = _write_key(out, rows + index * stride, item_at(out, keys, index), False)
        out.store_words(end, item_at(out, items, index).words)
    problem = "it sorts values of unlike kinds"
    order = out.settled(sort_keys, rows, count, key_bytes, stride, out.integer(is_reversed), problem=problem)
    with code.loop(count) as index, out.may_end():
        item = out.load_value(out.load(order + 16 * index + 8) + key_bytes, item_kind)
        out.store_words(item_address(out, items, index), item.words)
    note_change(out, items)


@function("prelude.as_tuple")
def _as_tuple(out: Emitter, items: Value) -> Value:
    """A tuple of any length is a list that nothing changes. So nothing else may refer to this list."""
    return Value(ListOf(cell_of(items), tuple), items.words)


# Dicts and sets


def entry_bytes(kind: Any) -> int:
    return int(KEY + 8 * (kind.keys.kind.words + kind.values.kind.words))


def new_dict(out: Emitter, python: type = dict, factory: Any = None) -> Value:
    kind = DictOf(out.cell("keys"), out.cell("values"), python, factory)
    return Value(kind, [out.settled(native.new_dict, 8, out.late(lambda: entry_bytes(kind)))])


def key_of(out: Emitter, table: Value, entry: Word) -> Value:
    assert isinstance(table.kind, DictOf)
    return out.load_value(entry + KEY, table.kind.keys.kind)


def value_of(out: Emitter, table: Value, entry: Word) -> Value:
    assert isinstance(table.kind, DictOf)
    return out.load_value(entry + KEY + 8 * table.kind.keys.kind.words, table.kind.values.kind)


def find(out: Emitter, table: Value, key: Value) -> tuple[Word, Word]:
    """The address of the key's entry or 0, and its hash."""
    code, hashed, done = out.code, hash_of(out, key), Label(out)
    bucket = out.load(table.word + BUCKETS) + 8 * (hashed & (out.load(table.word + CAPACITY) - 1))
    cursor, head = code.slot(out.load(bucket)), code.new_block()
    code.enter(head)
    entry = cursor.get()
    done.jump_if(code.equal(entry, 0), out.of_int(0))
    cursor.set(out.load(entry + NEXT))
    code.leave_if(code.differ(out.load(entry + HASH), hashed), head)
    with contextlib.suppress(UnreachableError):
        done.jump_if(equal(out, key_of(out, table, entry), key), out.of_int(entry))
        code.jump(head)
    return done.place().word, hashed


def put(out: Emitter, table: Value, key: Value, value: Value = NOTHING) -> None:
    assert isinstance(table.kind, DictOf)
    key_words, value_words = out.stored(key, table.kind.keys), out.stored(value, table.kind.values)
    found, hashed = find(out, table, key)
    entry = out.code.slot(found)
    with out.code.when(out.code.equal(found, 0)):
        entry.set(made := out.settled(native.new_entry, table.word, hashed, entry_bytes(table.kind)))
        out.store_words(made + KEY, key_words)
    out.store_words(entry.get() + KEY + 8 * len(key_words), value_words)
    note_change(out, table)


def look_up(
    out: Emitter, table: Value, key: Value, otherwise: Callable[[], Value], removes: bool = False
) -> Value:
    entry = find(out, table, key)[0]

    def found() -> Value:
        if removes:
            out.store(entry + HASH, DELETED)
            out.store(table.word + LENGTH, length_of(out, table) - 1)
            out.store(table.word + native.REMOVALS, out.load(table.word + native.REMOVALS) + 1)
            note_change(out, table)
        return value_of(out, table, entry)

    return out.choose(out.code.differ(entry, 0), found, otherwise)


@method(set, "add")
def _add(out: Emitter, table: Value, key: Value, /) -> None:
    put(out, table, key)


@method(DICTS, "get")
def _get(out: Emitter, table: Value, key: Value, default: Value = NOTHING, /) -> Value:
    return look_up(out, table, key, lambda: default)


@method(DICTS, "pop")
def pop(out: Emitter, table: Value, key: Value, default: Value | None = None, /) -> Value:
    return look_up(out, table, key, lambda: default or out.raise_error(KeyError), removes=True)


@method(set, "remove")
def _remove(out: Emitter, table: Value, key: Value, /) -> None:
    pop(out, table, key)


@method(set, "discard")
def _discard(out: Emitter, table: Value, key: Value, /) -> None:
    pop(out, table, key, NOTHING)


@function("prelude.empty_like")
def _empty_like(out: Emitter, table: Value) -> Value:
    kind: Any = (table := out.expect(table, DictOf)).kind
    return new_dict(out, kind.python, kind.factory)


def as_texts(out: Emitter, items: Value) -> ir.Word:
    """The address of a list of text, for a helper to read."""
    if not (isinstance(items.kind, ListOf) and is_same(items.kind.items.kind, STR)):
        items = out.run_prelude("list_of_texts", items)
    return items.word
