"""Call a plain function on each record and turn the pairs that it yields into columns.

This is the loop that every interpreted pair goes through, so every line in it affects speed.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from operator import length_hint
from types import GeneratorType
from typing import Any

from mapmill.columns import Column
from mapmill.columns.building import from_list, snapshot
from mapmill.columns.objects import ATOMS
from mapmill.columns.ops.key_encoding import UnusableKeyError, encode_key
from mapmill.model.errors import BadRecordError, Terminated, brief
from mapmill.usercode.tracebacks import KEY_KINDS

Emit = Callable[[Column, Column], None]
_MOST_PAIRS = 1 << 15
_BATCH_BYTES = 1 << 20
_NOTHING: Any = object()


def as_it_is_now(value: Any) -> Any:
    """A copy of a yielded value that later changes to the original cannot reach."""
    try:
        return snapshot(value)
    except Exception as error:
        is_lazy = re.search("generator|iterator|itertools|dict_(keys|values|items)", str(error))
        hint = ". Write list(...) around it" if is_lazy else ""
        raise BadRecordError(f"it yielded {brief(value)}, which cannot be pickled: {error}{hint}") from None


class Collector:
    """Gathers the pairs that a stage yields, and passes them to `emit` as columns, in order.

    Each pair is taken as it was when it was yielded, even if the user's code changes it afterwards.
    """

    def __init__(self, emit: Emit, sorts_keys: bool, whole_records: bool) -> None:
        """With `whole_records`, no pair is passed on before its record has ended without an error."""
        self.emit, self._sorts_keys, self._whole_records = emit, sorts_keys, whole_records
        #: True while `emit` runs, so that the engine's exceptions are not blamed on the user's code.
        self.emitting = False
        # The lists have a fixed size, so an IndexError tells us when they are full. They grow if need be.
        self._keys: list[Any] = [None] * 16
        self._values: list[Any] = [None] * 16
        self._filled = 0
        self._key_types: set[type] = set()
        self._value_types: set[type] = set()

    def call_each(
        self,
        function: Callable[[Any, Any], Any],
        firsts: list[Any],
        seconds: Iterable[Any],
        failed: Callable[[int, BaseException], None],
    ) -> None:
        keys, values, filled, remaining = self._keys, self._values, self._filled, iter(firsts)
        key_types, value_types = self._key_types, self._value_types
        type_of, generator, plain_tuple = type, GeneratorType, tuple
        atoms, are_atoms = ATOMS, ATOMS.issuperset
        # The last types and value that passed need no second check. A word count always yields the same 1.
        key_type = value_type = None
        checked_value = _NOTHING
        for first, second in zip(remaining, seconds):
            record_start = filled
            try:
                pairs = function(first, second)
                if type_of(pairs) is not generator:
                    pairs = checked_result(pairs)
                for pair in pairs:
                    try:
                        key, value = pair
                    except (TypeError, ValueError):
                        raise _not_a_pair(pair) from None
                    if value is not checked_value:
                        if type_of(pair) is not plain_tuple and not isinstance(pair, tuple | list):
                            raise _not_a_pair(pair)
                        if type_of(value) is value_type:
                            checked_value = value
                        elif type_of(value) in atoms:
                            value_types.add(value_type := type_of(value))
                        else:
                            if type_of(value) is not plain_tuple or not are_atoms(map(type_of, value)):
                                value = as_it_is_now(value)
                            value_types.add(type_of(value))
                    if type_of(key) is not key_type:
                        if type_of(key) in atoms:
                            key_type = type_of(key)
                        elif type_of(key) is not plain_tuple or not are_atoms(map(type_of, key)):
                            key = _usable(key) if self._sorts_keys else as_it_is_now(key)
                        key_types.add(type_of(key))
                    try:
                        keys[filled] = key
                    except IndexError:
                        filled = self._make_room(record_start, key, value)
                        record_start, key_type, value_type, checked_value = 0, None, None, _NOTHING
                    values[filled] = value
                    filled += 1
            except (Exception, SystemExit) as error:
                if self.emitting or isinstance(error, Terminated):
                    raise
                filled = record_start
                failed(len(firsts) - length_hint(remaining) - 1, error)
        self._filled = filled

    def _make_room(self, record_start: int, key: Any, value: Any) -> int:
        """Pass on the full lists, put in the key that did not fit, and return its place."""
        self._filled = record_start if self._whole_records else len(self._keys)
        held_keys, held_values = self._keys[self._filled :], self._values[self._filled :]
        self.flush()
        room = [None] * len(self._keys)
        place = len(held_keys)
        self._keys[:], self._values[:] = [*held_keys, key, *room], [*held_values, value, *room]
        self._key_types.update(map(type, self._keys[: place + 1]))
        self._value_types.update(map(type, self._values[: place + 1]))
        return place

    def flush(self) -> None:
        if self._filled:
            self.emitting = True
            keys = _drain(self._keys, self._filled, self._key_types)
            values = _drain(self._values, self._filled, self._value_types)
            fitting = len(keys) * _BATCH_BYTES // (keys.nbytes + values.nbytes)
            self._keys[:] = self._values[:] = [None] * max(1, min(fitting, 8 * self._filled, _MOST_PAIRS))
            self._filled = 0
            self.pass_on(keys, values)

    def pass_on(self, keys: Column, values: Column) -> None:
        self.emitting = True
        self.emit(keys, values)
        self.emitting = False


def _usable(key: Any) -> Any:
    if (copied := as_it_is_now(key)) is key:
        return key
    try:
        encode_key(key)
    except UnusableKeyError as error:
        hint = " Write tuple(...) around it." if isinstance(key, list) else ""
        problem = f"it yielded the key {brief(key)}, but a {error} cannot be a key"
        raise BadRecordError(f"{problem}: keys are {KEY_KINDS}.{hint}") from None
    return copied


def _drain(values: list[Any], count: int, types: set[type]) -> Column:
    del values[count:]
    drained = from_list(values, types.pop() if len(types) == 1 else None)
    types.clear()
    return drained


def checked_result(result: Any) -> Iterable[Any]:
    """What a step returned, as something to iterate."""
    if result is None:
        return ()
    if isinstance(result, tuple) and len(result) == 2:
        raise BadRecordError(
            f"it returned {brief(result)}: write `yield key, value`, not `return key, value`"
        )
    if type(result) is not list and (
        isinstance(result, str | bytes | Mapping) or not isinstance(result, Iterable)
    ):
        hint = "return its .items()" if isinstance(result, Mapping) else "write `yield key, value`"
        raise BadRecordError(f"it returned {brief(result)}, which is not a series of pairs: {hint}")
    return result


def _not_a_pair(thing: Any) -> BadRecordError:
    return BadRecordError(f"it yielded {brief(thing)}, which is not a pair: write `yield key, value`")
