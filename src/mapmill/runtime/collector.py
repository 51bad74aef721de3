"""Call a plain function on each record and turn the pairs that it yields into columns.

This is the loop that every interpreted pair goes through, so each line in it costs.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from itertools import count
from types import GeneratorType
from typing import Any

from mapmill.columns import Column
from mapmill.columns.building import from_list
from mapmill.columns.keys import UnusableKeyError, encode_key
from mapmill.columns.objects import ATOMS, freeze
from mapmill.model.errors import BadRecordError, brief
from mapmill.runtime.failures import KEY_KINDS

Emit = Callable[[Column, Column], None]
_MOST_PAIRS = 1 << 15
_BATCH_BYTES = 1 << 20


def snapshot(value: Any) -> Any:
    """The value as it is now: itself if it cannot change, otherwise pickled."""
    try:
        return value if _is_plain(value) else freeze(value)
    except Exception as error:
        raise BadRecordError(f"it yielded {brief(value)}, which cannot be pickled: {error}") from None


def _is_plain(value: Any) -> bool:
    if type(value) is not tuple:
        return type(value) in ATOMS
    return ATOMS.issuperset(map(type, value)) or all(map(_is_plain, value))


class Collector:
    def __init__(self, emit: Emit, sorts_keys: bool, whole_records: bool) -> None:
        """With `whole_records`, no pair is passed on before its record has ended without an error."""
        self.emit, self._sorts_keys, self._whole_records = emit, sorts_keys, whole_records
        #: True while the engine, not the user's code, is at work: an exception now is not theirs.
        self.emitting = False
        self._keys: list[Any] = []
        self._values: list[Any] = []
        self._key_types: set[type] = set()
        self._value_types: set[type] = set()
        self._batch_pairs = 16  # Grows as far as the pairs turn out to be small.

    def call_each(
        self,
        function: Callable[[Any, Any], Any],
        firsts: Iterable[Any],
        seconds: Iterable[Any],
        failed: Callable[[int, BaseException], None],
    ) -> None:
        keys, values = self._keys, self._values
        key_type = value_type = None  # The last seen type that needs no check.
        soft_limit, hard_limit = self._limits()
        for row, first, second in zip(count(), firsts, seconds):
            mark = len(keys)
            if mark >= soft_limit:
                self.flush()
                mark, key_type, value_type = 0, None, None
                soft_limit, hard_limit = self._limits()
            try:
                pairs = function(first, second)
                if type(pairs) is not GeneratorType:
                    pairs = checked_result(pairs)
                for pair in pairs:
                    if type(pair) is not tuple and not isinstance(pair, tuple | list):
                        raise _not_a_pair(pair)
                    try:
                        key, value = pair
                    except ValueError:
                        raise _not_a_pair(pair) from None
                    if type(key) is not key_type:
                        key, key_type = self._admit_key(key)
                    if type(value) is not value_type:
                        value, value_type = _admit(value, self._value_types)
                    keys.append(key)
                    values.append(value)
                    if len(keys) >= hard_limit:
                        self.flush()
                        mark, key_type, value_type = 0, None, None
                        soft_limit, hard_limit = self._limits()
            except (Exception, SystemExit) as error:
                if self.emitting:
                    raise
                del keys[mark:], values[mark:]
                failed(row, error)

    def _limits(self) -> tuple[int, int]:
        return self._batch_pairs, sys.maxsize if self._whole_records else 2 * self._batch_pairs

    def _admit_key(self, key: Any) -> tuple[Any, type | None]:
        admitted = _admit(key, self._key_types)
        if self._sorts_keys and admitted[0] is not key:
            try:
                encode_key(key)
            except UnusableKeyError as error:
                hint = " Write tuple(...) around it." if isinstance(key, list) else ""
                raise BadRecordError(
                    f"it yielded the key {brief(key)}, but a {error} cannot be a key: "
                    f"keys are {KEY_KINDS}.{hint}"
                ) from None
        return admitted

    def flush(self) -> None:
        if self._keys:
            self.emitting = True
            keys, values = _drain(self._keys, self._key_types), _drain(self._values, self._value_types)
            fitting = len(keys) * _BATCH_BYTES // (keys.nbytes + values.nbytes)
            self._batch_pairs = max(1, min(fitting, 8 * self._batch_pairs, _MOST_PAIRS))
            self.pass_on(keys, values)

    def pass_on(self, keys: Column, values: Column) -> None:
        self.emitting = True
        self.emit(keys, values)
        self.emitting = False


def _admit(value: Any, types: set[type]) -> tuple[Any, type | None]:
    kind = type(value)
    if kind in ATOMS:
        types.add(kind)
        return value, kind
    value = snapshot(value)
    types.add(type(value))
    return value, None


def _drain(values: list[Any], types: set[type]) -> Column:
    drained = from_list(values, types.pop() if len(types) == 1 else None)
    values.clear()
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
