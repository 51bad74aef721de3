"""Arithmetic and `math`. Whatever would overflow 64 bits, or not be finite in a function, falls back."""

from __future__ import annotations

import ast
import ctypes
import functools
import operator
import platform
import sys
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_EVEN
from typing import Any

from mapmill.compiler.emitter import Emitter
from mapmill.compiler.library import digests
from mapmill.compiler.library.registry import FUNCTIONS, function, method
from mapmill.compiler.native import numbers as native
from mapmill.compiler.types import (
    BOOL,
    DECIMAL,
    FLOAT,
    INT,
    NONE,
    NOTHING,
    NP_FLOAT,
    NP_INT,
    STR,
    TIMEDELTA,
    Address,
    ArrayOf,
    HexText,
    Value,
)
from mapmill.kernels import ir, linker
from mapmill.kernels.ir import Condition, Word

NUMBERS = BOOL, INT, FLOAT
TOO_LARGE = "an integer does not fit 64 bits"
_NOT_FINITE = "a number is not finite"
_CHECKED = {ast.Add: "sadd", ast.Sub: "ssub", ast.Mult: "smul"}
_OF_FLOATS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_OF_BITS = {ast.BitAnd: operator.and_, ast.BitOr: operator.or_, ast.BitXor: operator.xor}
#: For finite arguments and results, CPython's `math` gives what the C library's function of that name does.
_FROM_C = "acos asin atan cos cosh exp expm1 log10 log1p log2 sin sinh tan tanh"


def real(out: Emitter, value: Value) -> Any:
    """A number as a float register."""

    def converted(one: Value) -> Value:
        return one if one.kind is FLOAT else out.of_float(out.code.as_float(out.integer(one)))

    return out.code.float_of(out.dispatch(value, converted).word)


def is_finite(out: Emitter, number: Any) -> Condition:
    return out.code.absolute(number) < float("inf")


def exactly_real(out: Emitter, value: Value) -> Any:
    if value.kind is INT:
        is_large = out.code.outside(value.word + native.EXACT_INTEGERS, 2 * native.EXACT_INTEGERS + 1)
        out.fall_back_if(is_large, "an integer is too large to be an exact float")
    return real(out, value)


def checked(out: Emitter, kind: type[ast.operator], left: Word, right: Word) -> Word:
    if type(left) is type(right) is int:
        out.fall_back_if(not -(2**63) <= (known := _OF_FLOATS[kind](left, right)) < 2**63, TOO_LARGE)
        return known
    result, overflowed = out.code.call(
        f"llvm.{_CHECKED[kind]}.with.overflow.i64", [ir.Int, ir.Truth], left, right
    )
    out.fall_back_if(overflowed, TOO_LARGE)
    return result


def arithmetic(out: Emitter, kind: type[ast.operator], left: Value, right: Value) -> Value:
    """For two numbers, each of one type."""
    code = out.code
    if kind is ast.Pow:
        return _power(out, left, right)
    if FLOAT not in (left.kind, right.kind) and kind is not ast.Div:
        return _of_integers(out, kind, left, right)
    if kind in _OF_FLOATS:
        return out.of_float(_OF_FLOATS[kind](real(out, left), real(out, right)))
    if kind not in (ast.Div, ast.FloorDiv, ast.Mod):
        out.raise_error(TypeError)
    convert = real if FLOAT in (left.kind, right.kind) else exactly_real
    dividend, divisor = convert(out, left), convert(out, right)
    out.raise_if(code.equal(divisor, 0.0), ZeroDivisionError)
    if kind is ast.Div:
        return out.of_float(dividend / divisor)
    return out.run_prelude("float_divmod", *map(out.of_float, (dividend, divisor))).items()[kind is ast.Mod]


def _of_integers(out: Emitter, kind: type[ast.operator], left: Value, right: Value) -> Value:
    code, x, y = out.code, left.word, right.word
    if kind in _CHECKED:
        return out.of_int(checked(out, kind, x, y))
    if kind in _OF_BITS:
        return Value(BOOL if left.kind is right.kind is BOOL else INT, [_OF_BITS[kind](x, y)])
    if kind in (ast.FloorDiv, ast.Mod):
        out.raise_if(code.equal(y, 0), ZeroDivisionError)
        out.fall_back_if(code.equal(x, -(2**63)), TOO_LARGE)
        return out.of_int(code.divide(x, y)[kind is ast.Mod])
    if kind not in (ast.LShift, ast.RShift):
        out.raise_error(TypeError)
    out.fall_back_if(code.outside(y, 63), TOO_LARGE)
    return out.of_int(x >> y if kind is ast.RShift else checked(out, ast.Mult, x, 1 << y))


def _power(out: Emitter, base: Value, exponent: Value) -> Value:
    code = out.code
    if FLOAT not in (base.kind, exponent.kind):
        if type(base.known) is type(exponent.known) is int and 0 <= exponent.known <= 1000:
            return out.constant(base.known**exponent.known)
        if exponent.kind is INT and exponent.known == 2:
            return out.of_int(checked(out, ast.Mult, base.word, base.word))
        return out.choose(
            exponent.word >= 0,
            lambda: out.run_prelude("integer_power", base, exponent),
            lambda: _from_c(out, "pow", base, exponent),
        )
    if not (exponent.known == 2 and platform.libc_ver()[0] == "glibc" and linker.has_fused_multiply_add()):
        return _from_c(out, "pow", base, exponent)
    # pow is slow, and not always the same as x * x. But by its source, glibc's is within 0.513 units in the
    # last place for results in this range. So it must round as the product does, unless the exact square is
    # nearly half way between two floats.
    x = real(out, base)
    square = x * x
    error = code.absolute(code.call("llvm.fma.f64", [ir.Float], x, x, -square))
    binade = code.float_of((code.bits_of(square) - 1) & (0x7FF << 52))
    is_clear = (error < binade * (0.485 * 2.0**-52)) & (square > 1e-30) & (square < 1e30)
    return out.choose(is_clear, lambda: out.of_float(square), lambda: _from_c(out, "pow", base, exponent))


@functools.cache
def c_function(name: str) -> int:
    """The address of the very function that CPython calls."""
    library = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    if not hasattr(library, name):
        library = ctypes.CDLL("libm.so.6")
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def c_pointer(out: Emitter, name: str) -> Any:
    """It is read from the buffer, so LLVM can neither fold a call nor keep the address in cached code."""
    address = out.load(out.data.add_words([c_function(name)]))
    return out.code.value(ir.Pointer, f"inttoptr i64 {address} to ptr")


def _from_c(out: Emitter, name: str, *arguments: Value) -> Value:
    code, numbers = out.code, [real(out, argument) for argument in arguments]
    result = code.call(c_pointer(out, name), [ir.Float], *numbers)
    for number in (*numbers, result):
        out.fall_back_if(code.negate(is_finite(out, number)), _NOT_FINITE)
    return out.of_float(result)


def _c_operation(name: str) -> Any:
    def unary(out: Emitter, x: Value, /) -> Value:
        return _from_c(out, name, x)

    def binary(out: Emitter, x: Value, y: Value, /) -> Value:
        return _from_c(out, name, x, y)

    return unary if name in _FROM_C.split() else binary


FUNCTIONS.update({f"math.{name}": _c_operation(name) for name in (*_FROM_C.split(), "atan2", "fmod", "pow")})


@function("math.log")
def _log(out: Emitter, x: Value, base: Value | None = None, /) -> Value:
    result = _from_c(out, "log", x)
    return arithmetic(out, ast.Div, result, _from_c(out, "log", base)) if base else result


@function("math.sqrt")
def _sqrt(out: Emitter, x: Value, /) -> Value:
    out.raise_if((number := real(out, x)) < 0.0, ValueError)
    return out.of_float(out.code.call("llvm.sqrt.f64", [ir.Float], number))


@function("math.copysign")
def _copysign(out: Emitter, x: Value, y: Value, /) -> Value:
    return out.of_float(out.code.call("llvm.copysign.f64", [ir.Float], real(out, x), real(out, y)))


@function("math.isfinite")
def _isfinite(out: Emitter, x: Value, /) -> Value:
    return out.of_truth(is_finite(out, real(out, x)))


@function("prelude.as_float")
def _as_float(out: Emitter, x: Value, /) -> Value:
    return out.of_float(real(out, x))


def _to_integer(out: Emitter, value: Value, rounding: str) -> Value:
    """`rounding` is one of the names in the `decimal` module."""

    def of_one(one: Value) -> Value:
        if one.kind is DECIMAL:
            return out.run_prelude("decimal_as_int", one, out.constant(rounding))
        if one.kind not in (FLOAT, NP_FLOAT):
            return out.of_int(out.integer(one))
        code, x = out.code, out.code.float_of(one.word)
        out.fall_back_if(code.negate(code.absolute(x) < 2.0**52), TOO_LARGE)
        if rounding == ROUND_HALF_EVEN:  # A sum with 2 ** 52 has no bits for a fraction.
            shift = code.call("llvm.copysign.f64", [ir.Float], 2.0**52, x)
            return out.of_int(code.as_int(x + shift - shift))
        whole = code.as_int(x)
        if rounding == ROUND_FLOOR:
            return out.of_int(whole - code.as_int(code.as_float(whole) > x))
        return out.of_int(
            whole + code.as_int(code.as_float(whole) < x) if rounding == ROUND_CEILING else whole
        )

    return out.dispatch(value, of_one)


for _name, _rounding in ("floor", ROUND_FLOOR), ("ceil", ROUND_CEILING), ("trunc", ROUND_DOWN):
    FUNCTIONS[f"math.{_name}"] = functools.partial(_to_integer, rounding=_rounding)


def powers(out: Emitter) -> int:
    return out.data.add_words(native.powers_of_ten())


def _parsed(out: Emitter, verdict: Word, word: Word) -> Word:
    out.fall_back_if(verdict < 0, "a number is very long, or written in an unusual way")
    out.raise_if(verdict > 0, ValueError)
    return word


@function("int")
def _int(out: Emitter, value: Value, /, base: Value | None = None) -> Value:
    if isinstance(value, HexText) and base and base.kind is INT and base.known == 16:
        return digests.from_hex(out, value)
    if not base and (address := out.thing(value, Address)):
        return out.of_int(address.number)
    if base and base.known != 10:
        return out.run_prelude("int_in_base", value, base)
    if base:
        out.integer(base)
        value = out.expect(value, str)

    def of_one(one: Value) -> Value:
        if one.kind is STR:
            return out.of_int(_parsed(out, *out.helper(native.parse_int, *one.words)))
        out.raise_if(one.kind is NONE, TypeError)
        return _to_integer(out, one, ROUND_DOWN)

    return out.dispatch(value, of_one)


@function("float")
def as_float(out: Emitter, value: Value, /) -> Value:
    def of_one(one: Value) -> Value:
        if one.kind is DECIMAL:
            one = out.run_prelude("text_of_decimal", one)
        if one.kind is STR:
            return Value(FLOAT, [_parsed(out, *out.helper(native.parse_float, *one.words, powers(out)))])
        out.raise_if(one.kind is NONE, TypeError)
        return out.of_float(real(out, one))

    return out.dispatch(value, of_one)


def rounded_digits(out: Emitter, bits: Word, decimals: Word) -> Word:
    out.fall_back_if(out.code.outside(decimals, 19), "so many decimals are not compiled")
    return out.settled(native.round_scaled, bits, decimals, problem="a number is too large to round")


@function("round")
def _round(out: Emitter, number: Value, ndigits: Value = NOTHING) -> Value:
    if ndigits.kind is NONE:
        return _to_integer(out, number, ROUND_HALF_EVEN)
    decimals = out.integer(ndigits)

    def of_one(one: Value) -> Value:
        if one.kind is DECIMAL:
            return out.run_prelude("round_decimal", one, out.of_int(decimals))
        if one.kind is NP_FLOAT:
            return out.run_prelude("numpy_round", one, out.of_int(decimals))
        if one.kind is not FLOAT:
            return out.run_prelude("round_integer", out.of_int(out.integer(one)), out.of_int(decimals))
        digits = rounded_digits(out, one.word, decimals)
        bits = out.settled(native.scale, digits, -decimals, powers(out), problem="a number is hard to round")
        return Value(FLOAT, [bits | (one.word & -(2**63))])

    return out.dispatch(number, of_one)


@function("abs")
def _abs(out: Emitter, value: Value, /) -> Value:
    def of_one(one: Value) -> Value:
        if one.kind is FLOAT:
            return Value(FLOAT, [one.word & (2**63 - 1)])
        if one.kind in (NP_FLOAT, NP_INT) or isinstance(one.kind, ArrayOf):
            return out.run_prelude("numpy_absolute", one)
        if one.kind in (TIMEDELTA, DECIMAL):
            return out.run_prelude("absolute" if one.kind is TIMEDELTA else "absolute_decimal", one)
        word = out.integer(one)
        return out.of_int(out.code.select(word < 0, checked(out, ast.Sub, 0, word), word))

    return out.dispatch(value, of_one)


@method(float, "is_integer")
def _is_integer(out: Emitter, value: Value) -> Value:
    return out.of_truth(out.code.equal(real(out, _to_integer(out, value, ROUND_DOWN)), real(out, value)))


@function("prelude.hypotenuse")
def _hypotenuse(out: Emitter, sides: Value, /) -> Value:
    sides = out.expect(sides, list)
    if not out.facts.admit(sides.kind.items, FLOAT) or sides.kind.items.kind is not FLOAT:  # type: ignore[attr-defined]
        out.fall_back("this distance is not compiled")
    return Value(FLOAT, [out.settled(native.hypotenuse, sides.word, problem="a distance is hard to round")])
