"""Read values from columns: `load` writes the code, and `Binding` points that code at a batch.

The code knows only the variants of its shape. A record that holds any other is marked, and falls back.
"""

from __future__ import annotations

import enum
import functools
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapmill.columns import (
    Bytes,
    Column,
    Dates,
    Datetimes,
    Lists,
    Mixed,
    Numbers,
    Text,
    Timedeltas,
    Tuples,
    concat,
)
from mapmill.columns.building import without_fields
from mapmill.columns.converted import Converted
from mapmill.columns.instances import is_named_tuple
from mapmill.columns.mixed import variants_of
from mapmill.compiler.buffer import Buffer
from mapmill.compiler.emitter import ROWS_AS_DICTS, Emitter, Label
from mapmill.compiler.library import arrays, containers, decimals, enums, objects
from mapmill.compiler.library.iterators import Indexed
from mapmill.compiler.library.text import load_json
from mapmill.compiler.native.dates import NAIVE
from mapmill.compiler.native.memory import LENGTH, LIST_BYTES
from mapmill.compiler.shapes import ELEMENTS, MAP, Head, Shape, Variant, head_of, part_of
from mapmill.compiler.types import (
    BOOL,
    DATETIME,
    DECIMAL,
    NONE,
    NOTHING,
    NP_BOOL,
    STR,
    DictOf,
    NumpyNumber,
    RowOf,
    Type,
    Value,
    array_of,
    static,
    tuple_of,
)
from mapmill.kernels.ir import Word

UNUSUAL_INPUT = "a key or value is of a kind that compiled code was not given"
#: For each row, whether compiled code cannot read it. None means that it can read them all.
Unreadable = NDArray[np.bool_] | None
_WIDEST_DICT = 1000


def _element(out: Emitter, owner: object, name: str, index: Word) -> Word:
    return out.load(out.load(out.data.word(owner, name)) + 8 * index)


def load(out: Emitter, shape: Shape, index: Word) -> Value:
    if not shape.variants:
        out.fall_back(UNUSUAL_INPUT)
    *others, last = shape.variants.values()
    if not others:
        return _load_variant(out, last, index)
    after, tag = Label(out), _element(out, shape, "tags", index)
    position = _element(out, shape, "positions", index)
    for number, variant in enumerate(others):
        (rest := Label(out)).jump_if(out.code.differ(tag, number))
        after.after(functools.partial(_load_variant, out, variant, position))
        rest.place()
    after.after(lambda: _load_variant(out, last, position))
    return after.place()


def items_of(out: Emitter, shape: Shape, index: Word) -> Value:
    """An iterator over a list, which saves building it. Any other value is loaded as it is."""
    if list(shape.variants) != [Head("list")]:
        return load(out, shape, index)
    variant = shape.variants[Head("list")]
    start, stop = (_element(out, variant, "offsets", index + n) for n in (0, 1))
    return static(Indexed(out, lambda: stop - start, lambda n: load(out, variant.part(None), start + n)))


def _load_variant(out: Emitter, variant: Variant, index: Word) -> Value:
    form, detail = variant.head
    # A column may be read in several places, and must give one type in all of them.
    with out.within(site=out.facts.site_number(variant)):
        if form in (STR, DECIMAL, "json"):
            start, end = (_element(out, variant, name, index) for name in ("starts", "ends"))
            text = Value(STR, [start + out.load(out.data.word(variant, "text")), end - start])
            if form is DECIMAL:
                return decimals.parse(out, text)
            return text if form is STR else load_json(out, text)
        if form == "array":
            return _load_array(out, variant, index)
        if isinstance(form, NumpyNumber):
            arrays.need_usual_settings(out)
        if form in (BOOL, NP_BOOL):
            return Value(
                BOOL if form is BOOL else NP_BOOL,
                [out.load(out.load(out.data.word(variant, "numbers")) + index, "i8")],
            )
        if form is NONE:
            return NOTHING
        if isinstance(form, Type):
            zone = [_element(out, variant, "zones", index) if detail else NAIVE] if form is DATETIME else []
            return Value(form, [_element(out, variant, "numbers", index), *zone])
        if form == "tuple":
            return tuple_of([load(out, variant.part(n), index) for n in range(detail)])
        if form == "row":
            if not out.facts.holds(ROWS_AS_DICTS):
                return Value(RowOf(detail, variant), [index])
            if len(detail) > _WIDEST_DICT:  # Its code would take more memory than the job has.
                out.fall_back(f"using a row of over {_WIDEST_DICT:,} columns as a whole is not compiled")
            made = containers.new_dict(out)
            for name in detail:
                containers.put(out, made, out.constant(name), load(out, variant.part(name), index))
            return made
        if form == "list":
            return _load_list(out, variant, index)
        if form == "instance":
            return _load_instance(out, variant, index)
        if detail is defaultdict:  # Its factory is left out, so a missing key falls back.
            _, contents = out.expect(load(out, variant.part(None), index), (tuple, 2)).items()
            kind: Any = (made := out.run_prelude("dict_", contents)).kind
            return Value(DictOf(kind.keys, kind.values, defaultdict), made.words)
        return out.run_prelude(f"{detail.__name__}_", items_of(out, variant.part(None), index))


def _load_list(out: Emitter, variant: Variant, index: Word) -> Value:
    start, stop = (_element(out, variant, "offsets", index + n) for n in (0, 1))
    made = containers.new_list(out, stop - start)
    with out.code.loop(stop - start) as n, out.may_end():
        words = out.stored(load(out, variant.part(None), start + n), containers.cell_of(made))
        out.store_words(containers.item_address(out, made, n), words)
    out.store(made.word + LENGTH, stop - start)
    return made


def _load_array(out: Emitter, variant: Variant, index: Word) -> Value:
    """It is copied, since a record that starts again must find it unchanged."""
    letter, dimensions = variant.head.detail
    at = _element(out, variant, "starts", index) + out.load(out.data.word(variant, "text"))
    length = _element(out, variant, "lengths", index)
    if dimensions == 1:
        return arrays.copied(out, ELEMENTS[letter], at, length)
    width = _element(out, variant, "widths", index)
    out.fall_back_if(length < 1, "a matrix has no rows")
    matrix = arrays.new_array(out, array_of(ELEMENTS[letter]), length)
    with out.code.loop(length) as n:
        row = arrays.copied(out, ELEMENTS[letter], at + 8 * width * n, width)
        out.store(matrix.word + LIST_BYTES + 8 * n, row.word)
    return matrix


def _load_instance(out: Emitter, variant: Variant, index: Word) -> Value:
    if issubclass(variant.python, enum.Enum):
        kind = enums.type_of(out, variant.python) or out.fall_back(UNUSUAL_INPUT)
        return Value(kind, [out.integer(load(out, variant.part(None), index))])
    states = list(variant.part(None).variants.values())
    if len(states) != 1 or states[0].head.form != ("tuple" if is_named_tuple(variant.python) else "row"):
        out.fall_back(UNUSUAL_INPUT)
    if is_named_tuple(variant.python):
        return tuple_of(_load_variant(out, states[0], index).items(), variant.python)
    made = objects.new_instance(out, variant.python)
    for name in states[0].head.detail:
        objects.set_field(out, made, name, load(out, states[0].part(name), index))
    return made


def load_field(out: Emitter, row: Value, name: str) -> Value:
    """A row's field is read only when the function asks for it."""
    assert isinstance(row.kind, RowOf)
    if not _is_immutable(shape := row.kind.variant.part(name)):
        out.need_rows_as_dicts()  # Each reading would make a new list, and lose the changes to the last.
    return load(out, shape, row.word)


def _is_immutable(shape: Shape) -> bool:
    return all(
        isinstance(head.form, Type) or (head.form == "tuple" and all(map(_is_immutable, each.parts.values())))
        for head, each in shape.variants.items()
    )


class Binding:
    """Points compiled code at one batch's columns."""

    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer
        #: The text buffers that have been copied in whole, with their addresses. Fields often share one.
        self._copied: dict[int, tuple[Any, int]] = {}

    def bind(self, shape: Shape, column: Column) -> Unreadable:
        by_head: dict[Head | None, list[tuple[int, Column]]] = defaultdict(list)
        for number, each in enumerate(variants_of(column)):
            head = head_of(each)
            if head and head.form == "row" and head not in shape.variants and MAP in shape.variants:
                head, each = MAP, without_fields(each)
            by_head[head].append((number, each))
        if not isinstance(column, Mixed):
            if len(shape.variants) == 1 and head in shape.variants:
                return self._bind_variant(shape.variants[head], each)
            column = Mixed(np.zeros(len(each), np.int64), np.arange(len(each)), [each])
        # For each of the column's variants: its tag in the shape or -1, and where it starts among its like.
        tags, firsts = np.full((2, len(column.variants)), -1)
        known = []
        for tag, (head, variant) in enumerate(shape.variants.items()):
            if alike := by_head.get(head):
                numbers, parts = map(list, zip(*alike))
                if head_of(joined := concat(parts)) == head:
                    tags[numbers], firsts[numbers] = tag, np.cumsum([0, *map(len, parts[:-1])])
                    known.append((tag, variant, joined))
        own_tags = column.tags if (tags == np.arange(len(tags))).all() else tags.take(column.tags)
        positions = firsts.take(column.tags) + column.positions if firsts.any() else column.positions
        unreadable = own_tags < 0 if tags.min() < 0 else None
        for tag, variant, joined in known:
            if len(shape.variants) == 1:  # Its code reads no tags, so each odd row gets a stand-in.
                stand_in = 0 if isinstance(variant.head.form, Type) else joined.sizes().argmin()
                joined = joined.take(np.where(own_tags < 0, stand_in, positions))
                return either(unreadable, self._bind_variant(variant, joined))
            if (within := self._bind_variant(variant, joined)) is not None:
                unreadable = either(unreadable, (own_tags == tag) & within.take(positions, mode="clip"))
        self._point(shape, tags=own_tags, positions=positions)
        return unreadable

    def _point(self, owner: object, **arrays: Any) -> None:
        for name, array in arrays.items():
            if address := self._buffer.data.word_if_used(owner, name):
                self._buffer.point(address, np.ascontiguousarray(array))

    def _bind_variant(self, variant: Variant, column: Column) -> Unreadable:
        match column.json_text if variant.head.form == "json" else column:
            case Text() as text:
                self._bind_text(variant, text)
            case Converted(states=Text() as text):
                self._bind_text(variant, text)
            case Converted(states=Tuples(fields=[Text() as letters, Tuples() as sizes, Bytes() as data])) if (
                variant.head.form == "array"
            ):
                self._bind_text(variant, data)
                self._point(
                    variant, **{name: size.array for name, size in zip(("lengths", "widths"), sizes.fields)}
                )
                is_other = letters.data.take(letters.starts) != ord(variant.head.detail[0])
                return is_other if is_other.any() else None
            case (
                Converted(states=Numbers(array=numbers))
                | Numbers(array=numbers)
                | Dates(ordinals=numbers)
                | Timedeltas(micros=numbers)
            ):
                self._point(variant, numbers=numbers)
            case Datetimes(micros=numbers, offsets=zones):
                self._point(variant, numbers=numbers, zones=zones)
            case Lists(offsets=offsets) as lists:
                self._point(variant, offsets=offsets)
                if not len(lists.items) or (items := self.bind(variant.part(None), lists.items)) is None:
                    return None
                unreadable = np.zeros(len(lists), np.bool_)
                unreadable[np.searchsorted(offsets, np.flatnonzero(items), "right") - 1] = True
                return unreadable
        return either(*(self.bind(shape, part_of(column, name)) for name, shape in variant.parts.items()))

    def _bind_text(self, variant: Variant, text: Text | Bytes) -> None:
        if not (address := self._buffer.data.word_if_used(variant, "text")):
            return
        if id(text.data) not in self._copied:
            if len(text.data) > 4 * text.nbytes + (1 << 20):  # It is a small part of something larger.
                text = text.pack()
            self._copied[id(text.data)] = text.data, self._buffer.copy_in(text.data)
        self._buffer[address] = self._copied[id(text.data)][1]
        self._point(variant, starts=text.starts, ends=text.ends)


def either(*masks: Unreadable) -> Unreadable:
    given = [mask for mask in masks if mask is not None]
    return functools.reduce(np.logical_or, given) if given else None
