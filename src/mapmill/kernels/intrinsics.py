"""Machine operations for kernels, each with the Python body that defines it.

Every value is a signed 64-bit integer. Names with a leading underscore do not check bounds;
kernels reach them through the helpers below, which do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from mapmill.kernels.kernel import I64, U8, Function, helper

# (llvmlite.ir, builder, *arguments) -> value; an array arrives as the pointer to its data.
Emitter = Callable[..., Any]
emitters: dict[Callable[..., Any], Emitter] = {}

# Bytes that one mask covers: short of 64, so that a mask shifted by a few bits stays positive.
WINDOW = 60
_ALL_BITS = (1 << 64) - 1


def _compiled_as(emit: Emitter) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        emitters[function] = emit
        return function

    return register


def _signed(value: int) -> int:
    return ((value + (1 << 63)) & _ALL_BITS) - (1 << 63)


def _address(builder: Any, array: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), kind.as_pointer())


@_compiled_as(lambda ir, b, x: b.cttz(x, ir.IntType(1)(0)))
def lowest_bit(x: int) -> int:
    """The position of the lowest set bit of a non-zero number."""
    return (x & -x).bit_length() - 1


@_compiled_as(lambda ir, b, x: b.ctpop(x))
def count_bits(x: int) -> int:
    return (x & _ALL_BITS).bit_count()


@_compiled_as(lambda ir, b, x: b.bswap(x))
def swap_bytes(x: int) -> int:
    return int.from_bytes(x.to_bytes(8, "little", signed=True), "big", signed=True)


def _emit_mix(ir: Any, b: Any, x: Any, y: Any) -> Any:
    wide = ir.IntType(128)
    product = b.mul(b.zext(x, wide), b.zext(y, wide))
    return b.trunc(b.xor(product, b.lshr(product, wide(64))), x.type)


@_compiled_as(_emit_mix)
def mix(x: int, y: int) -> int:
    """The two halves of the 128-bit product, folded together: the core of a fast hash."""
    product = (x & _ALL_BITS) * (y & _ALL_BITS)
    return _signed(product ^ (product >> 64))


def _emit_prefetch(ir: Any, b: Any, array: Any, at: Any) -> None:
    address, flag = _address(b, array, at, ir.IntType(8)), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
    b.call(
        b.module.declare_intrinsic("llvm.prefetch", [address.type], kind), [address, *map(flag, (0, 3, 1))]
    )


@_compiled_as(_emit_prefetch)
def prefetch(array: I64 | U8, at: int) -> int:
    """Ask for a cache line ahead of its use. Any position is harmless."""
    return 0


@_compiled_as(lambda ir, b, data, at: b.load(_address(b, data, at, ir.IntType(64)), align=1))
def _load_word(data: U8, at: int) -> int:
    return int.from_bytes(data[at : at + 8], "little", signed=True)


def _emit_move(ir: Any, b: Any, target: Any, to: Any, source: Any, at: Any) -> None:
    block = ir.VectorType(ir.IntType(8), 32)
    b.store(b.load(_address(b, source, at, block), align=1), _address(b, target, to, block), align=1)


@_compiled_as(_emit_move)
def _move_32(target: U8, to: int, source: U8, at: int) -> int:
    target[to : to + 32] = source[at : at + 32]
    return 0


def _emit_differences(ir: Any, b: Any, left: Any, left_at: Any, right: Any, right_at: Any) -> Any:
    block = ir.VectorType(ir.IntType(8), 32)
    sides = (
        b.load(_address(b, data, at, block), align=1) for data, at in ((left, left_at), (right, right_at))
    )
    return b.zext(b.bitcast(b.icmp_unsigned("!=", *sides), ir.IntType(32)), left_at.type)


@_compiled_as(_emit_differences)
def _differences_32(left: U8, left_at: int, right: U8, right_at: int) -> int:
    return sum(1 << i for i in range(32) if left[left_at + i] != right[right_at + i])


def _emit_padded_word(ir: Any, b: Any, data: Any, at: Any, count: Any, index: Any) -> Any:
    block = ir.VectorType(ir.IntType(8), 32)
    wanted = b.icmp_signed("<", block(list(range(32))), _spread(ir, b, count, block))
    padded = b.select(wanted, b.load(_address(b, data, at, block), align=1), block(None))
    return b.extract_element(b.bitcast(padded, ir.VectorType(at.type, 4)), index)


@_compiled_as(_emit_padded_word)
def _padded_word(data: U8, at: int, count: int, index: int) -> int:
    return _signed(int.from_bytes(data[at : at + count][8 * index : 8 * index + 8], "little"))


def _spread(ir: Any, b: Any, value: Any, block: Any) -> Any:
    lane = ir.IntType(32)
    first = b.insert_element(block(None), b.trunc(value, block.element), lane(0))
    return b.shuffle_vector(first, first, ir.VectorType(lane, block.count)(None))


def _emit_between(ir: Any, b: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    block = ir.VectorType(ir.IntType(8), 64)
    above = b.sub(b.load(_address(b, data, at, block), align=1), _spread(ir, b, low, block))
    return b.bitcast(b.icmp_unsigned("<=", above, _spread(ir, b, b.sub(high, low), block)), at.type)


@_compiled_as(_emit_between)
def _between_64(data: U8, at: int, low: int, high: int) -> int:
    return _signed(sum(1 << i for i, byte in enumerate(data[at : at + 64]) if low <= byte <= high))


@helper
def load_bytes(data: U8, at: int, count: int) -> int:
    """Up to 8 bytes as a little-endian number, with zeros for the rest."""
    count = max(0, min(count, 8))
    if at + 8 <= len(data):
        return _load_word(data, at) & ((1 << 8 * count) - 1 if count < 8 else -1)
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
