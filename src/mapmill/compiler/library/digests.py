"""Bytes as far as hashing needs them: `encode`, `hashlib`, `crc32`, and a digest as a number."""

from __future__ import annotations

import functools
import hashlib
import math
from typing import Any, NamedTuple

from mapmill.compiler.emitter import Emitter
from mapmill.compiler.library.registry import FUNCTIONS, function, method
from mapmill.compiler.native import digests as native
from mapmill.compiler.native.memory import append_text
from mapmill.compiler.native.text import is_ascii
from mapmill.compiler.types import BYTES, NONE, NOTHING, STR, HexText, Type, Value, WideInteger, static
from mapmill.kernels.ir import Word

_Hash = type(hashlib.sha256())


class HashOf(Type):
    """The address of the bytes that it has been given so far. They are hashed for each digest."""

    python = _Hash

    def __init__(self, algorithm: Any) -> None:
        self.algorithm = algorithm

    @property
    def family(self) -> object:
        return self.algorithm


class _Parameters(NamedTuple):
    start: Any
    constants: list[int]
    is_big_endian: bool


@functools.cache
def _parameters(algorithm: Any) -> _Parameters:
    if algorithm is native.md5:
        return _Parameters(native.MD5_START, native.md5_constants(), False)
    if algorithm is native.sha1:
        return _Parameters(native.SHA1_START, [math.isqrt(n << 60) for n in (2, 3, 5, 10)], True)
    return _Parameters(native.roots_of_primes(8, 2), native.roots_of_primes(64, 3), True)


@method(str, "encode")
def _encode(out: Emitter, text: Value, encoding: Value | None = None, errors: Value | None = None) -> Value:
    """Text is kept as valid UTF-8, so no error can arise."""
    if errors and out.known(errors, str) not in ("strict", "ignore", "replace"):
        out.fall_back("this way of handling errors is not compiled")
    if errors and errors.known == "ignore" and encoding and encoding.known == "ascii":
        return Value(BYTES, out.run_prelude("only_ascii", text).words)
    if encoding and out.known(encoding, str).lower() not in ("utf-8", "utf8"):
        out.fall_back("only UTF-8 is compiled as an encoding")
    return Value(BYTES, text.words)


@method(bytes, "decode")
def _decode(out: Emitter, data: Value, encoding: Value | None = None) -> Value:
    if encoding and out.known(encoding, str).lower() not in ("ascii", "utf-8", "utf8"):
        out.fall_back("only UTF-8 is compiled as an encoding")
    text = Value(STR, data.words)
    out.fall_back_if(
        out.code.equal(out.helper(is_ascii, *text.words), 0), "only ASCII is decoded by compiled code"
    )
    return text


def concatenated(out: Emitter, first: Value, second: Value) -> Value:
    at = out.settled(append_text, *first.words, *second.words)
    return Value(BYTES, [at, first.words[1] + second.words[1]])


def can_cut(data: Value, start: Value, stop: Value) -> bool:
    is_digest = (data.kind is BYTES or isinstance(data, HexText)) and type(data.words[1]) is int
    return is_digest and all(bound.kind is NONE or type(bound.known) is int for bound in (start, stop))


def cut(data: Value, start: Value, stop: Value) -> Value:
    """A slice of a digest or of its hex. Their size is known while compiling."""
    at, size = data.words
    places = range(size)[slice(*(None if bound.kind is NONE else bound.known for bound in (start, stop)))]
    return type(data)(data.kind, [at + places.start, len(places)])


def _new_hash(
    algorithm: Any, out: Emitter, data: Value | None = None, /, *, usedforsecurity: Value = NOTHING
) -> Value:
    if usedforsecurity.kind is not NONE:
        out.known(usedforsecurity, bool)
    words = out.expect(data or out.constant(b""), bytes).words
    out.store_words(address := out.allocate(16), words)
    return Value(HashOf(algorithm), [address])


for _algorithm in native.md5, native.sha1, native.sha256:
    FUNCTIONS[f"hashlib.{_algorithm.__name__}"] = functools.partial(_new_hash, _algorithm)


@method(_Hash, "update")
def _update(out: Emitter, hashed: Value, data: Value, /) -> None:
    both = concatenated(out, out.load_value(hashed.word, BYTES), out.expect(data, bytes))
    out.store_words(hashed.word, both.words)


@method(_Hash, "digest")
def _digest(out: Emitter, hashed: Value) -> Value:
    assert isinstance(hashed.kind, HashOf)
    start, constants, is_big_endian = _parameters(hashed.kind.algorithm)
    bounds = out.settled(native.pad, *out.load_value(hashed.word, BYTES).words, is_big_endian)
    out.store_words(state := out.allocate(8 * len(start)), start)
    out.helper(hashed.kind.algorithm, *bounds, state, out.data.add_words(constants))
    out.helper(native.pack_words, state, len(start), is_big_endian)
    return Value(BYTES, [state, 4 * len(start)])


@method(bytes, "hex")
def _hex(out: Emitter, data: Value) -> Value:
    return HexText(STR, [out.settled(native.write_hex, *data.words), 2 * data.words[1]])


@method(_Hash, "hexdigest")
def _hexdigest(out: Emitter, hashed: Value) -> Value:
    return _hex(out, _digest(out, hashed))


@function("zlib.crc32", "binascii.crc32")
def _crc32(out: Emitter, data: Value, value: Value | None = None, /) -> Value:
    start, table = out.integer(value) if value else 0, out.data.add_words(native.crc_table())
    return out.of_int(out.helper(native.crc32, *out.expect(data, bytes).words, start, table))


def from_hex(out: Emitter, text: HexText) -> Value:
    at, size = text.words
    out.raise_if(out.code.equal(size, 0), ValueError)
    return _number(out, WideInteger(at, size, 1, True), 4)


def _number(out: Emitter, number: WideInteger, digit_bits: int) -> Value:
    is_small = type(number.size) is int and number.size * digit_bits <= 53
    return remainder(out, number, 1 << 53) if is_small else static(number)


@function("builtins.int.from_bytes")
def _from_bytes(out: Emitter, data: Value, /, byteorder: Value | None = None) -> Value:
    (at, size), order = out.expect(data, bytes).words, out.known(byteorder, str) if byteorder else "big"
    if order not in ("big", "little"):
        out.fall_back("the byte order is not valid")
    number = (
        WideInteger(at, size, 1, False) if order == "big" else WideInteger(at + size - 1, size, -1, False)
    )
    return _number(out, number, 8)


def remainder(out: Emitter, number: WideInteger, modulus: Word) -> Value:
    out.fall_back_if(out.code.outside(modulus - 1, 1 << 53), "a digest is divided by an unusual number")
    return out.of_int(out.helper(native.remainder, *number[:4], modulus))
