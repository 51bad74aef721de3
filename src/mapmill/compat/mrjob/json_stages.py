"""The same stages for the usual step, which is all Python and shuffles with JSONProtocol.

No line is built. A key goes as its JSON text, so it sorts as in mrjob. So does a value, unless it is a
number, which JSON would give back unchanged.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from json.encoder import encode_basestring_ascii as quote
from typing import Any

from mapmill import Reducer
from mapmill.compat.mrjob.stages import LineMapper, Pairs, Task

_scan = json.JSONDecoder().raw_decode


class _JsonTask(Task):
    def _encode(self, pairs: Pairs) -> Pairs:
        if not self._recipe.to_shuffle:
            return super()._encode(pairs)
        return _all_as_text(pairs) if self._sorts_values else _numbers_kept(pairs)


def _numbers_kept(pairs: Pairs) -> Pairs:
    for key, value in pairs:
        if type(value) is not int and type(value) is not float:
            value = json.dumps(value)
        yield quote(key) if type(key) is str else repr(key) if type(key) is int else json.dumps(key), value


def _all_as_text(pairs: Pairs) -> Pairs:
    return ((json.dumps(key), json.dumps(value)) for key, value in pairs)


class JsonMapper(_JsonTask, LineMapper):
    """Calls the job's mapper. Keys are shown as JSON, which is how they are sorted."""

    def _pass_on(self, lines: Any) -> Pairs:
        return (line.decode().split("\t", 1) for line in lines)


class JsonReducer(_JsonTask, Reducer):
    """Calls the job's hook for each key. Keys are shown as JSON."""

    def reduce(self, key: str, values: Iterator[Any]) -> Pairs:
        if self._sorts_values and self._recipe.role == "combiner":
            values = iter(sorted(values))
        decoded = (_scan(value)[0] if type(value) is str else value for value in values)
        return self._encode(self._call(_scan(key)[0], decoded) or ())
