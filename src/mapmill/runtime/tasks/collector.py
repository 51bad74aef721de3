"""Call a plain function on each record and turn the pairs that it yields into columns."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from mapmill.columns import Column
from mapmill.columns.building import snapshot
from mapmill.columns.objects import freeze
from mapmill.columns.ops.key_encoding import UnusableKeyError, encode_key
from mapmill.columns.tape import Tape
from mapmill.model.errors import BadRecordError, Terminated, brief
from mapmill.usercode.tracebacks import KEY_KINDS

Emit = Callable[[Column, Column], None]


class Collector:
    """Gathers a step's pairs, each as it was when it was yielded, and passes them to `emit` in batches."""

    def __init__(self, emit: Emit, sorts_keys: bool, whole_records: bool) -> None:
        """With `whole_records`, no pair is passed on before its record has ended without an error."""
        self.emit, self._sorts_keys, self._whole_records = emit, sorts_keys, whole_records
        #: True while `emit` runs, so that the engine's exceptions are not blamed on the user's code.
        self.emitting = False
        self._tape = Tape(functools.partial(_copied, freeze), _frozen_key)

    def __len__(self) -> int:
        """How many pairs it holds."""
        return len(self._tape) // 2

    def call_each(
        self,
        function: Callable[[Any, Any], Any],
        firsts: list[Any],
        seconds: Iterable[Any],
        failed: Callable[[int, BaseException], None],
    ) -> None:
        """Call function(first, second) for each record. `failed` gets the number of one that raises."""
        tape, arguments = self._tape, (function, firsts, iter(seconds), _as_iterator, _as_pair)
        try:
            while True:
                try:
                    if tape.add_pairs(*arguments, self._sorts_keys, self._whole_records):
                        return
                except (Exception, SystemExit) as error:
                    if isinstance(error, Terminated) or (record := tape.drop_record()) is None:
                        raise
                    failed(record, error)
                else:
                    self.flush()
        finally:
            tape.end_records()

    def flush(self) -> None:
        if len(self._tape):
            self.emitting = True
            self.pass_on(*self._tape.take_columns(2))

    def pass_on(self, keys: Column, values: Column) -> None:
        self.emitting = True
        self.emit(keys, values)
        self.emitting = False


def as_it_is_now(value: Any) -> Any:
    """A copy of a yielded value that later changes to the original cannot reach."""
    return _copied(snapshot, value)


def _copied(copy: Callable[[Any], Any], value: Any) -> Any:
    try:
        return copy(value)
    except Exception as error:
        is_lazy = re.search("generator|iterator|itertools|dict_(keys|values|items)", str(error))
        hint = ". Write list(...) around it" if is_lazy else ""
        raise BadRecordError(f"it yielded {brief(value)}, which cannot be pickled: {error}{hint}") from None


def _frozen_key(key: Any) -> Any:
    frozen = _copied(freeze, key)
    try:
        encode_key(key)
    except UnusableKeyError as error:
        hint = " Write tuple(...) around it." if isinstance(key, list) else ""
        problem = f"it yielded the key {brief(key)}, but a {error} cannot be a key"
        raise BadRecordError(f"{problem}: keys are {KEY_KINDS}.{hint}") from None
    return frozen


def _as_iterator(result: Any) -> Iterator[Any]:
    return iter(result if type(result) is list else checked_result(result))


def _as_pair(pair: Any) -> tuple[Any, Any]:
    if isinstance(pair, tuple | list) and len(items := tuple(pair)) == 2:
        return items
    raise BadRecordError(f"it yielded {brief(pair)}, which is not a pair: write `yield key, value`")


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
