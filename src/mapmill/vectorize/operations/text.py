"""Operations on str. Positions count characters, which are bytes only in ASCII."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Collection
from typing import Any

import numpy as np

from mapmill.columns import Column, Numbers, Text, join_lists, lowered
from mapmill.kernels.kernel import I64, U8
from mapmill.vectorize.operations import kernels
from mapmill.vectorize.operations.lists import index_positions, sliced
from mapmill.vectorize.operations.numbers import COMPARISONS, EXACT_AS_FLOAT, SAFE_TO_ADD
from mapmill.vectorize.operations.table import BOUND, Mask, Partly, Result, operation
from mapmill.vectorize.values import Ranges, Same, check_items, typed, within_bounds

_POWERS_OF_TEN = np.array([float(10**places) for places in range(kernels.WHOLE)] + [1.0, 1.0])
_LAST_SPACE = 0x3000
_last_judged = threading.local()
_MOST_MEMBERS, _LONG = 1000, 32


def _is_ascii(text: Text) -> bool:
    """Judged from the whole buffer, once, which is quicker than from its rows."""
    buffer, answer = getattr(_last_judged, "entry", (lambda: None, False))
    if buffer() is not text.data:
        answer = bool(text.data.max(initial=0) < 0x80)
        _last_judged.entry = weakref.ref(text.data), answer
    return answer


def _rows_with(text: Text, low: int, high: int) -> Mask:
    marked = np.zeros(len(text), np.bool_)
    marked[text.rows_with_bytes(low, high)] = True
    return marked


def _rows_not_ascii(text: Text) -> Mask:
    return np.zeros(len(text), np.bool_) if _is_ascii(text) else _rows_with(text, 0x80, 0xFF)


def _encoded(constant: str) -> U8:
    """A lone surrogate becomes bytes that valid text never holds."""
    return np.frombuffer(constant.encode(errors="surrogatepass"), np.uint8)


def _lengths(text: Text) -> I64:
    if _is_ascii(text):
        return text.lengths()
    kernels.count_characters(text.data, text.starts, text.ends, counts := np.empty(len(text), np.int64))
    return counts


def _characters(text: Text, lengths: I64, start: I64, stop: I64) -> Text:
    starts, ends = text.starts + start, text.starts + stop
    if len(wide := np.flatnonzero(lengths != text.lengths())):
        first, last = np.empty((2, len(wide)), np.int64)
        kernels.skip_characters(text.data, text.starts.take(wide), start.take(wide), first)
        kernels.skip_characters(text.data, first, (stop - start).take(wide), last)
        starts[wide], ends[wide] = first, last
    return Text.of_spans(text.data, starts, ends)


@operation("len", Text)
def _length(text: Text) -> Result:
    return Numbers(_lengths(text))


@operation("bool", Text)
def _truth(text: Text) -> Result:
    return Numbers(text.ends > text.starts)


@operation("str format", Text)
def _itself(text: Text) -> Result:
    return text


@operation("getitem", Text, (int,))
def _nth_character(text: Text, index: int) -> Result:
    found = _slice(text, index, index + 1 or None)
    return Partly(found, found.starts == found.ends) if isinstance(found, Text) else None


@operation("getitem", Text, Numbers)
def _character(text: Text, index: Numbers) -> Result:
    if index.kind is float:
        return None
    positions, outside = index_positions(lengths := _lengths(text), index.array)
    return Partly(_characters(text, lengths, positions, positions + ~outside), outside)


@operation("cut", Text, BOUND, BOUND)
@operation("cut", Text, BOUND, Numbers)
@operation("cut", Text, Numbers, BOUND)
@operation("cut", Text, Numbers, Numbers)
def _slice(text: Text, start: Any, stop: Any) -> Result:
    if _is_ascii(text):
        bounds = sliced(text.starts, text.ends, start, stop)
        return bounds and Text.of_spans(text.data, *bounds)
    bounds = sliced(np.zeros(len(text), np.int64), lengths := _lengths(text), start, stop)
    return bounds and _characters(text, lengths, *bounds)


@operation("items list", Text)
def _each_character(text: Text) -> Result:
    check_items(lengths := _lengths(text))
    data, _ = text.contiguous()
    return Ranges.of_lengths(
        lengths, Text.from_offsets(data, np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data)))
    )


@operation(".split", Text)
@operation(".split", Text, (str, type(None)))
@operation(".split", Text, (str,), (int,))
def _split(text: Text, separator: str | None = None, most: int = -1) -> Result:
    if separator == "" or abs(most) >= SAFE_TO_ADD:
        return None
    parts = within_bounds(text).split(separator and _encoded(separator).tobytes(), max(most, -1))
    return Ranges.of(parts.offsets, parts.items)


@operation(".count", Text, (str,))
def _count(text: Text, needle: str) -> Result:
    parts = _split(text, needle)
    return Numbers(parts.lengths() - 1) if isinstance(parts, Ranges) else None


@operation(".join", (str,), Ranges)
def joined(separator: str, lists: Ranges) -> Column | None:
    flat = lists.flat()
    flat.items = within_bounds(typed(flat.items))
    is_text = isinstance(flat.items, Text) and isinstance(typed(Same(separator, 1)), Text)
    return join_lists(flat, separator) if is_text else None


@operation(".replace", Text, (str,), (str,))
def _replace(text: Text, old: str, new: str) -> Result:
    parts = _split(text, old)
    return joined(new, parts) if isinstance(parts, Ranges) else None


@operation("add", Text, Text)
def _concatenated(left: Text, right: Text) -> Result:
    return within_bounds(left).joined_with(within_bounds(right))


@functools.lru_cache(maxsize=64)
def _marked(characters: str | None) -> U8:
    if characters is None:
        characters = "".join(filter(str.isspace, map(chr, range(_LAST_SPACE + 1))))
    codes = list(map(ord, characters))
    marked = np.zeros(max(codes, default=0) + 2, np.uint8)
    marked[codes] = 1
    return marked


def _strip(left: bool, right: bool, text: Text, characters: str | None = None) -> Result:
    starts, ends = text.starts.copy(), text.ends.copy()
    kernels.trim(text.data, starts, ends, _marked(characters), left, right)
    return Text.of_spans(text.data, starts, ends)


@operation(".lower", Text)
def _lower(text: Text) -> Result:
    return lowered(text)


def _signs(left: Text, right: Text) -> I64:
    signs = np.empty(len(left), np.int64)
    kernels.compare(left.data, left.starts, left.ends, right.data, right.starts, right.ends, signs)
    return signs


def _comparison(name: str, left: Text, right: Text) -> Result:
    return Numbers(COMPARISONS[name](_signs(left, right), 0))


for _name in COMPARISONS:
    operation(_name, Text, Text)(functools.partial(_comparison, _name))
for _name, _sides in {".strip": (True, True), ".lstrip": (True, False), ".rstrip": (False, True)}.items():
    operation(_name, Text)(operation(_name, Text, (str, type(None)))(functools.partial(_strip, *_sides)))


@operation(".startswith", Text, Text)
def _starts_with(text: Text, prefix: Text) -> Result:
    head = Text.of_spans(text.data, text.starts, np.minimum(text.starts + prefix.lengths(), text.ends))
    return _comparison("eq", head, prefix)


@operation(".endswith", Text, Text)
def _ends_with(text: Text, suffix: Text) -> Result:
    tail = Text.of_spans(text.data, np.maximum(text.ends - suffix.lengths(), text.starts), text.ends)
    return _comparison("eq", tail, suffix)


@operation("contains", (set, frozenset, tuple, list, dict), Text)
def _is_among(members: Collection[Any], text: Text) -> Result:
    """Most rows are ruled out by their size and first byte."""
    if len(members) > _MOST_MEMBERS or set(map(type, members)) != {str} or not len(text.data):
        return None
    possible = np.zeros((_LONG + 1, 256), np.bool_)
    possible[0] = "" in members
    for member in filter(None, members):
        encoded = member.encode(errors="surrogatepass")
        possible[min(len(encoded), _LONG), encoded[0]] = True
    marks = np.minimum(text.lengths(), _LONG) << 8 | text.data.take(text.starts, mode="clip")
    return Partly(Numbers(np.zeros(len(text), np.bool_)), possible.take(marks))


@operation("contains", (str,), Text)
def _is_part_of(whole: str, text: Text) -> Result:
    """Settles the rows of one byte."""
    if not len(text.data):
        return None
    present = np.zeros(256, np.bool_)
    present[_encoded(whole)] = True
    return Partly(Numbers(present.take(text.data.take(text.starts, mode="clip"))), text.lengths() != 1)


@operation("contains", Text, (str,))
def _contains(text: Text, needle: str) -> Result:
    found = np.ones(len(text), np.uint8)
    if needle:
        kernels.search(text.data, text.starts, text.ends, _encoded(needle), found)
    return Numbers(found.view(np.bool_))


@operation(".isdigit", Text)
def _is_digits(text: Text) -> Result:
    others = (
        _rows_with(text, 0, ord("0") - 1) | _rows_with(text, ord("9") + 1, 0x7F) | (text.ends == text.starts)
    )
    return Partly(Numbers(~others), ~others & _rows_not_ascii(text))


def _parsed(text: Text) -> tuple[I64, I64]:
    digits, forms = np.empty((2, len(text)), np.int64)
    kernels.parse_decimals(text.data, text.starts, text.ends, digits, forms)
    return digits, forms


@operation("int", Text)
def _integer(text: Text) -> Result:
    digits, forms = _parsed(text)
    return Partly(Numbers(digits), forms != kernels.WHOLE)


@operation("float", Text)
def _float(text: Text) -> Result:
    """Two exact floats and one division round once, as Python's parser does."""
    digits, forms = _parsed(text)
    unsettled = (forms == kernels.ODD) | (np.abs(digits) > EXACT_AS_FLOAT)
    return Partly(Numbers(digits / _POWERS_OF_TEN.take(forms)), unsettled)
