"""The one way from Python values to columns: kernels copy the values onto a tape, which is read by field."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from types import GeneratorType
from typing import Any

import numpy as np

from mapmill.columns.base import Column
from mapmill.columns.converted import conversion_of
from mapmill.columns.instances import instance_conversion
from mapmill.columns.objects import Definitions, Frozen, freeze
from mapmill.columns.ops.interning import grown
from mapmill.columns.tape import copying
from mapmill.columns.tape.copying import NODES, ROOTS, TEXT
from mapmill.columns.tape.reading import TapeReader

Freeze = Callable[[Any], Frozen]
_FIRST_BATCH_NODES, _BATCH_NODES, _BATCH_TEXT = 1 << 10, 1 << 17, 1 << 20
#: Instances of any further class are pickled. A function may define a new class each time that it is called.
_MOST_CLASSES = 32
#: What the kernels compare objects with, in the order of their entries in `state`.
_CONSTANTS = None, True, False, NotImplemented, int, float, str, bytes, tuple, list, dict, GeneratorType


class _ConversionNumbers(dict[type, int]):
    """For each class, twice the number of its conversion, plus 1 if its instances can change."""

    def __init__(
        self, classes: list[type | None], converters: list[Any], for_keys: bool, sorts_sets: bool
    ) -> None:
        self._sorts_sets = sorts_sets
        self._classes, self._converters, self._for_keys = classes, converters, for_keys

    def __missing__(self, kind: type) -> int:
        if len(self) == _MOST_CLASSES:
            return 2 * copying.PICKLE_VALUE
        conversion = None if kind is Frozen else conversion_of(kind) or instance_conversion(kind)
        if not conversion or (self._for_keys and not conversion.can_be_key):
            return self.setdefault(kind, 2 * copying.PICKLE_VALUE)
        self._classes.append(kind)
        self._converters.append(
            conversion.to_state if self._sorts_sets or kind not in (set, frozenset) else list
        )
        return self.setdefault(kind, 2 * (len(self._classes) - 1) + conversion.is_mutable)


def _pickled(freeze: Freeze, definitions: Definitions, value: Any) -> bytes:
    frozen = value if type(value) is Frozen else freeze(value)
    definitions.update(frozen.definitions)
    return frozen.pickled


class Tape:
    """Copies of values as they were when they were added. They come back as pickle would bring them back."""

    def __init__(
        self,
        freeze_value: Freeze = freeze,
        freeze_key: Freeze = freeze,
        nodes: int = 0,
        sorts_sets: bool = True,
        containers: int = 0,
    ) -> None:
        """The two functions pickle what has no other form.

        `nodes` is a guess at the room that is needed, and `containers` at the most that one value holds.
        """
        self._definitions: Definitions = {}
        self._classes: list[type | None] = [None, None]
        converters = [
            functools.partial(_pickled, each, self._definitions) for each in (freeze_value, freeze_key)
        ]
        self._held: list[Any] = [None] * 3
        numbers = [
            _ConversionNumbers(self._classes, converters, for_keys, sorts_sets) for for_keys in (False, True)
        ]
        self._objects: tuple[Any, ...] = *_CONSTANTS, self._held, [], converters, *numbers
        self._state = np.array([0] * copying.OBJECTS + list(map(id, self._objects)), np.int64)
        self._state[[copying.MOST_NODES, copying.MOST_TEXT]] = _FIRST_BATCH_NODES, _BATCH_TEXT
        self._seen = np.zeros(2 * max(copying.SEEN_SLOTS, 2 << containers.bit_length()), np.int64)
        self._nodes_copied = 0
        self._allocate(nodes or 2 * _FIRST_BATCH_NODES)

    def _allocate(self, nodes: int) -> None:
        self._roots, self._words, self._counts = np.empty((3, nodes), np.int64)
        self._kinds, self._text = np.empty(nodes, np.uint8), np.empty(8 * nodes, np.uint8)

    def __len__(self) -> int:
        return int(self._state[ROOTS])

    def _run(self, kernel: Callable[..., int], *arguments: int, objects: int) -> int:
        state = self._state
        while True:
            arrays = self._roots, self._kinds, self._words, self._counts, self._text, self._seen, state
            before = int(state[NODES])
            status = kernel(*arrays, *arguments, objects + self._nodes_copied)
            self._nodes_copied, objects = int(state[NODES]) - before, 0
            if status != copying.NO_ROOM:
                return status
            self._roots, self._kinds, self._words, self._counts = (
                grown(array, state[NODES], state[copying.NODES_NEEDED]) for array in arrays[:4]
            )
            self._text = grown(self._text, state[TEXT], state[copying.TEXT_NEEDED])

    def add_values(self, values: list[Any]) -> None:
        """Copy a list onto an empty tape."""
        self._run(copying.copy_list, id(values), objects=2 * len(values))

    def add_pairs(
        self,
        function: Callable[[Any, Any], Any],
        firsts: list[Any],
        seconds: Iterator[Any],
        as_iterator: Callable[[Any], Iterator[Any]],
        as_pair: Callable[[Any], tuple[Any, Any]],
        checks_keys: bool,
        whole_records: bool,
    ) -> bool:
        """Copy the pairs that `function` gives for each record, and return whether the last record has ended.

        If it has not, take the columns and call again with the same arguments. After an exception, call
        `drop_record` before carrying on. With `checks_keys`, a key that may be unusable goes to `freeze_key`.
        """
        objects = function, firsts, seconds, as_iterator, as_pair
        arguments, records = (*map(id, objects), checks_keys, whole_records), len(firsts)
        return self._run(copying.collect, *arguments, objects=records) == copying.DONE

    def drop_record(self) -> int | None:
        """Forget the pairs of the record that raised an exception, and return its number, if one did."""
        state = self._state
        if state[copying.STAGE] == copying.BETWEEN_RECORDS:
            return None
        state[ROOTS : TEXT + 1] = state[copying.ROOTS_BEFORE_RECORD : copying.TEXT_BEFORE_RECORD + 1]
        state[copying.STAGE] = copying.BETWEEN_RECORDS
        return int(state[copying.RECORD]) - 1

    def end_records(self) -> None:
        """Let go of the last record, so that `add_pairs` can start on others."""
        self._state[[copying.RECORD, copying.STAGE]] = 0, copying.BETWEEN_RECORDS
        self._held[:] = [None] * len(self._held)

    def take_columns(self, count: int) -> list[Column]:
        """Empty the tape. Its values are dealt out in turn to `count` columns."""
        state, roots = self._state, self._roots[: len(self)]
        arrays = self._kinds, self._words, self._counts, self._text[: state[TEXT] + 64]
        reader = TapeReader(*arrays, self._classes, dict(self._definitions))
        columns = [reader.column(np.ascontiguousarray(roots[first::count])) for first in range(count)]
        self._definitions.clear()
        if state[NODES] >= state[copying.MOST_NODES]:
            state[copying.MOST_NODES] = min(4 * state[copying.MOST_NODES], _BATCH_NODES)
        state[: copying.MOST_NODES] = 0
        if len(self._kinds) > 4 * _BATCH_NODES:  # A large value must not keep its memory for the whole task.
            self._allocate(_BATCH_NODES)
        self._text = np.empty(
            min(len(self._text), 2 * _BATCH_TEXT), np.uint8
        )  # The columns keep the old one.
        return columns
