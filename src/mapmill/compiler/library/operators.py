"""Python's operators, `len` and `isinstance`, for values of every type."""

from __future__ import annotations

import ast
import calendar
import enum
import functools
from collections import Counter, defaultdict
from ipaddress import IPv4Network
from typing import Any

from mapmill.compiler.captures import Captured
from mapmill.compiler.emitter import ClassOf, Emitter, Label, class_value, one_of
from mapmill.compiler.library import (
    addresses,
    arrays,
    bytearrays,
    containers,
    dates,
    decimals,
    digests,
    enums,
    text,
)
from mapmill.compiler.library.comparing import equal, hash_of, truth
from mapmill.compiler.library.containers import DICTS, SETS
from mapmill.compiler.library.formatting import percent_format
from mapmill.compiler.library.iterators import Iterable, Listed, ListedDict, Range, View
from mapmill.compiler.library.numbers import NUMBERS, arithmetic, checked, real
from mapmill.compiler.library.patterns import group_text
from mapmill.compiler.library.registry import FUNCTIONS, function
from mapmill.compiler.library.set_order import forget_order
from mapmill.compiler.native import text as native
from mapmill.compiler.types import (
    BOOL,
    BYTES,
    DECIMAL,
    FLOAT,
    INT,
    NEVER,
    NONE,
    NOT_KNOWN,
    NOTHING,
    NP_FLOAT,
    NP_INT,
    STR,
    TIMEDELTA,
    Address,
    ArrayOf,
    DictOf,
    InstanceOf,
    ListOf,
    MatchOf,
    MemberOf,
    RowOf,
    Static,
    TupleOf,
    Value,
    WideInteger,
    number,
    static,
    tuple_of,
)
from mapmill.kernels.ir import Condition

NAMES: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor",
}  # fmt: skip
_CALENDAR_NAMES = type(calendar.day_name), type(calendar.month_name)
_OF_SETS = {
    ast.BitOr: "union",
    ast.BitAnd: "intersection",
    ast.Sub: "difference",
    ast.BitXor: "symmetric_difference",
}


def binary(
    out: Emitter, kind: type[ast.operator], left: Value, right: Value, in_place: bool = False
) -> Value:
    def of_each(a: Value, b: Value) -> Value:
        if a.kind in NUMBERS and b.kind in NUMBERS:
            return arithmetic(out, kind, a, b)
        with out.within(site=out.site_of((a.kind.site_key, b.kind.site_key))):
            result = _of_others(out, kind, a, b, in_place)
        out.raise_if(not result and all(side.kind in (*NUMBERS, STR, NONE) for side in (a, b)), TypeError)
        return result or out.fall_back(
            f"this operation on {one_of(a.kind)} and {one_of(b.kind)} is not compiled"
        )

    out.refuse_rows(left, right)
    return out.dispatch(left, lambda a: out.dispatch(right, functools.partial(of_each, a)))


def _of_others(out: Emitter, kind: type[ast.operator], a: Value, b: Value, in_place: bool) -> Value | None:
    classes = a.kind.python, b.kind.python
    if isinstance(a.kind, InstanceOf) or (isinstance(a.kind, TupleOf) and a.kind.python is not tuple):
        if classes[1] is not classes[0] and issubclass(classes[1], classes[0]):
            return None  # Python asks the subclass first.
        name = NAMES.get(kind)
        own = out.special_method(a, f"__i{name}__", b) if in_place else None
        return own or out.special_method(a, f"__{name}__", b)
    if a.kind is STR and kind is ast.Mod:
        return percent_format(out, a, b)
    if kind is ast.Add and a.kind is b.kind is BYTES:
        return digests.concatenated(out, a, b)
    if kind is ast.Mod and b.kind is INT and (wide := out.thing(a, WideInteger)):
        return digests.remainder(out, wide, b.word)
    if arrays.is_among(a, b):
        return arrays.calculate(out, kind, a, b, in_place)
    if kind is ast.Mult and a.kind in (INT, BOOL) and b.kind.python in (str, list, tuple):
        return _of_others(out, kind, b, a, False)
    if kind is ast.Mult and b.kind in (INT, BOOL):
        if a.kind is STR:
            return Value(STR, out.settled(native.repeat, *a.words, b.word))
        if a.kind.python is list and not in_place:
            return out.run_prelude("repeated", a, b)
        if a.kind.python is tuple:
            return out.run_prelude("repeated_tuple", a, b)
    if kind is ast.Add and in_place and a.kind.python is list:
        return out.run_prelude("list_extend", a, b) and a
    if kind is ast.Add and classes in ((str, str), (tuple, tuple), (list, list)):
        if a.kind.python is list:
            return out.run_prelude("concatenated", a, b)
        # With += in a loop, a tuple would have another length, and so another type, in each round.
        if ListOf in (type(a.kind), type(b.kind)) or (a.kind.python is tuple and in_place and out.scope.loop):
            return out.run_prelude("concatenated_tuples", a, b)
        return text.joined(out, a, b) if a.kind is STR else tuple_of([*a.items(), *b.items()])
    if classes[0] in SETS and classes[1] in SETS and kind in _OF_SETS:
        if in_place and classes[0] is set:
            return (
                out.run_prelude("set_update" if kind is ast.BitOr else f"set_{_OF_SETS[kind]}_update", a, b)
                and a
            )
        return out.run_prelude(f"set_{_OF_SETS[kind]}", a, b)
    if kind in _OF_SETS and any(out.thing(side, View) is not None for side in (a, b)):
        return _of_keys(out, _OF_SETS[kind], a, b)
    if classes == (dict, dict) and kind is ast.BitOr:
        target = a if in_place else out.run_prelude("dict_copy", a)
        return out.run_prelude("dict_update", target, b) and target
    if classes == (Counter, Counter) and kind in (ast.Add, ast.Sub):
        name = "change_counts" if in_place else "combined_counts"
        return out.run_prelude(name, a, b, number(kind is ast.Add))
    if classes == (Counter, Counter) and kind in (ast.BitAnd, ast.BitOr) and not in_place:
        return out.run_prelude("common_counts" if kind is ast.BitAnd else "greatest_counts", a, b)
    return decimals.calculate(out, kind, a, b) or dates.calculate(out, kind, a, b)


def _of_keys(out: Emitter, name: str, *sides: Value) -> Value | None:
    """Such as `a.keys() & b`. Members must be of one class, as either of two equal ones may be kept."""
    views = [out.thing(side, View) for side in sides]
    tables: list[Any] = [view.table if view else side for view, side in zip(views, sides)]
    fit = (view.part == "keys" if view else side.kind.python is set for view, side in zip(views, sides))
    if not all(fit) or {table.kind.keys.kind for table in tables} - {NEVER} not in ({STR}, {INT}, set()):
        return None
    sets = []
    for place, side in enumerate(sides):
        with out.within(site=out.site_of(place)):
            sets.append(out.run_prelude("set_", side) if views[place] else side)
    forget_order(out, result := out.run_prelude(f"set_{name}", *sets))
    return result


def _as_function(kind: type[ast.operator]) -> Any:
    def operate(out: Emitter, left: Value, right: Value, /) -> Value:
        return binary(out, kind, left, right)

    return operate


FUNCTIONS.update({f"operator.{name}": _as_function(kind) for kind, name in NAMES.items()})


@function("pow")
def _pow(out: Emitter, base: Value, exp: Value, mod: Value | None = None) -> Value:
    return out.run_prelude("power_modulo", base, exp, mod) if mod else binary(out, ast.Pow, base, exp)


def unary(out: Emitter, kind: type[ast.unaryop], value: Value) -> Value:
    if kind is ast.Not:
        return out.of_truth(out.code.negate(truth(out, value)))

    def of_one(one: Value) -> Value:
        if one.kind is FLOAT and kind is not ast.Invert:
            if one.known is not NOT_KNOWN:
                return number(-one.known if kind is ast.USub else one.known)
            return out.of_float(-real(out, one)) if kind is ast.USub else one
        if kind is ast.USub and (one.kind in (NP_FLOAT, NP_INT) or isinstance(one.kind, ArrayOf)):
            return out.run_prelude("negated_numpy", one)
        if one.kind is DECIMAL and kind is not ast.Invert:
            return out.run_prelude("signed_decimal", one, number(int(kind is ast.USub)))
        if one.kind is TIMEDELTA and kind is ast.USub:
            return Value(TIMEDELTA, [checked(out, ast.Sub, 0, one.word)])
        word = out.expect(one, int).word if kind is ast.Invert else out.integer(one)
        return out.of_int(
            ~word if kind is ast.Invert else checked(out, ast.Sub, 0, word) if kind is ast.USub else word
        )

    return out.dispatch(value, of_one)


def is_plain_tuple(value: Value, name: str) -> bool:
    return isinstance(value.kind, TupleOf) and getattr(value.kind.python, name) is getattr(tuple, name)


def contains(out: Emitter, container: Value, item: Value) -> Condition:
    def of_one(one: Value) -> Condition:
        if (view := out.thing(one, View)) and view.part == "keys":
            one = view.table
        if (numbers := out.thing(one, Range)) and item.kind is INT:
            return numbers.holds(out, item.word).word > 0
        held, address = out.thing(one, Captured), out.thing(item, Address)
        if held and address and type(held.value) is IPv4Network:
            return addresses.is_in_network(out, address, held)
        if one.kind is STR:
            return out.helper(native.find, *one.words, *out.text(item)) >= 0
        if isinstance(one.kind, DictOf):
            return containers.find(out, one, item)[0] > 0
        if isinstance(one.kind, RowOf):
            return item.known in one.kind.names if type(item.known) is str else out.need_rows_as_dicts()
        if is_plain_tuple(one, "__contains__"):
            found: Condition = False
            for member in one.items():
                found |= equal(out, member, item, are_items=True)
            return found
        if isinstance(one.kind, InstanceOf | TupleOf | ArrayOf) or one.kind.python is bytearray:
            out.fall_back(f"`in` {one_of(one.kind)} is not compiled")
        if held and isinstance(held.value, enum.EnumType) and item.kind is not enums.type_of(out, held.value):
            out.fall_back("`in` an enum is compiled only for members")
        if out.thing(one, Listed):  # It may be a dict's keys, where an item that has no hash is an error.
            hash_of(out, item)
        return out.run_prelude("has_item", one, item).word > 0

    return out.dispatch(container, lambda one: out.of_truth(of_one(one))).word > 0


def get_item(out: Emitter, owner: Value, index: Value) -> Value:
    def of_one(one: Value) -> Value:
        kind = one.kind
        if isinstance(kind, ArrayOf):
            place = containers.checked_index(out, arrays.index_of(out, index), containers.length_of(out, one))
            return arrays.item_at(out, one, place)
        if isinstance(kind, ListOf):
            place = containers.checked_index(
                out, containers.index_of(out, index), containers.length_of(out, one)
            )
            return containers.item_at(out, one, place)
        if isinstance(kind, DictOf) and kind.python in DICTS:
            return containers.look_up(out, one, index, lambda: _missing(out, one, index))
        if isinstance(kind, RowOf):
            if type(index.known) is not str:
                out.need_rows_as_dicts()
            out.raise_if(index.known not in kind.names, KeyError)
            return out.row_field(one, index.known)
        if (
            (listed := out.thing(one, ListedDict))
            and type(index.known) is str
            and index.known in listed.by_key
        ):
            return listed.by_key[index.known]
        if (names := out.thing(one, Captured)) and type(names.value) in _CALENDAR_NAMES:
            return get_item(out, out.member(names, "keys", None), index)
        if names and enums.type_of(out, names.value):
            by_name = names.value.__members__.items()
            return _member_with(out, by_name, out.expect(index, str), KeyError)
        if isinstance(kind, MatchOf):
            return group_text(out, one, index)
        if is_plain_tuple(one, "__getitem__"):
            place = containers.checked_index(out, containers.index_of(out, index), len(one.items()))
            return (
                one.items()[place]
                if type(place) is int
                else containers.item_at(out, containers.list_of(out, one.items()), place)
            )
        if kind is STR:
            place = out.code.least(out.integer(index), 2**62)
            found = text.cut(out, one, place, out.code.select(out.code.equal(place, -1), 2**62, place + 1))
            out.raise_if(out.code.equal(found.words[1], 0), IndexError)
            return found
        out.raise_if(kind in (*NUMBERS, NONE), TypeError)
        out.fall_back(f"an item of {one_of(kind)} is not compiled")

    return out.dispatch(owner, of_one)


def member_by_value(out: Emitter, kind: MemberOf, value: Value) -> Value:
    """What a call of the enum gives."""
    python: Any = kind.python

    def of_one(one: Value) -> Value:
        if one.kind is kind:
            return one
        if one.kind not in (*NUMBERS, STR, NONE) or python._missing_.__func__.__module__ != "enum":
            out.fall_back(f"this call of {python.__name__} is not compiled")
        return _member_with(out, [(each.value, each) for each in python], one, ValueError)

    return out.dispatch(value, of_one)


def _member_with(out: Emitter, members: Any, wanted: Value, error: type[Exception]) -> Value:
    found = Label(out)

    def look() -> None:
        for constant, member in members:
            found.jump_if(equal(out, wanted, out.constant(constant)), enums.as_value(out, member) or NOTHING)
        out.raise_error(error)

    found.after(look)
    return found.place()


def _missing(out: Emitter, table: Value, key: Value) -> Value:
    kind: Any = table.kind
    if kind.python is not defaultdict:
        return number(0) if kind.python is Counter else out.raise_error(KeyError)
    if kind.factory is None:
        out.fall_back("this defaultdict lacks a key")
    containers.put(out, table, key, made := out.call(kind.factory.callee))
    return made


def get_slice(out: Emitter, owner: Value, start: Value, stop: Value, step: Value) -> Value:
    def of_one(one: Value) -> Value:
        if is_plain_tuple(one, "__getitem__"):
            bounds = (out.known(bound, int, type(None)) for bound in (start, stop, step))
            out.raise_if(step.known == 0, ValueError)
            return tuple_of(one.items()[slice(*bounds)])
        if step.kind is NONE and digests.can_cut(one, start, stop):
            return digests.cut(one, start, stop)
        if one.kind is STR and step.kind is NONE:
            first, last = (
                default if b.kind is NONE else out.integer(b) for b, default in ((start, 0), (stop, 2**62))
            )
            return text.cut(out, one, first, last)
        if isinstance(one.kind, ArrayOf) and step.kind is NONE:
            return arrays.view(out, one, start, stop)
        if one.kind.python not in (str, list, tuple):
            out.fall_back(f"a slice of {one_of(one.kind)} is not compiled")
        with out.within(site=out.site_of(one.kind.site_key)):
            return out.run_prelude(f"slice_of_{one.kind}", one, start, stop, step)

    return out.dispatch(owner, of_one)


def set_item(out: Emitter, owner: Value, index: Value, value: Value | None) -> None:
    """Without a value, the item is deleted."""

    def of_one(one: Value) -> None:
        if isinstance(one.kind, RowOf):
            out.need_rows_as_dicts()
        if one.kind.python in DICTS:
            if value:
                containers.put(out, one, index, value)
            else:  # A Counter does not mind a missing key.
                containers.pop(out, one, index, number(0) if one.kind.python is Counter else None)
        elif value and isinstance(one.kind, ArrayOf):
            out.run_prelude("set_element", one, out.of_int(arrays.index_of(out, index)), value)
        elif value and one.kind.python is bytearray:
            bytearrays.set_byte(out, one, index, value)
        elif value:
            containers.set_item(out, out.expect(one, list), index, value)
        else:
            out.run_prelude("list_pop", out.expect(one, list), index)

    out.dispatch(owner, of_one)


@function("len")
def _len(out: Emitter, value: Value, /) -> Value:
    def of_one(one: Value) -> Any:
        if isinstance(one.kind, ListOf | DictOf | ArrayOf):
            return containers.length_of(out, one)
        if is_plain_tuple(one, "__len__") or isinstance(one.kind, RowOf):
            return len(one.kind.names if isinstance(one.kind, RowOf) else one.items())
        if one.kind is BYTES:
            return one.words[1]
        if iterable := out.thing(one, Iterable):
            return iterable.length(out)
        out.raise_if(one.kind in (*NUMBERS, NONE), TypeError)
        return text.length(out, out.expect(one, str))

    return out.dispatch(value, lambda one: out.of_int(of_one(one)))


@function("isinstance")
def is_instance(out: Emitter, value: Value, classes: Value, /) -> Value:
    options = [
        out.thing(each, Captured)
        for each in (classes.items() if isinstance(classes.kind, TupleOf) else [classes])
    ]
    wanted = tuple(
        option.value for option in options if option and type(option.value) in (type, enum.EnumType)
    )

    def of_one(one: Value) -> Value:
        if (
            len(wanted) < len(options)
            or isinstance(one.kind, Static)
            or not (one.kind.words or one.kind is NONE)
        ):
            out.fall_back("this use of isinstance is not compiled")
        return number(issubclass(one.kind.python, wanted))

    return out.dispatch(value, of_one)


@function("type")
def _class_of(out: Emitter, value: Value, /) -> Value:
    if isinstance(value.kind, Static):
        out.fall_back("the type of this value is not compiled")
    return class_value(value.kind.python) if len(value.kind.members) == 1 else static(ClassOf(value))
