"""Faster stages for the usual step, which is all Python and shuffles with JSONProtocol.

No line is built for the shuffle. A key goes as its JSON text, so it sorts as in mrjob. So does a
value, unless it is a number, which JSON would give back unchanged. Text is decoded a batch at a time.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat, starmap
from json.encoder import encode_basestring_ascii as quote
from operator import length_hint
from typing import Any

import numpy as np

from mapmill import Mapper, Reducer
from mapmill.columns import Bytes, Column, Lists, Nulls, Numbers, Text, column, join_lists
from mapmill.compat.mrjob.line_stages import Pairs, Task, not_a_pair
from mapmill.compat.mrjob.protocol import json_text

Batches = Iterator[tuple[Column, Column]]
_BATCH_BYTES, _MOST_PAIRS = 1 << 20, 1 << 15


class _JsonTask(Task):
    needs_process = _shuffles_json = True
    _batch_pairs = 64
    #: Once a call has failed: how many rows came before it, and its error.
    _failure: tuple[int, Exception] | None = None

    def _pair_by_pair(self, pairs: Pairs | None) -> Pairs:
        """Encode one call's pairs, without the cost of making columns of them."""
        if not self._spec.to_shuffle:
            return super()._encode(pairs or ())
        remaining = iter(pairs or ())
        lots = iter(lambda: self._json_lists(islice(remaining, _MOST_PAIRS)), ([], []))
        return chain.from_iterable(starmap(zip, lots))

    def _encode(self, pairs: Pairs) -> Batches:
        pairs, gather = iter(pairs), self._for_shuffle if self._spec.to_shuffle else self._as_lines
        while True:
            keys, values = gather(islice(pairs, self._batch_pairs))
            if not len(keys):
                return
            fitting = len(keys) * _BATCH_BYTES // (keys.nbytes + values.nbytes)
            self._batch_pairs = max(1, min(fitting, 8 * self._batch_pairs, _MOST_PAIRS))
            yield keys, values

    def _for_shuffle(self, pairs: Pairs) -> tuple[Column, Column]:
        keys, values = self._json_lists(pairs)
        return Text.from_list(keys), column(values)

    def _json_lists(self, pairs: Pairs) -> tuple[list[str], list[Any]]:
        """Every pair of a mapper comes through this loop, so each line in it costs."""
        keys, values, number = [], [], object()
        kept = () if self._sorts_values else (int, float)
        for pair in pairs:
            try:
                key, value = pair
            except (TypeError, ValueError):
                raise not_a_pair(pair) from None
            keys.append(quote(key) if type(key) is str else json_text(key))
            if value is not number:  # A count yields the same 1 every time.
                if type(value) in kept:
                    number = value
                else:
                    value = json_text(value)
            values.append(value)
        return keys, values

    def _as_lines(self, pairs: Pairs) -> tuple[Column, Column]:
        lines = Bytes.from_encoded(list(self._lines(pairs))).split(b"\n").items
        return Nulls(len(lines)), lines

    def _call_each(self, call: Callable[..., Any], firsts: list[Any], seconds: Iterable[Any]) -> Batches:
        # The engine finds a failing row by trying halves of its batch. No hook must run twice for that.
        if self._failure:
            before, error = self._failure
            if before < len(firsts):
                raise error
            self._failure = before - len(firsts), error
            return
        remaining = iter(firsts)
        try:
            results = (call(first, second) or () for first, second in zip(remaining, seconds))
            yield from self._encode(chain.from_iterable(results))
        except Exception as error:
            self._failure = len(firsts) - length_hint(remaining) - 1, error
            raise


class JsonMapper(_JsonTask, Mapper):
    """Calls the job's mapper. Keys are shown as JSON, which is how they are sorted."""

    def map_batch(self, keys: Column, values: Column) -> Iterable[tuple[Column, Column]]:
        if isinstance(values, Text):  # The input format has decoded it, or these are mapper_raw's paths.
            firsts = keys.to_list() if isinstance(keys, Text) else [None] * len(keys)
            return self._call_each(self.hook, firsts, values)
        if self._in_python:
            return self._call_each(self._map_line, values.to_list(), repeat(None))
        assert isinstance(values, Bytes)
        sides = Text(values.data, values.starts, values.ends).split("\t", 1).items
        return [(sides[0::2], sides[1::2])]

    def map(self, first: Any, line: Any) -> Pairs:
        """For the records that compiled code leaves."""
        return self._pair_by_pair(self.hook(None, line) if type(line) is str else self._map_line(line, None))

    def _map_line(self, line: bytes, _: None) -> Pairs | None:
        return self.hook(*self._read(line.rstrip(b"\r")))


class JsonReducer(_JsonTask, Reducer):
    """Calls the job's hook for each key. Keys are shown as JSON."""

    def reduce_batch(self, keys: Text, groups: Lists[Any]) -> Iterable[tuple[Column, Column]]:
        items = groups.items
        if self._sorts_values and self._spec.role == "combiner":
            items = Text.from_list(list(chain.from_iterable(map(sorted, groups))))
        values, offsets = _decoded(items), groups.offsets.tolist()
        iterators = map(iter, map(values.__getitem__, map(slice, offsets, offsets[1:])))
        return self._call_each(self.hook, _decoded(keys), iterators)

    def reduce(self, key: str, values: Iterator[Any]) -> Pairs:
        return self._pair_by_pair(self.hook(json.loads(key), map(_decoded_one, values)))


def _decoded_one(value: Any) -> Any:
    return json.loads(value) if type(value) is str else value


def _decoded(values: Column) -> list[Any]:
    if not isinstance(values, Text):
        return values.to_list() if isinstance(values, Numbers) else list(map(_decoded_one, values))
    decoded: list[Any] = json.loads(f"[{join_lists(Lists(np.array([0, len(values)]), values), ',')[0]}]")
    return decoded
