"""The methods of str. The prelude builds the rarer ones from these."""

from __future__ import annotations

import csv
import functools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapmill.compiler.emitter import Emitter, Entries, Label
from mapmill.compiler.library.comparing import equal
from mapmill.compiler.library.containers import as_texts, list_of_texts
from mapmill.compiler.library.iterators import Indexed, Transformed, iterate
from mapmill.compiler.library.numbers import powers
from mapmill.compiler.library.registry import function, method
from mapmill.compiler.native import numbers as native_numbers
from mapmill.compiler.native import text as native
from mapmill.compiler.native.json import parse_json
from mapmill.compiler.native.memory import append_text
from mapmill.compiler.types import (
    NONE,
    NOT_KNOWN,
    NOTHING,
    STR,
    Translation,
    TupleOf,
    Value,
    static,
    tuple_of,
)
from mapmill.kernels.ir import Condition, Word

_UNUSUAL_CHARACTER = "a character's case depends on its neighbours"
_MOST_ENTRY_BYTES = 7
_TESTS = {
    "isalpha": native.ALPHA,
    "isalnum": native.ALNUM,
    "isdecimal": native.DECIMAL,
    "isdigit": native.DIGIT,
    "isnumeric": native.NUMERIC,
    "isspace": native.SPACE,
}


def properties_of(characters: str) -> Iterable[int]:
    def test(name: str) -> NDArray[np.bool_]:
        return np.fromiter(map(getattr(str, name), characters), np.bool_)

    bits = _TESTS | {"islower": native.LOWER, "isupper": native.UPPER, "isprintable": native.PRINTABLE}
    titles = native.TITLE * (test("istitle") & ~test("isupper"))
    entries: list[int] = sum((bit * test(name) for name, bit in bits.items()), titles).tolist()
    return entries


def _entry_for(text: bytes) -> int:
    return int.from_bytes(text, "little") | len(text) << native.CASE_SIZE_SHIFT


@functools.cache
def _case_table(name: str) -> Entries:
    def entry_of(character: str) -> int:
        changed = getattr(character, name)().encode(errors="ignore")
        # Sigma's lower case depends on its neighbours.
        is_unusual = len(changed) > _MOST_ENTRY_BYTES or (character == "Σ" and name == "lower")
        return 0 if is_unusual else _entry_for(changed)

    return functools.partial(map, entry_of)


def joined(out: Emitter, first: Value, *others: Value) -> Value:
    for other in others:
        if first.known is not NOT_KNOWN and other.known is not NOT_KNOWN:
            first = out.constant(first.known + other.known)
        elif first.known == "" or other.known == "":
            first = other if first.known == "" else first
        else:
            first = Value(
                STR, [out.settled(append_text, *first.words, *other.words), first.words[1] + other.words[1]]
            )
    return first


def _needle(out: Emitter, value: Value) -> tuple[Word, ...]:
    out.fall_back_if(out.code.equal((words := out.text(value))[1], 0), "it looks for empty text")
    return words


def cut(out: Emitter, text: Value, start: Word, stop: Word) -> Value:
    return Value(STR, out.helper(native.cut, *text.words, start, stop))


def length(out: Emitter, text: Value) -> Word:
    return (
        len(text.known) if text.known is not NOT_KNOWN else out.helper(native.count_characters, *text.words)
    )


@method(str, "split")
def _split(out: Emitter, text: Value, sep: Value = NOTHING, maxsplit: Value | None = None) -> Value:
    cuts = out.integer(maxsplit) if maxsplit else -1
    if sep.kind is NONE:
        return list_of_texts(out, out.settled(native.split_words, *text.words, cuts))
    return list_of_texts(out, out.settled(native.split, *text.words, *_needle(out, sep), cuts))


def _partitioning(find: Callable[..., int]) -> Any:
    def partition(out: Emitter, text: Value, separator: Value, /) -> Value:
        (at, size), code, needle = text.words, out.code, _needle(out, separator)
        found = out.helper(find, at, size, *needle)
        start = code.select(found < 0, at + size if find is native.find else at, found)
        end = start + code.select(found < 0, 0, needle[1])
        return tuple_of(
            Value(STR, span) for span in ([at, start - at], [start, end - start], [end, at + size - end])
        )

    return partition


def _finding(find: Callable[..., int], must_find: bool) -> Any:
    def index(out: Emitter, text: Value, needle: Value, start: Value | None = None, /) -> Value:
        first = out.integer(start) if start else 0
        out.fall_back_if(first < 0, "searching from a negative place is not compiled")
        rest = cut(out, text, first, 2**62) if start else text
        found = out.helper(find, *rest.words, *_needle(out, needle))
        if must_find:
            out.raise_if(found < 0, ValueError)
        before = out.helper(native.count_characters, text.word, out.code.greatest(found - text.word, 0))
        return out.of_int(out.code.select(found < 0, -1, before))

    return index


def _stripping(left: bool, right: bool) -> Any:
    def strip(out: Emitter, text: Value, marks: Value = NOTHING, /) -> Value:
        if type(marks.known) is str and marks.known.isascii():
            table = out.data.add(bytes(chr(byte) in marks.known for byte in range(256)))
            return Value(STR, out.helper(native.strip_bytes, *text.words, table, left, right))
        given = (0, -1) if marks.kind is NONE else out.text(marks)
        return Value(STR, out.helper(native.strip, *text.words, *given, left, right))

    return strip


def _affix_test(is_suffix: bool) -> Any:
    def has_affix(out: Emitter, text: Value, affixes: Value, /) -> Value:
        (at, size), code = text.words, out.code
        found: Condition = False
        for affix in affixes.items() if isinstance(affixes.kind, TupleOf) else [affixes]:
            part = code.least(out.text(affix)[1], size)
            found |= equal(out, Value(STR, [at + size - part if is_suffix else at, part]), affix)
        return out.of_truth(found)

    return has_affix


def _case_change(first: str, later: str, restarts: bool = False) -> Any:
    def change(out: Emitter, text: Value) -> Value:
        tables = [out.data.table(_case_table(name)) for name in (first, later)]
        classes = out.data.table(properties_of) if restarts else 0
        return Value(
            STR, out.settled(native.change_case, *text.words, *tables, classes, problem=_UNUSUAL_CHARACTER)
        )

    return change


def _character_test(every: int, some: int = 0, none: int = 0) -> Any:
    def test(out: Emitter, text: Value) -> Value:
        code = out.code
        shared, met = out.settled(native.properties, *text.words, out.data.table(properties_of))
        holds = code.equal(shared & every, every) & code.differ(met & (every | some), 0)
        return out.of_truth(holds & code.equal(met & none, 0))

    return test


for _name, _operation in {
    "partition": _partitioning(native.find),
    "rpartition": _partitioning(native.find_last),
    "find": _finding(native.find, False),
    "rfind": _finding(native.find_last, False),
    "index": _finding(native.find, True),
    "rindex": _finding(native.find_last, True),
    "strip": _stripping(True, True),
    "lstrip": _stripping(True, False),
    "rstrip": _stripping(False, True),
    "startswith": _affix_test(False),
    "endswith": _affix_test(True),
    "lower": _case_change("lower", "lower"),
    "upper": _case_change("upper", "upper"),
    "casefold": _case_change("casefold", "casefold"),
    "capitalize": _case_change("title", "lower"),
    "title": _case_change("title", "lower", restarts=True),
    "islower": _character_test(0, native.LOWER, native.UPPER | native.TITLE),
    "isupper": _character_test(0, native.UPPER, native.LOWER | native.TITLE),
    **{name: _character_test(bit) for name, bit in _TESTS.items()},
}.items():
    method(str, _name)(_operation)


@method(str, "translate")
def _translate(out: Emitter, text: Value, table: Value, /) -> Value:
    if not isinstance(table, Translation):
        return out.run_prelude("translated", text, table)
    entries = out.data.table(_translation_table(table.items_now()))
    problem = "a character's translation is long, or is not text"
    return Value(STR, out.settled(native.translate, *text.words, entries, problem=problem))


@functools.lru_cache(maxsize=64)
def _translation_table(items: tuple[tuple[int, Any], ...]) -> Entries:
    table = dict(items)

    def entry_of(character: str) -> int:
        try:
            changed = character.translate(table).encode()
        except ValueError:
            return -1
        return _entry_for(changed) if len(changed) <= _MOST_ENTRY_BYTES else -1

    return functools.partial(map, entry_of)


@method(str, "isascii")
def _isascii(out: Emitter, text: Value) -> Value:
    return out.of_truth(out.helper(native.is_ascii, *text.words) > 0)


@method(str, "isprintable")
def _isprintable(out: Emitter, text: Value) -> Value:
    shared = out.settled(native.properties, *text.words, out.data.table(properties_of))[0]
    return out.of_truth(shared & native.PRINTABLE > 0)


@method(str, "count")
def _count(out: Emitter, text: Value, needle: Value, /) -> Value:
    return out.of_int(out.helper(native.count, *text.words, *_needle(out, needle)))


@method(str, "replace")
def _replace(out: Emitter, text: Value, old: Value, new: Value, count: Value | None = None, /) -> Value:
    if count:
        return _join(out, out.expect(new, str), _split(out, text, out.expect(old, str), count))
    return Value(STR, out.settled(native.replace, *text.words, *_needle(out, old), *out.text(new)))


@method(str, "join")
def _join(out: Emitter, separator: Value, items: Value, /) -> Value:
    return Value(STR, out.settled(native.join, *separator.words, as_texts(out, items)))


@method(str, "zfill")
def zero_fill(out: Emitter, text: Value, width: Value, /) -> Value:
    wide = out.code.least(out.integer(width), 2**40) + text.words[1] - length(out, text)
    return Value(STR, out.settled(native_numbers.pad_number, *text.words, out.code.greatest(wide, 0)))


@function("prelude.as_text")
def _as_text(out: Emitter, value: Value) -> Value:
    return out.expect(value, str)


@function("ord")
def _ord(out: Emitter, character: Value, /) -> Value:
    at, size = out.text(character)
    out.raise_if(out.code.differ(out.helper(native.count_characters, at, size), 1), TypeError)
    return out.of_int(out.helper(native.character_at, at)[0])


@function("chr")
def _chr(out: Emitter, number: Value, /) -> Value:
    code, point = out.code, out.integer(number)
    out.fall_back_if(
        code.outside(point, 0x110000) | code.equal(point >> 11, 0xD800 >> 11), "it is no character"
    )
    at = out.allocate(4)
    return Value(STR, [at, out.helper(native.write_character, at, point) - at])


@function("io.StringIO")
def _string_io(out: Emitter, text: Value, /) -> Value:
    """Only as an iterator over one line, which is how a line is often handed to csv.reader."""
    at, size = out.text(text)
    has_line_end = out.helper(native.find, at, size, *out.constant("\n").words) >= 0
    out.fall_back_if(has_line_end, "a StringIO of several lines is not compiled")
    return static(Indexed(out, lambda: out.code.least(size, 1), lambda _: Value(STR, [at, size])))


@function("csv.reader")
def _csv_reader(
    out: Emitter, lines: Value, /, delimiter: Value | None = None, quotechar: Value | None = None
) -> Value:
    if quotechar and quotechar.known != '"':
        out.fall_back("this quotechar is not compiled")
    mark = out.known(delimiter, str) if delimiter else ","
    if len(mark.encode()) != 1 or mark in '"\r\n ':
        out.fall_back("this delimiter is not compiled")

    def fields(line: Value, _: Label) -> Value:
        at, size = out.text(line)
        out.fall_back_if(size > csv.field_size_limit(), "a line of CSV is very long")
        problem = "a line of CSV has unusual quotes or a line end"
        return list_of_texts(out, out.settled(native.split_csv, at, size, ord(mark), problem=problem))

    return static(Transformed(out, iterate(out, lines), fields))


@function("json.loads")
def load_json(out: Emitter, text: Value, /) -> Value:
    problem = "the JSON is not valid, or has an unusual number or escape"
    return out.load_value(
        out.settled(parse_json, *out.text(text), powers(out), problem=problem), out.facts.json
    )
