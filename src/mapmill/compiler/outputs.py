"""Write values to columns: `write` writes the code, and `Drain` makes columns of what that code has written.

Where a row's text, items or variant start is found in the entry that the row before it left. So a record's
rows are taken back by resetting one count.
"""

from __future__ import annotations

import enum
import functools
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from mapmill.columns import (
    Bytes,
    Column,
    Dates,
    Datetimes,
    Dicts,
    Lists,
    Mixed,
    Nulls,
    Numbers,
    Text,
    Timedeltas,
    Tuples,
)
from mapmill.columns.classes import token_of
from mapmill.columns.converted import FACTORY_NUMBERS, Converted
from mapmill.columns.instances import Instances, is_just_its_dict, is_named_tuple
from mapmill.compiler.buffer import Buffer
from mapmill.compiler.emitter import Emitter, one_of
from mapmill.compiler.inputs import load_field
from mapmill.compiler.library import containers, objects
from mapmill.compiler.library.iterators import View, iterate
from mapmill.compiler.library.primitives import json_text
from mapmill.compiler.native.dates import NAIVE
from mapmill.compiler.native.memory import ITEMS, LAST_STAMP, SOURCE, SOURCE_SIZE, STAMP, WANTS_OUTPUT
from mapmill.compiler.shapes import ELEMENTS, Head, Shape, Variant
from mapmill.compiler.types import (
    BOOL,
    DATE,
    DATETIME,
    DECIMAL,
    FLOAT,
    INT,
    NONE,
    NP_BOOL,
    NP_FLOAT,
    NP_INT,
    STR,
    TIMEDELTA,
    ArrayOf,
    DictOf,
    InstanceOf,
    ListOf,
    MemberOf,
    NumpyNumber,
    RowOf,
    TupleOf,
    Type,
    Value,
    is_parsed_json,
    number,
    static,
)
from mapmill.kernels.ir import Word

_SCALARS = NONE, BOOL, INT, FLOAT, STR, DATE, DATETIME, TIMEDELTA, DECIMAL, NP_BOOL, NP_FLOAT, NP_INT
_WIDEST_RECORD, _MOST_LENGTHS = 64, 16


def _mutable_parts(kind: Type) -> int:
    """How many mutable objects a value may hold, if it is 0 or 1. A parsed JSON value counts as one."""

    def of_one(one: Type) -> int:
        if isinstance(one, TupleOf):
            return sum(map(_mutable_parts, one.items))
        if isinstance(one, InstanceOf):
            inner = [cell.kind for cell in one.fields.values()]
        elif isinstance(one, ListOf | DictOf) and not is_parsed_json(one):
            inner = [(one.items if isinstance(one, ListOf) else one.values).kind]
        else:
            return one not in _SCALARS and not isinstance(one, MemberOf)
        return 1 + any(member not in _SCALARS for each in inner for member in each.members)

    return max(map(of_one, kind.members), default=0)


def _factory_number(kind: Any) -> int | None:
    """Columns can hold a defaultdict only if its factory is one of a few built-in classes."""
    return FACTORY_NUMBERS.get(kind.factory and kind.factory.identity)


class Writer:
    """Writes the code for one yield."""

    def __init__(self, out: Emitter, fields: list[Value], is_shuffled: bool) -> None:
        """If `is_shuffled`, the first field is a key to be sorted, which not every value can be."""
        self._out, self._is_shuffled = out, is_shuffled
        #: A value that holds one object twice comes back so from a pickle, but not from columns.
        self._stamp: Word = 0
        if sum(_mutable_parts(field.kind) for field in fields[is_shuffled:]) > 1:  # A key has none.
            self._stamp = out.load(LAST_STAMP) + 1
            out.store(LAST_STAMP, self._stamp)

    def need_room(self, level: object, end: Word) -> None:
        """`level` is the owner of a capacity, which all arrays with one entry for each of its rows share."""
        out, capacity = self._out, self._out.data.word(level, "capacity")
        with out.code.when(end > out.load(capacity), is_rare=True), out.may_end():
            out.store(WANTS_OUTPUT, capacity)
            out.fall_back_if(True, "one record yields more than compiled code may hold")

    def _entry(self, owner: object, name: str, level: object, row: Word) -> Word:
        return self._out.load(self._out.data.stream(owner, name, level, 8)) + 8 * row

    def _extend(self, variant: Variant, level: object, row: Word, size: Word) -> Word:
        """Give a row this many bytes or items, and return where they start."""
        start = self._out.load(entry := self._entry(variant, "offsets", level, row))
        self.need_room(variant, start + size)
        self._out.store(entry + 8, start + size)
        return start

    def write_fields(self, shape: Shape, level: object, row: Word, fields: list[Value]) -> None:
        head = Head("tuple", len(fields))
        variant = shape.variants.setdefault(head, Variant(head))
        for place, field in enumerate(fields):
            self._write(variant.part(place), level, row, field, self._is_shuffled and not place)

    def _write(self, shape: Shape, level: object, row: Word, value: Value, is_key: bool) -> None:
        out = self._out

        def of_one(one: Value) -> None:
            variant, position = self._variant(shape, one, is_key), row
            if len(shape.variants) > 1:
                out.store(self._entry(shape, "tags", level, row), list(shape.variants).index(variant.head))
                for each in shape.variants.values():
                    before = out.load(entry := self._entry(each, "rows before", level, row))
                    out.store(entry + 8, before + 1 if each is variant else before)
                    position = before if each is variant else position
            with out.within(site=out.site_of(variant)):
                self._write_variant(variant, level, position, one, is_key)

        out.dispatch(value, of_one)

    def _variant(self, shape: Shape, value: Value, is_key: bool) -> Variant:
        kind, python, head = value.kind, value.kind.python, None
        if kind in _SCALARS:
            head = Head(kind)
        elif isinstance(kind, TupleOf) and kind.items and (python is tuple or is_named_tuple(python)):
            head = Head("tuple", len(kind.items)) if python is tuple else Head("instance", token_of(python))
        elif python is tuple and isinstance(kind, ListOf):
            head = Head("container", tuple)
        elif is_key:
            pass
        elif isinstance(kind, ArrayOf):
            head = next((Head("array", each) for each in ELEMENTS if ELEMENTS[each] is kind.element), None)
        elif isinstance(kind, RowOf):
            head = Head("row", kind.names)
        elif isinstance(kind, MemberOf) or (
            isinstance(kind, InstanceOf) and is_just_its_dict(python) and kind.fields
        ):
            head = Head("instance", token_of(python))
        elif is_parsed_json(kind):
            head = Head("json", python is dict and not self._is_shuffled)
        elif python is defaultdict and (made_by := _factory_number(kind)) is not None:
            head = Head("defaultdict", made_by)
        elif python in (list, dict, set, frozenset, Counter):
            head = Head("list") if python is list else Head("container", python)
        if not head:
            self._out.fall_back(f"yielding {one_of(kind)}{' as a key' * is_key} is not compiled")
        if head not in shape.variants:
            shape.variants[head] = Variant(head, python)
            self._out.facts.has_changed |= len(shape.variants) > 1
        return shape.variants[head]

    def _write_variant(self, variant: Variant, level: object, row: Word, value: Value, is_key: bool) -> None:
        out, kind = self._out, value.kind
        if variant.head.form == "json":
            value = self._json_text(value)
        if kind is DECIMAL:
            value = out.run_prelude("text_of_decimal", value)
        if value.kind is STR:
            return self._write_text(variant, level, row, *value.words)
        if kind in _SCALARS:
            for name, word in zip(("numbers", "zones"), value.words):
                out.store(self._entry(variant, name, level, row), word)
            return None
        if isinstance(kind, ListOf | DictOf | InstanceOf | ArrayOf) and kind.python is not tuple:
            self._meet(value.word + (objects.OBJECT_STAMP if isinstance(kind, InstanceOf) else STAMP))
        if isinstance(kind, ArrayOf):
            size = 8 * containers.length_of(out, value)
            return self._write_text(variant, level, row, out.load(value.word + ITEMS), size)
        if isinstance(kind, ListOf | DictOf):
            return self._write_items(variant, level, row, value, is_key)
        fields: dict[Any, Value]
        if isinstance(kind, RowOf):
            if type(self._stamp) is not int:  # A row has nowhere to keep a stamp.
                out.need_rows_as_dicts()
            fields = {name: load_field(out, value, name) for name in kind.names}
        elif isinstance(kind, InstanceOf):
            fields = dict(zip(kind.fields, objects.field_values(out, value, kind.fields)))
        elif isinstance(kind, MemberOf):
            fields = {None: out.of_int(value.word)}
        else:
            fields = dict(enumerate(value.items()))
        for name, field in fields.items():
            self._write(variant.part(name), level, row, field, is_key)
        return None

    def _meet(self, stamp_address: Word) -> None:
        if type(self._stamp) is not int:
            out = self._out
            out.fall_back_if(
                out.code.equal(out.load(stamp_address), self._stamp), "a value holds one object twice"
            )
            out.store(stamp_address, self._stamp)

    def _json_text(self, value: Value) -> Value:
        out = self._out
        written = functools.partial(json_text, out, value, number(False), number(False), self._stamp)
        may_differ = type(self._stamp) is not int or out.facts.holds(containers.CHANGES_JSON)
        if may_differ or value.kind.python is list or not self._is_shuffled:
            return written()
        source = Value(STR, [out.load(value.word + word) for word in (SOURCE, SOURCE_SIZE)])
        return out.choose(source.word > 0, lambda: source, written)

    def _write_text(self, variant: Variant, level: object, row: Word, at: Word, size: Word) -> None:
        out, code = self._out, self._out.code
        to = self._extend(variant, level, row, size) + out.load(out.data.stream(variant, "text", variant, 1))
        done, again = code.slot(0), code.new_block()
        code.enter(again)
        offset = done.get()
        out.store(to + offset, out.load(at + offset, "<32 x i8>"), "<32 x i8>")
        done.set(offset + 32)
        code.leave_if(offset + 32 < size, again)

    def _write_items(self, variant: Variant, level: object, row: Word, value: Value, is_key: bool) -> None:
        out = self._out
        position = out.code.slot(self._extend(variant, level, row, containers.length_of(out, value)))
        if value.kind.python in containers.DICTS:
            value = static(View(value, "items"))
        # A set is rebuilt in the order in which it is written, which must be as in `converted._set_state`.
        elif isinstance(value.kind, DictOf) and STR in (members := value.kind.keys.kind).members:
            if members is not STR:
                out.fall_back("yielding a set of both strings and other values is not compiled")
            value = out.run_prelude("sorted_", value)
        items = iterate(out, value)

        def write_item(item: Value) -> None:
            self._write(variant.part(None), variant, at := position.get(), item, is_key)
            position.set(at + 1)

        items.each(out, write_item)


class Drain:
    """Copies what compiled code has written into columns."""

    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer

    def _array(self, owner: object, name: str) -> Any:
        return self._buffer.array_at(self._buffer.data.word_if_used(owner, name))

    def column(self, shape: Shape, rows: int) -> Any:
        variants = list(shape.variants.values())
        if not rows or len(variants) == 1:
            return self._variant(variants[0], rows) if rows else Nulls(0)
        counts = [int(self._array(each, "rows before")[rows]) for each in variants]
        parts = [self._variant(each, count) if count else Nulls(0) for each, count in zip(variants, counts)]
        return Mixed.of(self._array(shape, "tags")[:rows].copy(), parts)

    def _variant(self, variant: Variant, rows: int) -> Any:
        form, python = variant.head.form, variant.python
        if form is NONE:
            return Nulls(rows)
        if isinstance(form, Type) and form not in (STR, DECIMAL):
            numbers = self._array(variant, "numbers")[:rows].copy()
            if form is DATETIME:
                return _datetimes(numbers, self._array(variant, "zones")[:rows])
            if form in (DATE, TIMEDELTA):
                return Dates(numbers) if form is DATE else Timedeltas(numbers)
            plain = form.plain if isinstance(form, NumpyNumber) else form
            made = Numbers(
                numbers.view(np.float64) if plain is FLOAT else numbers > 0 if plain is BOOL else numbers
            )
            return made if plain is form else Converted(python, made)
        if form == "instance" and issubclass(python, enum.Enum):
            return Instances(python, self.column(variant.part(None), rows))
        if form in ("tuple", "row", "instance"):
            fields: Column = Tuples(*(self.column(part, rows) for part in variant.parts.values()))
            if form == "row" or (form == "instance" and not is_named_tuple(python)):
                fields = Dicts(list(variant.parts), fields)  # type: ignore[arg-type]
            return Instances(python, fields) if form == "instance" else fields
        offsets = self._array(variant, "offsets")[: rows + 1].copy()
        if form == "array":
            data = Bytes.from_offsets(self._array(variant, "text")[: offsets[-1]].copy(), offsets)
            sizes = Tuples(Numbers(np.diff(offsets) >> 3))
            return Converted(python, Tuples(Text.repeat(variant.head.detail, rows), sizes, data))
        if form in (STR, DECIMAL, "json"):
            text = Text.from_offsets(self._array(variant, "text")[: offsets[-1]].copy(), offsets)
            if form != "json":
                return text if form is STR else Converted(python, text)
            from mapmill.formats.json.columns import CompactJsonObjects, JsonValues

            return CompactJsonObjects(text) if variant.head.detail else JsonValues(text)
        lists: Lists[Any] = Lists.unchecked(offsets, self.column(variant.part(None), int(offsets[-1])))
        if python is tuple:
            return _tuples(lists)
        if python is defaultdict:
            return Converted(python, Tuples(Numbers(np.full(rows, variant.head.detail)), _dicts(lists)))
        if python in (dict, Counter):
            return _dicts(lists) if python is dict else Converted(Counter, _dicts(lists))
        return lists if python is list else Converted(python, lists)


def _datetimes(micros: Any, zones: Any) -> Any:
    is_aware = zones != NAIVE
    return Mixed.of(is_aware, [Datetimes(micros[~is_aware]), Datetimes(micros[is_aware], zones[is_aware])])


def _fields(items: Column, starts: Any, width: int) -> Tuples:
    return Tuples(*(items.take(starts + field) for field in range(width)))


def _tuples(lists: Lists[Any]) -> Any:
    """Tuples whose length was not known while compiling."""
    lengths = lists.lengths()
    distinct = np.flatnonzero(np.bincount(np.minimum(lengths, _WIDEST_RECORD)))
    if len(distinct) > _MOST_LENGTHS or distinct[0] == 0 or distinct[-1] == _WIDEST_RECORD:
        return Converted(tuple, lists)
    parts = [_fields(lists.items, lists.offsets[:-1][lengths == width], width) for width in distinct.tolist()]
    return Mixed.of(np.searchsorted(distinct, lengths), [*parts])


def _dicts(lists: Lists[Any]) -> Column:
    """Dicts as records if they all have the same names, since the formats write those fastest."""
    width, items = int(lists.offsets[1]), lists.items
    if (
        0 < width <= _WIDEST_RECORD
        and (lists.lengths() == width).all()
        and isinstance(names := items.fields[0], Text)
    ):
        data, bounds = names.contiguous()
        first = data[: bounds[width]]
        is_regular = (np.diff(bounds).reshape(-1, width) == np.diff(bounds[: width + 1])).all()
        if is_regular and (data.reshape(len(lists), len(first)) == first).all():
            return Dicts(names[:width].to_list(), _fields(items.fields[1], lists.offsets[:-1], width))
    return Converted(dict, lists)
