"""Go through a set in the order that CPython would, so that even a job that shows it gives the same output.

That order is known for a set whose members were added one by one, and for a captured set, which is loaded in
that order. Any other falls back.
"""

from __future__ import annotations

import ctypes
import sys

from mapmill.compiler.emitter import Emitter, describe
from mapmill.compiler.library.comparing import hash_of
from mapmill.compiler.library.containers import entry_bytes, key_of, length_of
from mapmill.compiler.library.registry import function
from mapmill.compiler.native import set_order as native
from mapmill.compiler.native.memory import ITEMS, REMOVALS, SOURCE, USED
from mapmill.compiler.types import BOOL, INT, STR, TupleOf, Value, number
from mapmill.kernels.ir import Word

#: The word that marks a captured set. No set comes from JSON, so it is free.
IS_IN_ORDER = SOURCE
_MODULUS = 2**61 - 1
#: The constants of a tuple's hash, which is a variant of xxHash.
_PRIME_1, _PRIME_2, _PRIME_5 = 11400714785074694791 - 2**64, 14029467366897019727 - 2**64, 2870177450012600261
_FOLLOWS_SET_ORDER = "follows the order of a set"


def _python_hash(out: Emitter, value: Value) -> Word:
    def of_one(one: Value) -> Word:
        code = out.code
        if one.kind in (INT, BOOL):
            out.fall_back_if(
                code.outside(one.word + _MODULUS - 1, 2 * _MODULUS - 1), "a set holds a very large number"
            )
            return code.select(code.equal(one.word, -1), -2, one.word)
        if isinstance(one.kind, TupleOf):
            total = code.slot(_PRIME_5).get()
            for item in one.items():
                total = out.helper(native.rotate, total + _python_hash(out, item) * _PRIME_2, 31) * _PRIME_1
            total += len(one.items()) ^ (_PRIME_5 ^ 3527539)
            return code.select(code.equal(total, -1), 1546275796, total)
        if one.kind is not STR or sys.hash_info[5:] != ("siphash13", 64, 128, 0):
            out.fall_back(
                f"Python's hash of {describe(one.kind)}, on which a set's order rests, is not compiled"
            )
        out.shows_set_order = True
        key = (ctypes.c_int64 * 2).in_dll(ctypes.pythonapi, "_Py_HashSecret")
        return out.settled(native.hash_of_text, *one.words, out.data.add_words(list(key)))[1]

    return out.dispatch(value, lambda one: out.of_int(of_one(one))).word


@function("hash")
def _hash(out: Emitter, value: Value, /) -> Value:
    hash_of(out, value)  # This refuses a class that has a hash of its own.
    return out.of_int(_python_hash(out, value))


def entries_in_order(out: Emitter, members: Value) -> Word:
    """The address of a list with the number of each entry, or 0 if they lie in order."""
    out.facts.note(_FOLLOWS_SET_ORDER)
    hashed = lambda: out.of_int(_entries_by_hash(out, members))  # noqa: E731
    return out.choose(out.load(members.word + IS_IN_ORDER) > 0, lambda: number(0), hashed).word


def _entries_by_hash(out: Emitter, members: Value) -> Word:
    count, has_history = length_of(out, members), out.load(members.word + REMOVALS) > 0
    out.fall_back_if(
        has_history & (out.load(members.word + USED) > 1) & (count > 0),
        "the order of this set is not compiled",
    )
    hashes = out.allocate(8 * count)
    with out.code.loop(count) as index, out.may_end():
        entry = out.load(members.word + ITEMS) + index * entry_bytes(members.kind)
        out.store(hashes + 8 * index, _python_hash(out, key_of(out, members, entry)))
    return out.settled(native.in_set_order, hashes, count)


@function("prelude.follows_set_order")
def _follows_set_order(out: Emitter) -> Value:
    return number(out.facts.holds(_FOLLOWS_SET_ORDER))


@function("prelude.forget_order")
def forget_order(out: Emitter, members: Value) -> None:
    """For a set that CPython fills in some other way than by adding its members in this order."""
    out.store(members.word + REMOVALS, out.load(members.word + REMOVALS) + 1)
