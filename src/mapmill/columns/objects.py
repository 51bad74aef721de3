"""The column for values that no other column holds: each one pickled.

A class written in a script or notebook cannot be imported by another process, and its definition
is too large to repeat in every pickle. So pickles name the class by a token, and the column holds the
definition once.
"""

from __future__ import annotations

import io
import marshal
import pickle
import sys
import threading
import weakref
from collections.abc import Iterable, Sequence
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple, Self

from mapmill.columns.base import Column
from mapmill.columns.classes import current, token_of
from mapmill.columns.strings import Bytes
from mapmill.kernels.kernel import I64

ATOMS = frozenset({str, bytes, int, float, bool, type(None)})
Definitions = dict[str, Any]
_known: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


class Frozen(NamedTuple):
    """A pickled value, with the classes that the pickle refers to by token."""

    pickled: bytes
    definitions: Definitions


def _definition(token: str) -> Any:
    # The caller's records name an original class, which is known here by a copy that has another token.
    return current(token) or current(token_of(_known[token])) or _known[token]


class _Freezer(pickle.Pickler):
    def __init__(self) -> None:
        self.buffer = io.BytesIO()
        self.definitions: Definitions = {}
        #: What takes this value's functions apart, once there are any.
        self.functions: Any = None
        super().__init__(self.buffer, pickle.HIGHEST_PROTOCOL)

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is CodeType:
            return marshal.loads, (marshal.dumps(obj),)
        if type(obj) in (FunctionType, CellType, ModuleType):
            return self._taken_apart(obj)
        if not isinstance(obj, type):
            return NotImplemented
        if obj.__module__.partition(".")[0] in sys.stdlib_module_names and "<" not in obj.__qualname__:
            module = sys.modules.get(obj.__module__)
            if getattr(module, obj.__qualname__, None) is obj:
                return NotImplemented
        token = token_of(obj)
        self.definitions[token] = _known[token] = obj
        return _definition, (token,)

    def _taken_apart(self, obj: Any) -> Any:
        """A function may have state, so each value gets a copy of it, with its closure and its globals."""
        from mapmill.columns import pickling

        if obj is _definition:
            return NotImplemented
        self.functions = self.functions or pickling.Pickler(io.BytesIO())
        if type(obj) is FunctionType:
            return self.functions.reducer_override(obj)
        return self.functions.dispatch_table[type(obj)](obj)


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
        freezer.definitions, freezer.functions = {}, None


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
