"""Columns of str and bytes. Each row is a span of one buffer, so cutting text never copies it."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from mapmill.columns.base import Column, narrowed, offsets_of, replacing
from mapmill.columns.nested import Lists, spans_at
from mapmill.columns.ops.copying import join_rows, pack_rows, spans_fit, total_length, write_integers
from mapmill.columns.ops.scanning import (
    count_bytes,
    count_in_rows,
    find_fields,
    find_lines,
    find_rows_with,
    find_words,
)
from mapmill.kernels.kernel import I64, U8

_FEW_ROWS = 32  # For this many rows or fewer, a Python loop is faster than calling a kernel.


def as_array(data: str | bytes) -> U8:
    return np.frombuffer(data.encode() if isinstance(data, str) else data, np.uint8)


class Strings(Column):
    """Row i is data[starts[i]:ends[i]]. Where rows lie back to back, `offsets` holds their bounds."""

    data: U8
    starts: I64
    ends: I64
    offsets: I64 | None = None
    _total_length: int | None = None

    def __init__(self, data: U8, starts: I64, ends: I64, offsets: I64 | None = None) -> None:
        # Kernels do not check bounds, so every span is checked here.
        if len(starts) != len(ends) or not spans_fit(starts, ends, len(data)):
            raise ValueError("each row must lie within the data, and must not end before it starts")
        self.data, self.starts, self.ends, self.offsets = data, starts, ends, offsets

    @classmethod
    def of_spans(cls, data: U8, starts: I64, ends: I64, offsets: I64 | None = None) -> Self:
        """The constructor without its check, for spans that a kernel found or that were checked before."""
        strings = cls.__new__(cls)
        strings.data, strings.starts, strings.ends, strings.offsets = data, starts, ends, offsets
        return strings

    @classmethod
    def from_offsets(cls, data: U8, offsets: I64) -> Self:
        return cls.of_spans(data, offsets[:-1], offsets[1:], offsets)

    @classmethod
    def from_lengths(cls, data: U8, lengths: I64) -> Self:
        return cls.from_offsets(data, offsets_of(lengths))

    @classmethod
    def from_encoded(cls, rows: Sequence[bytes]) -> Self:
        return cls.from_lengths(as_array(b"".join(rows)), np.fromiter(map(len, rows), np.int64, len(rows)))

    @classmethod
    def repeat(cls, value: str | bytes, times: int) -> Self:
        data = as_array(value)
        padded = np.concatenate([data, np.zeros(64, np.uint8)])  # Kernels load 64 bytes at a time.
        return cls.of_spans(padded, np.zeros(times, np.int64), np.full(times, len(data)))

    @classmethod
    def lines(cls, block: bytes | memoryview) -> Self:
        """The lines of a block, without their ends: LF, CRLF or a lone CR."""
        data = np.frombuffer(block, np.uint8)
        starts, ends = np.empty((2, count_bytes(data, 10, 13) + 1), np.int64)
        count = find_lines(data, starts, ends)
        return cls.of_spans(data, starts[:count], ends[:count])

    def __len__(self) -> int:
        return len(self.starts)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_lengths, (self.contiguous()[0], narrowed(self.lengths()))

    def take(self, rows: I64) -> Self:
        starts, ends, total = spans_at(self.starts, self.ends, rows)
        taken = self.of_spans(self.data, starts, ends)
        taken._total_length = total
        return taken

    def slice(self, start: int, stop: int) -> Self:
        if self.offsets is not None:
            return self.from_offsets(self.data, self.offsets[start : stop + 1])
        return self.of_spans(self.data, self.starts[start:stop], self.ends[start:stop])

    def pack(self) -> Self:
        if self.offsets is not None and self.data.base is None and self.total_length() == len(self.data):
            return self
        return self.suffixed(b"")

    def suffixed(self, suffix: str | bytes) -> Self:
        """Each row with `suffix` after it, back to back in a new buffer."""
        end = as_array(suffix)
        out = np.empty(self.total_length() + len(self) * len(end), np.uint8)
        offsets = np.empty(len(self) + 1, np.int64)
        pack_rows(self.data, self.starts, self.ends, end, out, offsets)
        return self.from_offsets(out, offsets)

    def joined_with(self, right: Strings, middle: str | bytes = b"", suffix: str | bytes = b"") -> Self:
        """Row by row: self + middle + right + suffix, back to back in a new buffer."""
        if len(right) != len(self):
            raise ValueError(f"cannot join columns of {len(self)} and {len(right)} rows")
        between, end = as_array(middle), as_array(suffix)
        size = self.total_length() + right.total_length() + len(self) * (len(between) + len(end))
        out, offsets = np.empty(size, np.uint8), np.empty(len(self) + 1, np.int64)
        spans = right.data, right.starts, right.ends
        join_rows(self.data, self.starts, self.ends, between, *spans, end, out, offsets)
        return self.from_offsets(out, offsets)

    def contiguous(self) -> tuple[U8, I64]:
        """The rows' bytes back to back, and their bounds from 0. Copies only rows that lie apart."""
        if self.offsets is None:
            return self.pack().contiguous()
        first = self.offsets[0]
        return self.data[first : self.offsets[-1]], self.offsets - first if first else self.offsets

    def to_arrow(self) -> Any:
        import pyarrow as pa

        data, offsets = self.contiguous()
        kind = pa.large_string() if isinstance(self, Text) else pa.large_binary()
        return pa.Array.from_buffers(kind, len(self), [None, pa.py_buffer(offsets), pa.py_buffer(data)])

    def lengths(self) -> I64:
        """Each row's length in bytes."""
        return self.ends - self.starts

    def total_length(self) -> int:
        if self.offsets is not None:
            return int(self.offsets[-1] - self.offsets[0])
        if self._total_length is None:
            self._total_length = total_length(self.starts, self.ends)
        return self._total_length

    def sizes(self) -> I64:
        return self.lengths() + 8

    def bytes_before(self, rows: I64) -> I64:
        offsets = offsets_of(self.lengths()) if self.offsets is None else self.offsets
        before: I64 = offsets.take(rows) - offsets[0] + 8 * rows
        return before

    @property
    def nbytes(self) -> int:
        return self.total_length() + 8 * len(self)

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        packed = [part.contiguous() for part in parts]
        offsets = np.zeros(sum(map(len, parts)) + 1, np.int64)
        row = 0
        for _, bounds in packed:
            np.add(bounds, offsets[row], out=offsets[row : row + len(bounds)])
            row += len(bounds) - 1
        return cls.from_offsets(np.concatenate([data for data, _ in packed]), offsets)

    def _listed(self, decode: Callable[[memoryview], Any], nul: str | bytes) -> list[Any]:
        if len(self) > _FEW_ROWS:  # One split is many times faster than a slice for each row.
            rows: list[Any] = decode(self.suffixed(nul).data.data[:-1]).split(nul)
            if len(rows) == len(self):
                return rows
        view = self.data.data
        return [decode(view[start:end]) for start, end in zip(self.starts.tolist(), self.ends.tolist())]

    def encoded_rows(self) -> list[bytes]:
        return self._listed(bytes, b"\0")

    def rows_with_bytes(self, low: int, high: int) -> I64:
        """The rows that hold a byte from `low` to `high`."""
        if self.offsets is not None:  # Bytes at either end of the range are rare, and quick to rule out.
            data = self.data[self.offsets[0] : self.offsets[-1]]
            has_none_so_low = low == 0 and data.min(initial=255) > high
            has_none_so_high = low >= 0x80 and data.max(initial=0) < low
            if has_none_so_low or has_none_so_high:
                return np.empty(0, np.int64)
        rows = np.empty(len(self), np.int64)
        return rows[: find_rows_with(self.data, self.starts, self.ends, low, high, rows)]

    def occurrences(self, text: str) -> I64:
        """How often each row holds the text, as Python's `count` counts."""
        if len(wanted := text.encode()) > 1:
            return self.split(wanted).lengths() - 1
        counts = np.empty(len(self), np.int64)
        count_in_rows(self.data, self.starts, self.ends, wanted[0], counts)
        return counts

    def split(self, separator: str | bytes | None = None, maxsplit: int = -1) -> Lists[Self]:
        """Each row cut as Python's `split` cuts it. `maxsplit` needs a separator."""
        spans, offsets = (self.data, self.starts, self.ends), np.empty(len(self) + 1, np.int64)
        if separator is None and maxsplit < 0:
            edges = np.empty((2, self.total_length() // 2 + len(self)), np.int64)
            count = find_words(*spans, isinstance(self, Text), edges.ravel(), offsets)
        elif separator:
            most_cuts = (
                self.total_length() if maxsplit < 0 else min(self.total_length(), maxsplit * len(self))
            )
            edges = np.empty((2, most_cuts + len(self)), np.int64)
            count = find_fields(*spans, as_array(separator), maxsplit, edges.ravel(), offsets)
        else:
            raise ValueError("split needs a separator that is not empty, or no separator and no maxsplit")
        return Lists.unchecked(offsets, self.of_spans(self.data, edges[0, :count], edges[1, :count]))

    def replace_rows(self, rows: I64, values: Self) -> Self:
        """A column in which the given rows hold `values`."""
        return self.concat([self, values]).take(replacing(len(self), rows))


class Bytes(Strings):
    """Rows of bytes."""

    def to_list(self) -> list[bytes]:
        return self.encoded_rows()


class Text(Strings):
    """Rows of str, held as valid UTF-8. Sorting these bytes gives the same order as sorting the strings."""

    @classmethod
    def from_list(cls, values: Sequence[str]) -> Text:
        if len(values) > _FEW_ROWS:
            # One join and one encode are many times faster than an encode for each row.
            data = as_array("\0".join(values))
            if count_bytes(data, 0, 0) == len(values) - 1:
                edges, whole = np.empty((2, len(values)), np.int64), np.array([0, len(data)])
                find_fields(data, whole[:1], whole[1:], as_array(b"\0"), -1, edges.ravel(), whole.copy())
                return cls.of_spans(data, edges[0], edges[1])
        return cls.from_encoded([value.encode() for value in values])

    def value_at(self, row: int) -> str:
        return str(self.data[self.starts[row] : self.ends[row]].data, "utf-8")

    @classmethod
    def from_integers(cls, values: I64) -> Text:
        lowest, highest = int(values.min(initial=0)), int(values.max(initial=0))
        if lowest == -(2**63):
            return cls.from_list(list(map(str, values.tolist())))
        out = np.empty(len(values) * max(len(str(lowest)), len(str(highest))) + 32, np.uint8)
        starts, ends = np.empty((2, len(values)), np.int64)
        write_integers(values, out, starts, ends)
        return cls.of_spans(out, starts, ends)

    def to_list(self) -> list[str]:
        return self._listed(lambda data: str(data, "utf-8"), "\0")

    def composed(self) -> Text:
        """Each row in Unicode's form NFC, where a letter and its accent are one character."""
        first_affected_lead = 0xCC  # NFC changes no character below U+0300, whose first byte this is.
        if self.data.max(initial=0) < first_affected_lead:
            return self
        rows = self.rows_with_bytes(first_affected_lead, 0xFF)
        suspects = self.take(rows)
        if unicodedata.is_normalized("NFC", str(suspects.suffixed(b"\n").data.data, "utf-8")):
            return self
        return self.replace_rows(
            rows, Text.from_list([unicodedata.normalize("NFC", row) for row in suspects])
        )
