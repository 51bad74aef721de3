"""Values as text: str, repr, f-strings, `%` and `format`. A format must be a constant."""

from __future__ import annotations

import dataclasses
import enum
import re
import string
from collections.abc import Iterator
from typing import Any

from mapmill.columns.instances import is_named_tuple
from mapmill.compiler.emitter import Emitter, one_of
from mapmill.compiler.library import dates, enums
from mapmill.compiler.library.containers import exactly
from mapmill.compiler.library.numbers import NUMBERS, TOO_LARGE, as_float, powers, real, rounded_digits
from mapmill.compiler.library.objects import field_values
from mapmill.compiler.library.registry import FUNCTIONS, function, method
from mapmill.compiler.library.text import cut, joined, zero_fill
from mapmill.compiler.native import numbers as native
from mapmill.compiler.types import (
    BOOL,
    DATE,
    DATETIME,
    DECIMAL,
    FLOAT,
    INT,
    NONE,
    NP_FLOAT,
    NP_INT,
    STR,
    TIMEDELTA,
    InstanceOf,
    ListOf,
    MemberOf,
    NumpyNumber,
    Scalar,
    TupleOf,
    Value,
    number,
    tuple_of,
)

_SPECIFICATION = re.compile(
    r"(?:(?P<fill>.)?(?P<align>[<>^]))?(?P<plus>\+)?(?P<zero>0)?(?P<width>[1-9][0-9]{0,3})?"
    r"(?P<comma>,)?(?:\.(?P<precision>[0-9]{1,2}))?(?P<kind>[sdf%box])?"
)
_BASES: dict[str | None, int] = {"b": 2, "o": 8, "x": 16}
_PERCENT_FIELD = re.compile(
    r"%(?:(%)|(?:\((\w+)\))?([-0]?)(\+?)([1-9][0-9]{0,3})?(\.[0-9]{1,2})?([srdif]))|(%)"
)


def _integer_text(out: Emitter, value: Value, has_commas: bool = False) -> Value:
    arguments = value.word < 0, out.code.absolute(value.word), 0, has_commas
    out.fall_back_if(out.code.equal(value.word, -(2**63)), TOO_LARGE)
    return Value(STR, out.settled(native.write_fixed, *arguments))


@function("repr")
def as_repr(out: Emitter, value: Value, /) -> Value:
    def of_one(one: Value) -> Value:
        kind = one.kind
        out.refuse_rows(one)
        if kind is INT:  # A constant stays one, since it may be part of a format.
            return out.constant(repr(one.known)) if type(one.known) is int else _integer_text(out, one)
        if kind is FLOAT:
            return Value(
                STR, out.settled(native.write_float, one.word, powers(out), problem="a float is unusual")
            )
        if kind is BOOL:
            return out.choose(one.word > 0, lambda: out.constant("True"), lambda: out.constant("False"))
        if kind is NONE:
            return out.constant("None")
        if isinstance(kind, MemberOf):
            return enums.text(out, one, repr)
        if kind.python is tuple and isinstance(kind, TupleOf):
            items = [part for item in one.items() for part in (out.constant(", "), as_repr(out, item))][1:]
            return joined(out, out.constant("("), *items, out.constant(",)" if len(items) == 1 else ")"))
        if isinstance(kind, InstanceOf | TupleOf):
            return _repr_of_record(out, one)
        if kind.python in (str, list, dict, tuple):
            with out.going_into(one):
                return out.run_prelude(f"repr_of_{kind}", one)
        out.fall_back(f"the text of {one_of(kind)} is not compiled")

    return out.dispatch(value, of_one)


def _repr_of_record(out: Emitter, value: Value) -> Value:
    """By the class's own method, or as a dataclass or a named tuple shows its fields."""
    if own := out.special_method(value, "__repr__"):
        return out.expect(own, str)
    python: Any = value.kind.python
    if "__repr__" in vars(python) and is_named_tuple(python):
        title, fields = python.__name__, dict(zip(python._fields, value.items()))
    elif "__repr__" in vars(python) and getattr(vars(python).get("__dataclass_params__"), "repr", False):
        names = [field.name for field in dataclasses.fields(python) if field.repr]
        title, fields = python.__qualname__, dict(zip(names, field_values(out, value, names)))
    else:
        out.fall_back(f"the text of {one_of(value.kind)} is not compiled")
    if not all(isinstance(kind, Scalar) for field in fields.values() for kind in field.kind.members):
        out.fall_back(f"the text of the containers in {one_of(value.kind)} is not compiled")
    pieces = [out.constant(f"{title}(")]
    for place, (name, field) in enumerate(fields.items()):
        with out.within(site=out.site_of(name)):
            pieces += out.constant(f"{', ' * bool(place)}{name}="), as_repr(out, field)
    return joined(out, *pieces, out.constant(")"))


@function("str")
def as_str(out: Emitter, value: Value, /) -> Value:
    def of_one(one: Value) -> Value:
        if one.kind in (DATE, DATETIME):
            return dates.isoformat(out, one, out.constant(" ") if one.kind is DATETIME else None)
        if one.kind is TIMEDELTA:
            return out.run_prelude("text_of_timedelta", one)
        if one.kind is DECIMAL:
            return out.run_prelude("text_of_decimal", one)
        if isinstance(one.kind, NumpyNumber):
            return as_repr(out, out.plain(one))
        if isinstance(one.kind, InstanceOf | MemberOf | TupleOf) and (
            own := out.special_method(one, "__str__")
        ):
            return out.expect(own, str)
        if isinstance(one.kind, MemberOf):
            return enums.text(out, one, str)
        return one if one.kind is STR else as_repr(out, one)

    return out.dispatch(value, of_one)


@function("format")
def formatted(out: Emitter, value: Value, specification: Value | None = None, /) -> Value:
    written = out.known(specification, str) if specification else ""
    return out.dispatch(value, lambda one: _format_one(out, one, written))


def _format_one(out: Emitter, value: Value, written: str) -> Value:
    kind = (value := out.plain(value) if value.kind in (NP_FLOAT, NP_INT) else value).kind
    own_format: object = kind.python.__format__
    if not written and (own_format is enum.Enum.__format__ or not hasattr(own_format, "__code__")):
        return as_str(out, value)
    if isinstance(kind, MemberOf):
        return enums.text(out, value, lambda member: format(member, written))
    if kind in (DATE, DATETIME):
        return dates.strftime(out, value, out.constant(written))
    parts = _SPECIFICATION.fullmatch(written)
    if not parts or (parts["zero"] and (parts["align"] or parts["comma"] or kind is STR)):
        out.fall_back(f"the format {written!r} is not compiled")
    letter, precision, has_commas = parts["kind"], parts["precision"], bool(parts["comma"])
    if kind is STR and letter in (None, "s") and not (has_commas or parts["plus"]):
        text = cut(out, value, 0, int(precision)) if precision else value
    elif kind in NUMBERS and letter in ("f", "%"):
        bits = out.code.bits_of(real(out, value) * 100.0 if letter == "%" else real(out, value))
        decimals = int(precision or 6)
        digits = rounded_digits(out, bits, decimals)
        text = Value(STR, out.settled(native.write_fixed, bits < 0, digits, decimals, has_commas))
        text = joined(out, text, out.constant("%" * (letter == "%")))
    elif kind is DECIMAL and letter == "f" and precision:
        text = out.run_prelude("format_decimal", value, number(int(precision)), number(has_commas))
    elif kind in (INT, BOOL) and letter in _BASES and not (precision or has_commas):
        text = out.run_prelude("digits_in_base", value, number(_BASES[letter]), out.constant(""))
    elif kind in (INT, BOOL) and letter in (None, "d") and not precision:
        text = _integer_text(out, value, has_commas)
    elif kind is FLOAT and not (letter or precision or has_commas):
        text = as_repr(out, value)
    else:
        out.fall_back(f"the format {written!r} is not compiled for {one_of(kind)}")
    if parts["plus"]:
        text = out.run_prelude("with_sign", text)
    if not parts["width"]:
        return text
    width, align = number(int(parts["width"])), parts["align"] or ("<" if kind is STR else ">")
    if parts["zero"]:
        return zero_fill(out, text, width)
    name = {"<": "str_ljust", ">": "str_rjust", "^": "centred"}[align]
    return out.run_prelude(name, text, width, out.constant(parts["fill"] or " "))


def converted(out: Emitter, value: Value, conversion: str | None) -> Value:
    if conversion == "a":
        out.fall_back("!a is not compiled")
    return as_repr(out, value) if conversion == "r" else as_str(out, value) if conversion else value


def _in_turn(out: Emitter, pieces: Iterator[Value]) -> Value:
    return joined(out, out.constant(""), *pieces)


def _fields_of(out: Emitter, template: Value) -> list[tuple[str, str | None, str | None, str | None]]:
    try:
        return list(string.Formatter().parse(out.known(template, str)))
    except ValueError:
        out.fall_back("the format is not valid")


def field_names(out: Emitter, template: Value) -> list[str]:
    return [name for _, name, _, _ in _fields_of(out, template) if name and name.isidentifier()]


@method(str, "format")
def _format_method(out: Emitter, template: Value, /, *positional: Value, **named: Value) -> Value:
    fields = _fields_of(out, template)
    names = [name for _, name, _, _ in fields if name is not None]
    given, automatic = {str(n): value for n, value in enumerate(positional)} | named, iter(positional)
    mixes_numbering = "" in names and any(map(str.isdigit, names))

    def pieces() -> Iterator[Value]:
        for place, (literal, name, specification, conversion) in enumerate(fields):
            yield out.constant(literal)
            if name is not None:
                value = given.get(name) if name else next(automatic, None)
                if (
                    not value
                    or mixes_numbering
                    or "{" in (specification or "")
                    or conversion not in (None, *"rsa")
                ):
                    out.fall_back("this kind of field is not compiled")
                with out.within(site=out.site_of(place)):
                    piece = formatted(out, converted(out, value, conversion), out.constant(specification))
                yield piece

    return _in_turn(out, pieces())


def percent_format(out: Emitter, template: Value, given: Value) -> Value:
    text = out.known(template, str)
    fields = list(_PERCENT_FIELD.finditer(text))
    count = sum(not field[1] for field in fields)
    if isinstance(given.kind, ListOf) and given.kind.python is tuple:
        given = tuple_of(exactly(out, given, count))
    values = given.items() if isinstance(given.kind, TupleOf) else [given]
    names = [field[2] for field in fields if field[2]]
    is_by_name = 0 < len(names) == count and given.kind.python is dict
    if any(field[8] for field in fields) or not (is_by_name or (not names and count == len(values))):
        out.fall_back(f"the format {text!r} is not compiled for these values")

    def pieces() -> Iterator[Value]:
        start, remaining = 0, iter(values)
        for field in fields:
            yield out.constant(text[start : field.start()] + (field[1] or ""))
            start = field.end()
            if not field[1]:
                with out.within(site=out.site_of(start)):
                    value = (
                        out.run_prelude("item_of", given, out.constant(field[2]))
                        if names
                        else next(remaining)
                    )
                    piece = _percent_field(out, field, value)
                yield piece
        yield out.constant(text[start:])

    return _in_turn(out, pieces())


def _percent_field(out: Emitter, field: re.Match[str], value: Value) -> Value:
    _, _, flag, plus, width, precision, letter, _ = field.groups("")
    if letter in "sr":
        specification = f"{'<' if flag == '-' else '>'}{width}{precision}"
        return formatted(out, converted(out, value, letter), out.constant(specification))
    value = out.plain(value)
    if letter == "f":  # Unlike `format`, this makes a float of a Decimal.
        value = out.dispatch(value, lambda one: as_float(out, one) if one.kind is DECIMAL else one)
    else:
        truncate = FUNCTIONS["math.trunc"]
        assert callable(truncate)
        value, letter = truncate(out, value) or value, "d"
    return formatted(
        out, value, out.constant(f"{'<' * (flag == '-')}{plus}{flag.strip('-')}{width}{precision}{letter}")
    )
