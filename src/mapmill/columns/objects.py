"""The column for values that no other column holds: each one pickled.

A class written in a script or notebook cannot be imported by another process, and its definition
is too large to repeat in every pickle. So pickles name the class by a token, and the column holds the
definition once.
"""

from __future__ import annotations

import io
import pickle
import sys
import threading
import weakref
from collections.abc import Iterable, Sequence
from types import FunctionType
from typing import Any, NamedTuple, Self

from mapmill.columns.base import Column
from mapmill.columns.classes import current, token_of
from mapmill.columns.strings import Bytes
from mapmill.kernels.kernel import I64

ATOMS = frozenset({str, bytes, int, float, bool, type(None)})
Definitions = dict[str, Any]
_known: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


class Frozen(NamedTuple):
    """A pickled value, with the classes and functions that the pickle refers to by token."""

    pickled: bytes
    definitions: Definitions


def _definition(token: str) -> Any:
    return current(token) or _known[token]


class _Freezer(pickle.Pickler):
    def __init__(self) -> None:
        self.buffer = io.BytesIO()
        self.definitions: Definitions = {}
        super().__init__(self.buffer, pickle.HIGHEST_PROTOCOL)

    def reducer_override(self, obj: Any) -> Any:
        if not isinstance(obj, type | FunctionType) or obj is _definition:
            return NotImplemented
        if obj.__module__.partition(".")[0] in sys.stdlib_module_names and "<" not in obj.__qualname__:
            module = sys.modules.get(obj.__module__)
            if getattr(module, obj.__qualname__, None) is obj:
                return NotImplemented
        token = token_of(obj)
        self.definitions[token] = _known[token] = obj
        return _definition, (token,)


_local = threading.local()


def freeze(value: Any) -> Frozen:
    try:
        freezer = _local.freezer
    except AttributeError:
        freezer = _local.freezer = _Freezer()
    try:
        freezer.dump(value)
        return Frozen(freezer.buffer.getvalue(), freezer.definitions)
    finally:
        freezer.clear_memo()
        freezer.buffer.seek(0)
        freezer.buffer.truncate()
        freezer.definitions = {}


class Objects(Column):
    """Any values that pickle. Pickle the column itself with `pickling.dumps`."""

    def __init__(self, pickles: Bytes, definitions: Definitions) -> None:
        self.pickles, self.definitions = pickles, definitions

    @classmethod
    def from_list(cls, values: Iterable[Any]) -> Self:
        pickles = []
        definitions: Definitions = {}
        for value in values:
            if type(value) in ATOMS:
                pickles.append(pickle.dumps(value))
            else:
                frozen = value if type(value) is Frozen else freeze(value)
                pickles.append(frozen.pickled)
                definitions.update(frozen.definitions)
        return cls(Bytes.from_encoded(pickles), definitions)

    def __len__(self) -> int:
        return len(self.pickles)

    def take(self, rows: I64) -> Self:
        return type(self)(self.pickles.take(rows), self.definitions)

    def slice(self, start: int, stop: int) -> Self:
        return type(self)(self.pickles.slice(start, stop), self.definitions)

    def pack(self) -> Self:
        return type(self)(self.pickles.pack(), self.definitions)

    def to_list(self) -> list[Any]:
        _known.update(self.definitions)
        return list(map(pickle.loads, self.pickles.to_list()))

    def sizes(self) -> I64:
        return self.pickles.sizes()

    @property
    def nbytes(self) -> int:
        return self.pickles.nbytes

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        definitions = {token: value for part in parts for token, value in part.definitions.items()}
        return cls(Bytes.concat([part.pickles for part in parts]), definitions)
