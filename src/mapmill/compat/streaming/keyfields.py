"""KeyFieldBasedPartitioner and KeyFieldBasedComparator, with their sort-like -k options."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mapmill import UsageError
from mapmill.columns import Bytes, Column, Tuples, as_text, distinct, hash_strings, join
from mapmill.compat.lines import as_bytes
from mapmill.compat.streaming.java import utf16
from mapmill.kernels.kernel import I64

_POSITION = r"([1-9]\d*)(?:\.(\d+))?([nr]*)"
_OPTION = re.compile(rf"\s*(?:-k\s*{_POSITION}(?:,{_POSITION})?|-([nr]+))(?:\s+|$)")
_NUMBER = re.compile(rb"(-?)0*(\d*)(?:\.(\d*))?")
_COMPLEMENT = bytes.maketrans(b"0123456789", b"9876543210")


@dataclass(frozen=True)
class KeySpec:
    """One -k option: a range of a key. Fields and bytes count from 1, and an end of 0 means the last one."""

    first_field: int = 1
    first_byte: int = 1
    last_field: int = 0
    last_byte: int = 0
    letters: str = ""


def parse_specs(options: str) -> tuple[KeySpec, ...]:
    specs, letters, at = [], "", 0
    while options[at:].strip():
        if not (option := _OPTION.match(options, at)):
            raise UsageError(
                f"cannot read the key options {options!r}: only -n, -r and -kF[.C][nr][,F[.C][nr]] are known"
            )
        field, byte, early, last_field, last_byte, late, general = option.groups("")
        if field:
            ends = int(last_field or 0), int(last_byte or 0)
            specs.append(KeySpec(int(field), max(int(byte or 1), 1), *ends, early + late))
        letters, at = letters + general, option.end()
    whole_key = [KeySpec()] if letters else []
    return tuple(replace(spec, letters=spec.letters or letters) for spec in specs or whole_key)


@dataclass(frozen=True)
class KeyFields:
    specs: tuple[KeySpec, ...]
    separator: bytes

    def ranges(self, keys: Bytes) -> Iterator[Bytes]:
        """For each spec, yield the range of every key that it selects. A key that is too short gives b""."""
        fields = keys.split(self.separator)
        counts, firsts = fields.lengths(), fields.offsets[:-1]

        def edge(edges: I64, field: int) -> I64:
            return np.where(counts >= field, edges.take(firsts + np.minimum(counts, field) - 1), keys.ends)

        for spec in self.specs:
            starts = np.minimum(edge(fields.items.starts, spec.first_field) + spec.first_byte - 1, keys.ends)
            ends = keys.ends
            if spec.last_byte:
                ends = np.minimum(edge(fields.items.starts, spec.last_field) + spec.last_byte, ends)
            elif spec.last_field:
                ends = edge(fields.items.ends, spec.last_field)
            yield Bytes(keys.data, starts, np.maximum(starts, ends))


class Comparator(KeyFields):
    """Turns a key into a tuple that sorts as the specs say. Its last field is the key itself."""

    @property
    def descending(self) -> list[bool]:
        return ["r" in spec.letters for spec in self.specs]

    def sort_keys(self, keys: Bytes) -> Tuples:
        parts = zip(self.specs, self.ranges(keys))
        return Tuples(*(_by_number(part) if "n" in spec.letters else part for spec, part in parts), keys)


def original_keys(keys: Column) -> Bytes:
    """The keys as text, whether or not they went through a Comparator."""
    return as_bytes(as_text(keys.fields[-1] if isinstance(keys, Tuples) else keys))


def original_key(key: bytes | int | tuple[bytes, ...]) -> bytes:
    return key[-1] if isinstance(key, tuple) else b"%d" % key if isinstance(key, int) else key


def _by_number(texts: Bytes) -> Bytes:
    unique, codes = distinct(texts)
    return Bytes.from_encoded(list(map(_number_order, unique))).take(codes)


def _number_order(text: bytes) -> bytes:
    """Encode the decimal number at the start of the text as bytes that sort in numeric order, exactly."""
    match = _NUMBER.match(text)
    assert match
    minus, whole, fraction = match.groups(b"")
    digits = b"%09d%b%b" % (len(whole), whole, fraction.rstrip(b"0"))
    if minus and digits.strip(b"0"):
        return b"A%b~" % digits.translate(_COMPLEMENT)
    return text and b"B" + digits


@dataclass(frozen=True)
class Partitioner:
    """KeyFieldBasedPartitioner. Without `fields`, it is HashPartitioner for the keys of a Comparator."""

    fields: KeyFields | None

    def __call__(self, key: bytes, reducers: int) -> int:
        return int(self.partition_batch(Bytes.from_encoded([key]), reducers)[0])

    def partition_batch(self, keys: Column, reducers: int) -> I64:
        return (self._hashes(original_keys(keys)) & 0x7FFFFFFF) % reducers

    def _hashes(self, keys: Bytes) -> I64:
        if not self.fields:
            return hash_strings(keys)
        wide = keys.rows_with_bytes(0x80, 0xFF)
        if not self.fields.specs:
            hashes = hash_strings(keys, 0)
            hashes[wide] = list(map(_string_hash, keys.take(wide)))
            return hashes
        if len(wide):
            repaired = [key.decode(errors="replace").encode() for key in keys.take(wide)]
            keys = keys.replace_rows(wide, Bytes.from_encoded(repaired))
        return hash_strings(join(*self.fields.ranges(keys)), 0)


def _string_hash(key: bytes) -> int:
    hashed = 0
    for unit in np.frombuffer(utf16(key), ">u2").tolist():
        hashed = (31 * hashed + unit) & 0xFFFFFFFF
    return hashed
