"""Truth, equality, order and hashing, for values of every type."""

from __future__ import annotations

import ast
import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

from mapmill.compiler.captures import Captured, signature_of
from mapmill.compiler.emitter import Emitter, Label, one_of
from mapmill.compiler.library import decimals, enums
from mapmill.compiler.library.numbers import NUMBERS, TOO_LARGE, exactly_real, real
from mapmill.compiler.library.objects import field_values
from mapmill.compiler.library.registry import function
from mapmill.compiler.native import text
from mapmill.compiler.native.dates import NAIVE
from mapmill.compiler.native.memory import LENGTH
from mapmill.compiler.types import (
    BOOL,
    DATE,
    DATETIME,
    DECIMAL,
    FLOAT,
    NONE,
    NOT_KNOWN,
    NOTHING,
    STR,
    TIME,
    TIMEDELTA,
    DictOf,
    InstanceOf,
    LargeInteger,
    ListOf,
    MatchOf,
    MemberOf,
    RowOf,
    Scalar,
    Static,
    TupleOf,
    Type,
    Value,
    WideInteger,
    number,
    tuple_of,
)
from mapmill.kernels.ir import Condition, Word

ORDERS: dict[type, tuple[Callable[[Any, Any], Any], str]] = {
    ast.Lt: (operator.lt, "__lt__"),
    ast.LtE: (operator.le, "__le__"),
    ast.Gt: (operator.gt, "__gt__"),
    ast.GtE: (operator.ge, "__ge__"),
}
_REFLECTED = {"__lt__": "__gt__", "__le__": "__ge__", "__gt__": "__lt__", "__ge__": "__le__"}
_NAN_BY_IDENTITY = "a NaN is in a container, where its identity counts"


def _condition(out: Emitter, value: Value) -> Condition:
    return out.code.differ(value.word, 0)


def _of_both(
    out: Emitter, left: Value, right: Value, write: Callable[[Value, Value], Condition]
) -> Condition:
    def with_both(a: Value, b: Value) -> Value:
        with out.going_into(a, b):
            return out.of_truth(write(a, b))

    def with_left(a: Value) -> Value:
        return out.dispatch(right, functools.partial(with_both, a))

    return _condition(out, out.dispatch(left, with_left))


def truth(out: Emitter, value: Value) -> Condition:
    def of_one(one: Value) -> Condition:
        kind, code = (one := enums.as_data(out, one)).kind, out.code
        if kind is FLOAT:
            return code.differ(real(out, one), 0.0)
        if kind in (*NUMBERS, TIMEDELTA, STR):
            return code.differ(one.words[-1], 0)
        if kind is DECIMAL:
            return code.differ(one.words[1], 0)
        if isinstance(kind, ListOf | DictOf):
            return code.differ(out.load(one.word + LENGTH), 0)
        if kind is NONE or kind in (DATE, DATETIME, TIME) or isinstance(kind, MatchOf | MemberOf):
            return kind is not NONE
        if isinstance(kind, RowOf):
            return bool(kind.names)
        if isinstance(kind, Static) and hasattr(kind.thing, "length"):  # A range or a dict's view.
            return code.differ(kind.thing.length(out), 0)
        if out.thing(one, WideInteger):
            out.fall_back("the truth of a very large integer is not compiled")
        python: Any = type(getattr(kind.thing, "value", None)) if isinstance(kind, Static) else kind.python
        if isinstance(kind, TupleOf) and (
            python.__len__ is tuple.__len__ and not hasattr(python, "__bool__")
        ):
            return bool(kind.items)
        if (
            hasattr(python, "__bool__")
            or hasattr(python, "__len__")
            or not isinstance(kind, Static | InstanceOf)
        ):
            out.fall_back(f"the truth of {one_of(kind)} is not compiled")
        return True

    return _condition(out, out.dispatch(out.plain(value), lambda one: out.of_truth(of_one(one))))


@function("bool")
def _bool(out: Emitter, value: Value = NOTHING, /) -> Value:
    return out.of_truth(truth(out, value))


def identical(out: Emitter, left: Value, right: Value) -> Condition:
    def of_each(a: Value, b: Value) -> Condition:
        first, second = held = [out.thing(side, Captured) for side in (a, b)]
        if first and second:
            is_same = first.value is second.value
            if (
                first.path is not None and second.path is not None
            ):  # Another copy's `setup` may choose otherwise.
                out.guards[(("identity", (first.path, second.path)),)] = signature_of(is_same)
            return is_same
        if any(type(each.value) is object for each in held if each):  # Nothing else is that very object.
            return False
        classes = [type(each.value) if each else side.kind.python for each, side in zip(held, (a, b))]
        if classes[0] is not classes[1] or a.kind is NONE:
            return a.kind is b.kind is NONE
        if a.kind is not BOOL and not (a.kind is b.kind and isinstance(a.kind, MemberOf)):
            out.fall_back("`is` compares objects, which compiled code does not keep")
        return out.code.equal(a.word, b.word)

    return _of_both(out, left, right, of_each)


def _equal_texts(out: Emitter, left: Value, right: Value) -> Condition:
    code = out.code
    if left.known is not NOT_KNOWN:
        if right.known is not NOT_KNOWN:
            return left.known == right.known
        left, right = right, left
    same_size = code.equal(left.words[1], right.words[1])
    if right.known is not NOT_KNOWN and (size := right.words[1]) <= 24:
        for start in range(0, size, 8):
            piece = right.known.encode()[start : start + 8]
            word = out.load(left.word + start) & ((1 << 8 * len(piece)) - 1 if len(piece) < 8 else -1)
            same_size &= code.equal(word, int.from_bytes(piece, "little", signed=len(piece) == 8))
        return same_size

    def same_bytes() -> Value:
        return out.of_truth(code.equal(out.helper(text.compare, *left.words, *right.words), 0))

    def same_first_bytes() -> Value:
        """Texts that fit one word are equal if that word is, so they need no call."""
        differing = out.load(left.word) ^ out.load(right.word)
        return out.of_truth(code.equal(differing & (1 << 8 * left.words[1]) - 1, 0))

    is_short = left.words[1] < 8 if type(left.words[1]) is not int else False
    return _condition(
        out,
        out.choose(
            same_size, lambda: out.choose(is_short, same_first_bytes, same_bytes), lambda: number(False)
        ),
    )


def _instants(out: Emitter, left: Value, right: Value) -> tuple[Word, Word]:
    """Two datetimes as numbers that compare as they do."""
    is_naive = (out.code.as_int(out.code.equal(side.words[1], NAIVE)) for side in (left, right))
    out.fall_back_if(out.code.differ(*is_naive), "it mixes times with and without a zone")
    return left.word - left.words[1], right.word - right.words[1]


def _beside_large_integer(out: Emitter, value: Value, bound: int) -> tuple[int, int] | None:
    """A number that fits 64 bits compares with the bound as 0 does."""
    if value.kind is FLOAT:
        out.fall_back_if(out.code.negate(out.code.absolute(real(out, value)) < 2.0**63), TOO_LARGE)
    elif value.kind is DECIMAL:
        out.fall_back_if(value.words[2] > 0, TOO_LARGE)
    return (0, bound) if value.kind in (*NUMBERS, DECIMAL) else None


def _as_operands(out: Emitter, left: Value, right: Value) -> tuple[Any, Any] | None:
    """Registers that compare as the values do, if the values are of one simple kind."""
    if left.kind in NUMBERS and right.kind in NUMBERS:
        has_float = FLOAT in (left.kind, right.kind)
        return (exactly_real(out, left), exactly_real(out, right)) if has_float else (left.word, right.word)
    if bound := out.thing(right, LargeInteger):
        return _beside_large_integer(out, left, bound.value)
    if decimals.are_operands(left, right):
        return out.run_prelude("compare_decimals", left, right).word, 0
    if {left.kind, right.kind} == {DECIMAL, FLOAT}:
        out.fall_back("comparing a Decimal with a float is not compiled")
    if left.kind is right.kind and left.kind in (DATE, TIME, TIMEDELTA, DATETIME):
        return _instants(out, left, right) if left.kind is DATETIME else (left.word, right.word)
    return None


def _as_compared(out: Emitter, a: Value, b: Value) -> tuple[Value, Value]:
    """NumPy's numbers compare with other numbers as Python's do, but not with anything else."""
    a, b = enums.as_data(out, a), enums.as_data(out, b)
    plain = out.plain(a), out.plain(b)
    return plain if all(side.kind in NUMBERS for side in plain) else (a, b)


def _compared_fields(out: Emitter, value: Value) -> Value:
    names = [field.name for field in dataclasses.fields(value.kind.python) if field.compare]
    return tuple_of(field_values(out, value, names))


def _is_generated(kind: type, name: str, option: str) -> bool:
    parameters = vars(kind).get("__dataclass_params__")
    code = getattr(vars(kind).get(name), "__code__", None)
    return getattr(parameters, option, False) and code is not None and code.co_filename == "<string>"


def _is_hashed_by_fields(kind: type) -> bool:
    is_generated = _is_generated(kind, "__eq__", "eq") and _is_generated(kind, "__hash__", "frozen")
    return is_generated and all(field.hash is None for field in dataclasses.fields(kind))


def _is_plain(value: Value, name: str) -> bool:
    """Whether it is compared by Python's own rules for its kind."""
    kind = value.kind
    if isinstance(kind, TupleOf):
        return all(getattr(kind.python, each) is getattr(tuple, each) for each in (name, "__eq__"))
    return kind in (NONE, DECIMAL) or (isinstance(kind, Scalar | ListOf | DictOf) and kind.words > 0)


def _equals_no_scalar(value: Value) -> bool:
    """Whether it is an object that is compared by identity, or as a dataclass."""
    python: Any = value.kind.python
    return isinstance(value.kind, MemberOf) or (
        isinstance(value.kind, InstanceOf)
        and python.__ne__ is object.__ne__
        and (python.__eq__ is object.__eq__ or _is_generated(python, "__eq__", "eq"))
    )


def _has_own_equality(kind: Type) -> bool:
    python: Any = kind.python
    is_plain = _equals_no_scalar(Value(kind))
    return isinstance(kind, InstanceOf) and python.__ne__ is object.__ne__ and not is_plain


def equal(out: Emitter, left: Value, right: Value, are_items: bool = False) -> Condition:
    """Containers take items that are the same object for equal, which only a NaN can show."""

    def of_each(a: Value, b: Value) -> Condition:
        code, (a, b) = out.code, _as_compared(out, a, b)
        out.refuse_rows(a, b)
        if isinstance(a.kind, MemberOf) and isinstance(b.kind, MemberOf):
            return identical(out, a, b)
        if a.kind is b.kind and _equals_no_scalar(a) and _is_generated(a.kind.python, "__eq__", "eq"):
            return equal(out, _compared_fields(out, a), _compared_fields(out, b), True)
        # Inside a container, which items it is called for depends on identities and on Python's version.
        if a.kind is b.kind and _has_own_equality(a.kind) and not are_items:
            return _condition(out, out.expect(out.special_method(a, "__eq__", b) or NOTHING, bool))
        if any(_equals_no_scalar(x) and isinstance(y.kind, Scalar) for x, y in ((a, b), (b, a))):
            return False
        if all(type(getattr(out.thing(side, Captured), "value", None)) is type for side in (a, b)):
            return identical(out, a, b)
        if not (_is_plain(a, "__ne__") and _is_plain(b, "__ne__")):
            out.fall_back(f"comparing {one_of(a.kind)} with {one_of(b.kind)} is not compiled")
        if operands := _as_operands(out, a, b):
            if are_items and a.kind is b.kind is FLOAT:
                out.fall_back_if(code.differ(operands[0], operands[0]), _NAN_BY_IDENTITY)
            return code.equal(*operands)
        if isinstance(a.kind, TupleOf) and isinstance(b.kind, TupleOf):
            is_as_long = len(a.kind.items) == len(b.kind.items)
            if not is_as_long and all(isinstance(kind, Scalar) for kind in (*a.kind.items, *b.kind.items)):
                return False
            done = Label(out)

            def all_items() -> Value:
                for pair in zip(a.items(), b.items()):
                    done.jump_if(code.negate(equal(out, *pair, True)), number(False))
                return number(is_as_long)

            done.after(all_items)
            return _condition(out, done.place())
        if issubclass(a.kind.python, tuple) and issubclass(b.kind.python, tuple):
            return _condition(out, out.run_prelude("equal_lists", a, b))
        if type(a.kind) is type(b.kind) and isinstance(a.kind, ListOf | DictOf):
            if a.kind.python is not b.kind.python or a.kind.python not in (list, set, frozenset, dict):
                out.fall_back(f"comparing {one_of(a.kind)} with {one_of(b.kind)} is not compiled")
            return _condition(out, out.run_prelude(f"equal_{a.kind}s".replace("frozen", ""), a, b))
        return _equal_texts(out, a, b) if a.kind is b.kind is STR else a.kind is b.kind is NONE

    return _of_both(out, left, right, of_each)


@function("prelude.same_item")
def _same_item(out: Emitter, left: Value, right: Value) -> Value:
    return out.of_truth(equal(out, left, right, are_items=True))


def ordered(out: Emitter, kind: type[ast.cmpop], left: Value, right: Value) -> Condition:
    compare, name = ORDERS[kind]

    def of_each(a: Value, b: Value) -> Condition:
        a, b = _as_compared(out, a, b)
        if operands := _as_operands(out, a, b):
            return compare(*operands)
        if a.kind is b.kind is STR:
            return compare(out.helper(text.compare, *a.words, *b.words), 0)
        if isinstance(a.kind, InstanceOf) and a.kind is b.kind:
            if _is_generated(a.kind.python, name, "order"):
                return ordered(out, kind, _compared_fields(out, a), _compared_fields(out, b))
            is_missing = getattr(a.kind.python, name) is getattr(object, name)
            if (
                result := out.special_method(b, _REFLECTED[name], a)
                if is_missing
                else out.special_method(a, name, b)
            ):
                return _condition(out, out.expect(result, bool))
        if (
            isinstance(a.kind, TupleOf)
            and isinstance(b.kind, TupleOf)
            and _is_plain(a, name)
            and _is_plain(b, name)
        ):
            done = Label(out)

            def first_difference() -> Value:
                for x, y in zip(a.items(), b.items()):
                    with_order = lambda: done.jump(out.of_truth(ordered(out, kind, x, y)))  # noqa: B023, E731
                    out.choose(equal(out, x, y, True), lambda: None, with_order)
                return number(compare(len(a.items()), len(b.items())))

            done.after(first_difference)
            return _condition(out, done.place())
        if a.kind.python is b.kind.python and a.kind.python in (list, tuple):
            return ordered(out, kind, *out.run_prelude("first_difference", a, b).items())
        if a.kind.python is b.kind.python is set:
            smaller, larger = (a, b) if kind in (ast.Lt, ast.LtE) else (b, a)
            is_within = _condition(out, out.run_prelude("set_issubset", smaller, larger))
            return is_within & compare(*(out.load(side.word + LENGTH) for side in (a, b)))
        out.raise_if(all(side.kind in (*NUMBERS, STR, NONE) for side in (a, b)), TypeError)
        out.fall_back(f"ordering {one_of(a.kind)} and {one_of(b.kind)} is not compiled")

    return _of_both(out, left, right, of_each)


def _mixed(out: Emitter, word: Word) -> Word:
    if type(word) is int:
        word = out.code.slot(word).get()  # Only a register wraps.
    return (word * 0x1E3779B97F4A7C15) >> 33 & 0x7FFFFFFF


@function("prelude.mix_hash")
def _mix_hash(out: Emitter, hashed: Value, item: Value) -> Value:
    return out.of_int(_mixed(out, (hashed.word << 31) + hash_of(out, item)))


def hash_of(out: Emitter, value: Value) -> Word:
    """31 bits, the same for equal values. Text hashes as the JSON parser hashes a member's name."""

    mixed = functools.partial(_mixed, out)

    def of_one(one: Value) -> Word:
        kind, code = (one := enums.as_data(out, one)).kind, out.code
        if isinstance(kind, MemberOf):
            return mixed(one.word)
        if kind is STR and one.known is not NOT_KNOWN:
            return text.hash_text(memoryview(one.known.encode()), 0, one.words[1])  # type: ignore[arg-type]
        if kind is STR:
            return out.helper(text.hash_text, *one.words)
        if kind is FLOAT:
            x = real(out, one)
            out.fall_back_if(code.negate(code.absolute(x) < 2.0**53), "a key is not finite, or very large")
            whole = code.as_int(x)
            return mixed(code.select(code.equal(code.as_float(whole), x), whole, one.word))
        if isinstance(kind, TupleOf) and _is_plain(one, "__hash__"):
            return functools.reduce(functools.partial(_mix_hash, out), one.items(), number(0)).word
        if isinstance(kind, ListOf) and kind.python is tuple:
            return out.run_prelude("mixed_hashes", one).word
        if _is_hashed_by_fields(kind.python):
            return hash_of(out, _compared_fields(out, one))
        if kind.python is frozenset:
            return out.run_prelude("summed_hashes", one).word
        if not isinstance(kind, Scalar) or not _is_plain(one, "__hash__"):
            out.fall_back(f"{one_of(kind)} as a key is not compiled")
        return 0 if kind is NONE else mixed(one.word - one.words[1] if kind is DATETIME else one.word)

    return out.dispatch(out.plain(value), lambda one: out.of_int(of_one(one))).word
