"""Machine operations for kernels, each with the Python body that defines it.

Every value is a signed 64-bit integer. `load_word` and the names with a leading underscore do not check
bounds. Kernels reach those through the helpers below, which do.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from typing import Any, TypeVar

from mapmill.kernels.ir import Float, Function, Int, Other, float_bits
from mapmill.kernels.kernel import I64, U8, helper

Body = TypeVar("Body", bound=Callable[..., Any])
#: Takes the function being written and the arguments, emits instructions, and returns the result.
Emitter = Callable[..., Any]
emitters: dict[Callable[..., Any], Emitter] = {}

# Bytes that one mask covers: short of 64, so that a mask shifted by a few bits stays positive.
WINDOW = 60
_ALL_BITS = (1 << 64) - 1


def compiled_as(emit: Emitter) -> Callable[[Body], Body]:
    def register(function: Body) -> Body:
        emitters[function] = emit
        return helper(function)

    return register


def _signed(value: int) -> int:
    return ((value + (1 << 63)) & _ALL_BITS) - (1 << 63)


def _load_vector(code: Function, data: Any, at: Any, width: int) -> Any:
    return code.load(code.address(data.data, at), f"<{width} x i8>")


def _spread(code: Function, value: Any, width: int) -> Any:
    """A vector with the value's low byte in every lane."""
    kind, byte = f"<{width} x i8>", code.value(Other, f"trunc i64 {value} to i8")
    first = code.value(Other, f"insertelement {kind} poison, i8 {byte}, i32 0")
    return code.value(Other, f"shufflevector {kind} {first}, {kind} poison, <{width} x i32> zeroinitializer")


def _wide_product(code: Function, x: Any, y: Any) -> tuple[Any, Any]:
    left, right = (code.value(Other, f"zext i64 {side} to i128") for side in (x, y))
    product = code.value(Other, f"mul i128 {left}, {right}")
    high = code.value(Other, f"lshr i128 {product}, 64")
    return code.value(Int, f"trunc i128 {high} to i64"), code.value(Int, f"trunc i128 {product} to i64")


@compiled_as(lambda code, x: code.call("llvm.cttz.i64", [Int], x, False))
def lowest_bit(x: int) -> int:
    """The position of the lowest set bit of a non-zero number."""
    return (x & -x).bit_length() - 1


@compiled_as(lambda code, x: code.call("llvm.ctlz.i64", [Int], x, False))
def leading_zeros(x: int) -> int:
    return 64 - (x & _ALL_BITS).bit_length()


@compiled_as(lambda code, x: code.call("llvm.ctpop.i64", [Int], x))
def count_bits(x: int) -> int:
    return (x & _ALL_BITS).bit_count()


@compiled_as(lambda code, x: code.call("llvm.bswap.i64", [Int], x))
def swap_bytes(x: int) -> int:
    return int.from_bytes(x.to_bytes(8, "little", signed=True), "big", signed=True)


@compiled_as(_wide_product)
def multiply_wide(x: int, y: int) -> tuple[int, int]:
    """The high and the low half of the product. All four are taken as unsigned."""
    product = (x & _ALL_BITS) * (y & _ALL_BITS)
    return _signed(product >> 64), _signed(product)


@compiled_as(lambda code, x, y: code.value(Int, f"add i64 {x}, {y}"))
def add_wrapping(x: int, y: int) -> int:
    return _signed(x + y)


@compiled_as(lambda code, x, count: code.value(Int, f"shl i64 {x}, {count}"))
def shift_up(x: int, count: int) -> int:
    """x << count, without the bits that leave the word."""
    return _signed(x << count)


@compiled_as(lambda code, x, count: code.value(Int, f"lshr i64 {x}, {count}"))
def shift_down(x: int, count: int) -> int:
    """x >> count, with zeros coming in from the top."""
    return _signed((x & _ALL_BITS) >> count)


@compiled_as(lambda code, x, y: code.negate(code.outside(x, y)))
def is_below_unsigned(x: int, y: int) -> bool:
    return x & _ALL_BITS < y & _ALL_BITS


@compiled_as(lambda code, x: code.bits_of(x))
def bits_of_float(x: float) -> int:
    return float_bits(x)


@compiled_as(lambda code, bits: code.float_of(bits))
def float_of_bits(bits: int) -> float:
    number: float = struct.unpack("<d", struct.pack("<q", bits))[0]
    return number


@compiled_as(lambda code, x: code.call("llvm.sqrt.f64", [Float], x))
def square_root(x: float) -> float:
    return math.sqrt(x)


@helper
def mix(x: int, y: int) -> int:
    """The two halves of the 128-bit product, folded together: the core of a fast hash."""
    high, low = multiply_wide(x, y)
    return high ^ low


def _emit_prefetch(code: Function, array: Any, at: Any) -> int:
    code.declarations["llvm.prefetch.p0"] = "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"
    address = code.address(array.data, at, array.element)
    code.emit(f"call void @llvm.prefetch.p0(ptr {address}, i32 0, i32 3, i32 1)")
    return 0


@compiled_as(_emit_prefetch)
def prefetch(array: I64 | U8, at: int) -> int:
    """Ask for a cache line ahead of its use. Any position is harmless."""
    return 0


@compiled_as(lambda code, data, at: code.load(code.address(data.data, at), "i64"))
def load_word(data: U8, at: int) -> int:
    return int.from_bytes(data[at : at + 8], "little", signed=True)


def _emit_store(code: Function, target: Any, to: Any, word: Any) -> int:
    code.store(code.address(target.data, to), "i64", word)
    return 0


@compiled_as(_emit_store)
def _store_word(target: U8, to: int, word: int) -> int:
    target[to : to + 8] = word.to_bytes(8, "little", signed=True)
    return 0


@helper
def store_word(target: U8, to: int, word: int) -> int:
    """Write 8 bytes, the lowest first."""
    target[to + 7] = 0  # This is there for its bounds check.
    return _store_word(target, to, word)


def _emit_move(code: Function, target: Any, to: Any, source: Any, at: Any) -> int:
    code.store(code.address(target.data, to), "<32 x i8>", _load_vector(code, source, at, 32))
    return 0


@compiled_as(_emit_move)
def _move_32(target: U8, to: int, source: U8, at: int) -> int:
    target[to : to + 32] = source[at : at + 32]
    return 0


def _emit_differences(code: Function, left: Any, left_at: Any, right: Any, right_at: Any) -> Any:
    sides = _load_vector(code, left, left_at, 32), _load_vector(code, right, right_at, 32)
    lanes = code.value(Other, f"icmp ne <32 x i8> {sides[0]}, {sides[1]}")
    return code.value(Int, f"zext i32 {code.value(Other, f'bitcast <32 x i1> {lanes} to i32')} to i64")


@compiled_as(_emit_differences)
def _differences_32(left: U8, left_at: int, right: U8, right_at: int) -> int:
    return sum(1 << i for i in range(32) if left[left_at + i] != right[right_at + i])


def _emit_padded_word(code: Function, data: Any, at: Any, count: Any, index: Any) -> Any:
    positions = ", ".join(f"i8 {position}" for position in range(32))
    wanted = code.value(Other, f"icmp slt <32 x i8> <{positions}>, {_spread(code, count, 32)}")
    loaded = _load_vector(code, data, at, 32)
    padded = code.value(Other, f"select <32 x i1> {wanted}, <32 x i8> {loaded}, <32 x i8> zeroinitializer")
    words = code.value(Other, f"bitcast <32 x i8> {padded} to <4 x i64>")
    return code.value(Int, f"extractelement <4 x i64> {words}, i64 {index}")


@compiled_as(_emit_padded_word)
def _padded_word(data: U8, at: int, count: int, index: int) -> int:
    return _signed(int.from_bytes(data[at : at + count][8 * index : 8 * index + 8], "little"))


def _emit_between(code: Function, data: Any, at: Any, low: Any, high: Any) -> Any:
    above = code.value(Other, f"sub <64 x i8> {_load_vector(code, data, at, 64)}, {_spread(code, low, 64)}")
    lanes = code.value(Other, f"icmp ule <64 x i8> {above}, {_spread(code, high - low, 64)}")
    return code.value(Int, f"bitcast <64 x i1> {lanes} to i64")


@compiled_as(_emit_between)
def _between_64(data: U8, at: int, low: int, high: int) -> int:
    return _signed(sum(1 << i for i, byte in enumerate(data[at : at + 64]) if low <= byte <= high))


@helper
def load_bytes(data: U8, at: int, count: int) -> int:
    """Up to 8 bytes as a little-endian number, with zeros for the rest."""
    count = max(0, min(count, 8))
    if at + 8 <= len(data):
        return load_word(data, at) & ((1 << 8 * count) - 1 if count < 8 else -1)
    word = 0
    for i in range(count):
        word |= (data[at + i] + 0) << (8 * i)
    return word


@helper
def bytes_between(data: U8, at: int, count: int, low: int, high: int) -> int:
    """A bit for each of `count` bytes (WINDOW at most), set where low <= byte <= high."""
    if at + 64 <= len(data):
        return _between_64(data, at, low, high) & ((1 << count) - 1)
    mask = 0
    for i in range(count):
        if low <= data[at + i] <= high:
            mask |= 1 << i
    return mask


@helper
def append_bytes(target: U8, to: int, source: U8, at: int, count: int) -> int:
    """Copy `count` bytes and return where they end. It may scribble on the 32 bytes after them."""
    if to + count + 32 <= len(target) and at + count + 32 <= len(source):
        _move_32(target, to, source, at)
        done = 32
        while done < count:
            _move_32(target, to + done, source, at + done)
            done += 32
    else:
        for i in range(count):
            target[to + i] = source[at + i]
    return to + count


@helper
def shared_prefix(left: U8, left_at: int, right: U8, right_at: int, limit: int) -> int:
    """How many of the first `limit` bytes agree before one differs."""
    done = 0
    while left_at + done + 32 <= len(left) and right_at + done + 32 <= len(right):
        agreeing = lowest_bit(_differences_32(left, left_at + done, right, right_at + done) | 1 << 32)
        done += agreeing
        if (done >= limit) | (agreeing < 32):
            return min(done, limit)
    while done < limit and left[left_at + done] == right[right_at + done]:
        done += 1
    return done


@helper
def load_four_words(data: U8, at: int, count: int) -> tuple[int, int, int, int]:
    """Up to 32 bytes as four little-endian numbers, with zeros for the rest."""
    count = min(count, 32)
    if at + 32 <= len(data):
        first, second = _padded_word(data, at, count, 0), _padded_word(data, at, count, 1)
        return first, second, _padded_word(data, at, count, 2), _padded_word(data, at, count, 3)
    first, second = load_bytes(data, at, count), load_bytes(data, at + 8, count - 8)
    return first, second, load_bytes(data, at + 16, count - 16), load_bytes(data, at + 24, count - 24)
