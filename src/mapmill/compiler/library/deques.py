"""Deques. One is a list with two more words, whose first item can be dropped without moving the others."""

from __future__ import annotations

from collections import deque

from mapmill.compiler.emitter import Emitter
from mapmill.compiler.library.containers import cell_of, length_of
from mapmill.compiler.library.registry import function
from mapmill.compiler.native.memory import CAPACITY, CHANGES, DEQUE_BYTES, ITEMS, LENGTH, LONGEST
from mapmill.compiler.types import ListOf, Value


@function("prelude.new_deque")
def _new_deque(out: Emitter, longest: Value) -> Value:
    address = out.allocate(DEQUE_BYTES)
    out.store_words(address, [0, address + DEQUE_BYTES, 0, 0, out.integer(longest), 0])
    return Value(ListOf(out.cell("items"), deque), [address])


@function("prelude.is_overfull")
def _is_overfull(out: Emitter, queue: Value) -> Value:
    return out.of_truth(length_of(out, queue) > out.load(queue.word + LONGEST))


@function("prelude.to_change")
def _to_change(out: Emitter, queue: Value) -> Value:
    """The deque as a list, for a change that a loop over it must notice."""
    out.store(queue.word + CHANGES, out.load(queue.word + CHANGES) + 1)
    return Value(ListOf(cell_of(queue)), queue.words)


@function("prelude.drop_first")
def _drop_first(out: Emitter, items: Value) -> None:
    out.raise_if(length_of(out, items) < 1, IndexError)
    for word, change in (ITEMS, 8 * cell_of(items).kind.words), (CAPACITY, -1), (LENGTH, -1):
        out.store(items.word + word, out.load(items.word + word) + change)
