"""Decimals whose coefficient fits 64 bits. The prelude has their arithmetic.

Such a number has at most 19 digits, so the usual context never rounds it. Any other context falls back.
"""

from __future__ import annotations

import ast
import decimal
from decimal import Decimal

from mapmill.compiler.captures import DECIMAL_CONTEXT, decimal_settings, signature_of
from mapmill.compiler.emitter import Emitter
from mapmill.compiler.library.registry import function
from mapmill.compiler.native.numbers import parse_decimal, write_fixed
from mapmill.compiler.types import BOOL, DECIMAL, INT, STR, Value, tuple_of

_OPERATIONS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_LARGEST_EXPONENT = 100


def _usual_context(out: Emitter) -> decimal.Context:
    context = decimal.getcontext()
    out.guards[DECIMAL_CONTEXT] = signature_of(decimal_settings(context))
    traps = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow]
    usual = decimal.Context(max(context.prec, 19), context.rounding, -999_999, 999_999, 1, 0, [], traps)
    # Under ROUND_FLOOR, a sum that is zero has a minus sign.
    if decimal_settings(context) != decimal_settings(usual) or context.rounding == decimal.ROUND_FLOOR:
        out.fall_back("this decimal context is not compiled")
    return context


def as_value(out: Emitter, constant: Decimal) -> Value:
    sign, digits, exponent = constant.as_tuple()
    if isinstance(exponent, str) or len(digits) > 18:
        out.fall_back("this Decimal is not compiled")
    return _from_parts(out, *map(out.of_int, (sign, int("".join(map(str, digits))), exponent)))


@function("prelude.decimal_from_parts")
def _from_parts(out: Emitter, sign: Value, coefficient: Value, exponent: Value) -> Value:
    _usual_context(out)
    words = list(map(out.integer, (sign, coefficient, exponent)))
    is_extreme = out.code.outside(words[2] + _LARGEST_EXPONENT, 2 * _LARGEST_EXPONENT)
    out.fall_back_if(is_extreme, "a Decimal is very large or very small")
    return Value(DECIMAL, words)


@function("prelude.parse_decimal")
def parse(out: Emitter, text: Value) -> Value:
    problem = "a Decimal is not written as up to 18 plain digits"
    coefficient, sign, exponent = map(
        out.of_int, out.settled(parse_decimal, *out.text(text), problem=problem)
    )
    return _from_parts(out, sign, coefficient, exponent)


@function("prelude.decimal_parts")
def _parts(out: Emitter, number: Value) -> Value:
    """Its sign as 0 or 1, its coefficient and its exponent."""
    return tuple_of(map(out.of_int, out.expect(number, Decimal).words))


@function("prelude.context_rounding")
def _context_rounding(out: Emitter) -> Value:
    return out.constant(_usual_context(out).rounding)


@function("prelude.fixed_point_text")
def _fixed_point_text(out: Emitter, sign: Value, digits: Value, decimals: Value, has_commas: Value) -> Value:
    out.fall_back_if(out.code.outside(out.integer(decimals), 19), "a Decimal is written with an exponent")
    return Value(STR, out.settled(write_fixed, *map(out.integer, (sign, digits, decimals, has_commas))))


def are_operands(left: Value, right: Value) -> bool:
    kinds = {left.kind, right.kind}
    return DECIMAL in kinds and kinds <= {DECIMAL, INT, BOOL}


def calculate(out: Emitter, kind: type[ast.operator], left: Value, right: Value) -> Value | None:
    """None if Python has no such operation, or it is not compiled."""
    if kind not in _OPERATIONS or not are_operands(left, right):
        return None
    return out.run_prelude(f"{_OPERATIONS[kind]}_decimals", left, right)
