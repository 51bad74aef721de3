"""Bytearrays, as bit sets use them: made with a size, read and set by index. One is a list of integers."""

from __future__ import annotations

from mapmill.compiler.emitter import Emitter
from mapmill.compiler.library import containers
from mapmill.compiler.library.registry import function
from mapmill.compiler.types import ListOf, Value, number


@function("bytearray")
def _bytearray(out: Emitter, size: Value, /) -> Value:
    count = out.expect(size, int)
    out.raise_if(count.word < 0, ValueError)
    zeros = out.run_prelude("repeated", containers.list_of(out, [number(0)]), count)
    return Value(ListOf(containers.cell_of(zeros), bytearray), zeros.words)


def set_byte(out: Emitter, owner: Value, index: Value, value: Value) -> None:
    byte = out.integer(value)
    out.fall_back_if(out.code.outside(byte, 256), "a byte is not between 0 and 255")
    containers.set_item(out, owner, index, out.of_int(byte))
