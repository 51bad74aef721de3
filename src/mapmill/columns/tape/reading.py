"""Turn the nodes of a tape into columns, with a few array operations for each field of the values."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mapmill.columns.base import Column, Nulls, Numbers
from mapmill.columns.converted import Converted, conversion_of
from mapmill.columns.instances import Instances
from mapmill.columns.mixed import Mixed
from mapmill.columns.nested import Dicts, Lists, Tuples
from mapmill.columns.objects import Definitions, Objects
from mapmill.columns.ops.copying import expand_ranges
from mapmill.columns.ops.interning import StringTable
from mapmill.columns.strings import Bytes, Text
from mapmill.columns.tape import copying
from mapmill.columns.times import Dates, Datetimes, Timedeltas
from mapmill.kernels.kernel import I64, U8
from mapmill.model.records import record

#: Tuples and dicts get a column for each field if they have at most so many, and one of the commonest shapes.
_MOST_FIELDS, _MOST_SHAPES = 64, 4
_RARE = -1


@record
class TapeReader:
    kinds: U8
    words: I64
    counts: I64
    text: U8
    #: The class that each conversion is for, or None for pickling.
    classes: Sequence[type | None]
    definitions: Definitions

    def column(self, nodes: I64) -> Column:
        return _by_label(nodes, self.kinds.take(nodes), self._of_kind) if len(nodes) else Nulls(0)

    def _of_kind(self, kind: int, nodes: I64) -> Column:
        if kind == copying.NONE:
            return Nulls(len(nodes))
        words = self.words.take(nodes)
        if kind <= copying.FLOAT:
            is_float = kind == copying.FLOAT
            return Numbers(
                words.view(np.float64) if is_float else words if kind == copying.INT else words != 0
            )
        counts = self.counts.take(nodes)
        match kind:
            case copying.STR | copying.BYTES:
                return (Text if kind == copying.STR else Bytes).of_spans(self.text, words, words + counts)
            case copying.LIST:
                return self._lists(nodes)
            case copying.TUPLE:
                return _by_label(nodes, _commonest(counts, counts), self._tuples)
            case copying.DICT:
                return _by_label(nodes, _commonest(self._number_shapes(words, counts), counts), self._dicts)
        return _by_label(words, counts, self._converted)

    def _lists(self, nodes: I64) -> Lists[Any]:
        items, offsets = _children(self.words.take(nodes), self.counts.take(nodes))
        return Lists.unchecked(offsets, self.column(items))

    def _tuples(self, width: int, nodes: I64) -> Column:
        if width == _RARE:
            return Converted(tuple, self._lists(nodes))
        firsts = self.words.take(nodes)
        return Tuples(*(self.column(firsts + field) for field in range(width)))

    def _dicts(self, shape: int, nodes: I64) -> Column:
        firsts = self.words.take(nodes)
        if shape != _RARE:
            places = np.arange(0, 2 * self.counts[nodes[0]], 2)
            names = self.column(firsts[0] + places).to_list()
            return Dicts(names, Tuples(*(self.column(firsts + (place + 1)) for place in places)))
        children, offsets = _children(firsts, 2 * self.counts.take(nodes))
        items = Tuples(self.column(children[::2]), self.column(children[1::2]))
        return Converted(dict, Lists.unchecked(offsets // 2, items))

    def _number_shapes(self, firsts: I64, counts: I64) -> I64:
        """A number for each dict, which is the same where the keys are the same strings in the same order."""
        children, offsets = _children(firsts, 2 * counts)
        keys = children[::2]
        is_text = self.kinds.take(keys) == copying.STR
        if not is_text.any():
            return np.full(len(firsts), _RARE)
        starts = self.words.take(keys) * is_text
        names = StringTable().add(Text.of_spans(self.text, starts, starts + self.counts.take(keys) * is_text))
        shapes = StringTable().add(Bytes.from_offsets(names[0].view(np.uint8), 4 * offsets))[0]
        shapes[np.searchsorted(offsets, 2 * np.flatnonzero(~is_text), side="right") - 1] = _RARE
        return shapes

    def _converted(self, number: int, nodes: I64) -> Any:
        of, states = self.classes[number], self.column(nodes)
        if of is None:
            assert isinstance(states, Bytes)
            return Objects(states, self.definitions)
        if isinstance(states, Mixed):
            return Mixed.of(states.tags, [_from_states(of, variant) for variant in states.variants])
        return _from_states(of, states)


def _from_states(of: type, states: Any) -> Column:
    if of is datetime.date:
        return Dates(states.array)
    if of is datetime.timedelta:
        return Timedeltas(states.array)
    if of is datetime.datetime:
        return Datetimes(*(field.array for field in getattr(states, "fields", [states])))
    return Converted(of, states) if conversion_of(of) else Instances(of, states)


def _children(firsts: I64, counts: I64) -> tuple[I64, I64]:
    """The nodes inside some containers, and each container's bounds among them."""
    children, offsets = np.empty(counts.sum(), np.int64), np.empty(len(firsts) + 1, np.int64)
    expand_ranges(firsts, firsts + counts, children, offsets)
    return children, offsets


def _commonest(shapes: I64, fields: I64) -> I64:
    """The shapes, with _RARE for those that are not worth a column for each field."""
    if shapes.min() == shapes.max() and 0 < fields[0] <= _MOST_FIELDS:
        return shapes
    shapes = np.where((fields > 0) & (fields <= _MOST_FIELDS), shapes, _RARE)
    rows = np.bincount(shapes + 1)
    rows[0] = 0
    if np.count_nonzero(rows) > _MOST_SHAPES:
        shapes[rows.take(shapes + 1) * (_MOST_SHAPES + 1) <= len(shapes)] = _RARE
    return shapes


def _by_label(nodes: I64, labels: Any, read: Callable[[int, I64], Column]) -> Column:
    """Read the nodes that have one label together."""
    lowest = int(labels.min())
    if lowest == labels.max():
        return read(lowest, nodes)
    tags, variants = np.zeros(len(nodes), np.int64), list[Column]()
    for label in (np.flatnonzero(np.bincount(labels - lowest)) + lowest).tolist():
        rows = np.flatnonzero(labels == label)
        part = read(label, nodes.take(rows))
        tags[rows] = len(variants) + (part.tags if isinstance(part, Mixed) else 0)
        variants += part.variants if isinstance(part, Mixed) else [part]
    mixed: Column = Mixed.of(tags, variants)
    return mixed
