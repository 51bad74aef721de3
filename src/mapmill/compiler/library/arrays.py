"""NumPy's float64 and int64 numbers, and arrays of them. The prelude has the functions built from these.

An array is laid out as a list, and a matrix as a list of its rows. A result that is not finite or does not
fit 64 bits falls back, because NumPy may warn of it.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from mapmill.compiler.captures import NUMPY_SETTINGS, Captured, numpy_settings, signature_of
from mapmill.compiler.emitter import Emitter, one_of
from mapmill.compiler.library import containers, prelude
from mapmill.compiler.library.numbers import NUMBERS, arithmetic, is_finite, real
from mapmill.compiler.library.registry import METHODS, attribute, function
from mapmill.compiler.native.memory import ITEMS, LIST_BYTES
from mapmill.compiler.native.numbers import sum_in_lanes
from mapmill.compiler.types import (
    FLOAT,
    INT,
    NP_BOOL,
    NP_FLOAT,
    NP_INT,
    ArrayOf,
    Cell,
    ListOf,
    NumpyNumber,
    Scalar,
    Type,
    Value,
    array_of,
    number,
    tuple_of,
)
from mapmill.kernels import ir
from mapmill.kernels.ir import Word

#: A fact: somewhere, the function has one of NumPy's numbers or arrays.
USES_NUMPY = "uses NumPy"
_DIVISIONS = ast.Div, ast.FloorDiv, ast.Mod
_DTYPES: dict[Any, float] = {float: 0.0, np.float64: 0.0, "float64": 0.0, int: 0, np.int64: 0, "int64": 0}


def need_usual_settings(out: Emitter) -> None:
    out.facts.note(USES_NUMPY)
    out.guards[NUMPY_SETTINGS] = signature_of(settings := numpy_settings())
    if settings != ("ignore", False, 8192):
        out.fall_back("these settings of NumPy are not compiled")


@function("prelude.numpy_number")
def boxed(out: Emitter, value: Value) -> Value:
    """One of Python's numbers as NumPy's. An array stays as it is."""
    need_usual_settings(out)
    kinds: dict[Type, Type] = {FLOAT: NP_FLOAT, INT: NP_INT}
    return out.dispatch(value, lambda one: Value(kinds.get(one.kind, one.kind), one.words))


def new_array(out: Emitter, element: Type, length: Word) -> Value:
    """The caller fills it."""
    need_usual_settings(out)
    address = out.allocate(LIST_BYTES + 8 * length)
    out.store_words(address, [length, address + LIST_BYTES, length, 0])
    return Value(array_of(element), [address])


def copied(out: Emitter, element: Type, at: Word, length: Word) -> Value:
    """A vector of the numbers that lie at an address."""
    made = new_array(out, element, length)
    with out.code.loop(length) as place:
        out.store(made.word + LIST_BYTES + 8 * place, out.load(at + 8 * place))
    return made


@function("prelude.elements")
def elements(out: Emitter, array: Value) -> Value:
    """The array itself, seen as a list of Python's numbers or of rows."""
    kind: Any = (array := out.expect(array, ArrayOf)).kind
    return Value(ListOf(Cell(kind.element, is_fixed=True)), array.words)


def element_at(out: Emitter, array: Value, place: Word) -> Value:
    """The caller has checked the place."""
    return containers.item_at(out, elements(out, array), place)


def item_at(out: Emitter, array: Value, place: Word) -> Value:
    """The same, as the user's code gets it."""
    return boxed(out, element_at(out, array, place))


def index_of(out: Emitter, index: Value) -> Word:
    """To an array, a bool is a mask and no index."""
    return out.expect(out.plain(index), int).word


@function("prelude.as_array")
def _as_array(out: Emitter, items: Value, example: Value) -> Value:
    """A list that nothing else refers to, as an array of things like the example."""
    need_usual_settings(out)
    kind = out.expect(example, float, int, ArrayOf).kind
    if not out.facts.admit(cell := containers.cell_of(items), kind) or cell.kind is not kind:
        out.fall_back("an array of these values is not compiled")
    return Value(array_of(kind), items.words)


def _depth(kind: Type) -> int:
    return 1 + _depth(kind.element) if isinstance(kind, ArrayOf) else 0


def _by_element(
    out: Emitter, compute: Callable[..., Value], operands: Sequence[Value], into: Value | None = None
) -> Value:
    """`compute` for each element. An operand with fewer dimensions is repeated, as NumPy broadcasts it."""
    code, depth = out.code, max(_depth(each.kind) for each in operands)
    if not depth:
        with out.within(handlers=()):
            result = compute(*map(out.plain, operands))
        if result.kind is FLOAT:
            out.fall_back_if(code.negate(is_finite(out, real(out, result))), "a number is not finite")
        return result
    first, *others = [each for each in operands if _depth(each.kind) == depth]
    length = containers.length_of(out, first)
    for other in others:
        out.fall_back_if(code.differ(containers.length_of(out, other), length), "two arrays differ in length")
        if into:
            apart = code.absolute(out.load(other.word + ITEMS) - out.load(into.word + ITEMS))
            out.fall_back_if((apart > 0) & (apart < 8 * length), "two arrays overlap")
    made, kind = into or new_array(out, FLOAT, length), None
    with code.loop(length) as place, out.may_end():
        parts = [element_at(out, each, place) if _depth(each.kind) == depth else each for each in operands]
        item = _by_element(out, compute, parts)
        out.store(out.load(made.word + ITEMS) + 8 * place, item.word)
        kind = array_of(item.kind)
    if not kind or (into and into.kind is not kind):
        out.fall_back("this operation on an array is not compiled")
    return Value(kind, made.words)


def is_among(*values: Value) -> bool:
    return any(isinstance(each.kind, ArrayOf | NumpyNumber) for each in values)


def calculate(out: Emitter, kind: type[ast.operator], a: Value, b: Value, in_place: bool) -> Value | None:
    """One side is NumPy's. None if the operation is not compiled."""
    into = a if in_place and isinstance(a.kind, ArrayOf) else None
    if any(isinstance(side.kind, ArrayOf) for side in (a, b)):
        a, b = (out.run_prelude("numpy_array", x) if x.kind.python in (list, tuple) else x for x in (a, b))
    if into and max(_depth(a.kind), _depth(b.kind)) > 1:
        return None
    if not all(side.kind in (*NUMBERS, NP_FLOAT, NP_INT) or _depth(side.kind) for side in (a, b)):
        return None

    def compute(x: Value, y: Value) -> Value:
        if kind in _DIVISIONS:
            out.fall_back_if(out.code.equal(real(out, y), 0.0), "NumPy divides by zero")
        return arithmetic(out, kind, x, y)

    if kind is ast.Pow and b.kind is INT and b.known == 2 and _depth(a.kind):
        kind, b = ast.Mult, a
    # NumPy takes other powers of arrays with instructions that differ from one processor to the next.
    is_power = kind is ast.Pow and a.kind in (NP_FLOAT, NP_INT) and type(b.known) in (int, float)
    if kind not in (ast.Add, ast.Sub, ast.Mult, *_DIVISIONS) and not (is_power and b.known > 0):
        return None
    return boxed(out, _by_element(out, compute, (a, b), into))


def comparison_result(out: Emitter, result: Value, left: Value, right: Value) -> Value:
    """NumPy's numbers give NumPy's own bools, and so may a container that holds such a number."""

    def of_each(a: Value, b: Value) -> Value:
        if is_among(a, b):
            return Value(NP_BOOL, result.words)
        if not (isinstance(a.kind, Scalar) or isinstance(b.kind, Scalar)):
            out.fall_back("beside NumPy's numbers, comparing containers is compiled only as a condition")
        return result

    return out.dispatch(left, lambda a: out.dispatch(right, lambda b: of_each(a, b)))


@function("prelude.by_element")
def by_element(out: Emitter, compute: Value, *operands: Value) -> Value:
    """`compute` gets Python's numbers, and gives a float or an int."""

    def of_numbers(*numbers: Value) -> Value:
        for each in numbers:
            if each.kind not in (FLOAT, INT):
                out.fall_back(f"NumPy's functions are not compiled for {one_of(each.kind)}")
        return out.expect(out.call(compute, *numbers), float, int)

    def with_types(settled: tuple[Value, ...]) -> Value:
        if len(settled) < len(operands):
            return out.dispatch(operands[len(settled)], lambda one: with_types((*settled, one)))
        with out.within(site=out.site_of(tuple(each.kind.site_key for each in settled))):
            return boxed(out, _by_element(out, of_numbers, settled))

    return with_types(())


def view(out: Emitter, array: Value, start: Value, stop: Value) -> Value:
    """array[start:stop], which shares the array's memory."""
    if _depth(array.kind) > 1:
        out.fall_back("a slice of a matrix is not compiled")
    bounds = out.run_prelude("view_bounds", out.of_int(containers.length_of(out, array)), start, stop)
    first, length = map(out.integer, bounds.items())
    out.store_words(
        made := out.allocate(LIST_BYTES), [length, out.load(array.word + ITEMS) + 8 * first, 0, 0]
    )
    return Value(array.kind, [made])


@function("prelude.sum_in_lanes")
def _sum_in_lanes(out: Emitter, array: Value, start: Value, count: Value) -> Value:
    at = out.load(out.expect(array, array_of(FLOAT).family).word + ITEMS) + 8 * out.integer(start)
    return Value(FLOAT, [out.helper(sum_in_lanes, at, out.integer(count))])


@function("prelude.nearest_whole")
def _nearest_whole(out: Emitter, x: Value) -> Value:
    """Half way goes to the even one, since a sum with 2 ** 52 has no bits for a fraction."""
    code, size = out.code, out.code.absolute(real(out, x))
    out.fall_back_if(code.negate(size < 2.0**52), "a number is too large to round")
    return out.of_float(code.call("llvm.copysign.f64", [ir.Float], size + 2.0**52 - 2.0**52, real(out, x)))


@function("prelude.zero_of")
def _zero_of(out: Emitter, dtype: Value) -> Value:
    given = dtype.known if type(dtype.known) is str else getattr(out.thing(dtype, Captured), "value", None)
    if type(given) not in (str, type) or given not in _DTYPES:
        out.fall_back("only float64 and int64 arrays are compiled")
    return number(_DTYPES[given])


@function("prelude.dimensions")
def _dimensions(out: Emitter, value: Value) -> Value:
    """0 for all but an array."""
    return out.dispatch(value, lambda one: number(_depth(one.kind)))


def _innermost(kind: Type) -> set[Type]:
    inner = kind.element if isinstance(kind, ArrayOf) else getattr(kind, "plain", None)
    return _innermost(inner) if inner else {kind}


@function("prelude.may_hold")
def _may_hold(out: Emitter, items: Value, example: Value) -> Value:
    """Whether a list or array can have numbers of the example's kind. It is known while compiling."""
    kind = containers.cell_of(items).kind if isinstance(items.kind, ListOf) else items.kind
    return number(any(example.kind in _innermost(member) for member in kind.members))


@function("prelude.holds_sequences")
def _holds_sequences(out: Emitter, items: Value) -> Value:
    classes = {member.python for member in containers.cell_of(items).kind.members}
    return number(bool(classes) and classes <= {list, tuple, np.ndarray})


@function("prelude.plain")
def _plain(out: Emitter, value: Value) -> Value:
    return out.plain(value)


METHODS.update({(np.ndarray, name): f"numpy_{name}" for name in prelude.ARRAY_METHODS.split()})
METHODS.update({(kind, "item"): _plain for kind in (np.float64, np.int64)})


@attribute((np.ndarray,), "shape")
def _shape(out: Emitter, array: Value) -> Value:
    """A matrix always has a row."""
    inner = _shape(out, element_at(out, array, 0)).items() if _depth(array.kind) > 1 else []
    return tuple_of([out.of_int(containers.length_of(out, array)), *inner])


@attribute((np.ndarray,), "size")
def _size(out: Emitter, array: Value) -> Value:
    return out.run_prelude("prod_", _shape(out, array))
