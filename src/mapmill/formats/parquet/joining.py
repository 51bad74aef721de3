"""Join Parquet files of one schema into one, so that row groups can be encoded side by side.

Arrow encodes a file on one thread, and has no way to copy a row group. A group's pages hold no offsets, so
they are copied as they are. Only the footer changes, which is in Thrift's compact protocol.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

_MAGIC = b"PAR1"
# Thrift's types. A field's header holds a bool's value as its type.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)
# The numbers of fields in parquet.thrift.
_FILE_ROWS, _FILE_GROUPS = 3, 4
_GROUP_COLUMNS, _GROUP_OFFSET, _GROUP_ORDINAL = 1, 5, 7
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3
_PAGE_OFFSETS = 9, 10, 11

#: By its number, each field's type and encoded value.
Struct = dict[int, tuple[int, bytes]]


def join_files(files: Iterable[Any], target: BinaryIO) -> None:
    """Each file is a buffer. None may have a page index or a Bloom filter, whose offsets would go stale."""
    rest = iter(files)
    first = next(rest)
    if (second := next(rest, None)) is None:
        target.write(first)
        return
    target.write(_MAGIC)
    footer: Struct = {}
    groups: list[bytes] = []
    written = rows = 0
    rest = chain([first, second], rest)
    del first, second
    for file in (memoryview(each).cast("B") for each in rest):
        end = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
        footer = _fields(bytes(file[end:-8]))
        groups += [_moved(group, written) for group in _structs(footer[_FILE_GROUPS][1])]
        rows += _integer(footer[_FILE_ROWS][1])
        target.write(file[len(_MAGIC) : end])
        written += end - len(_MAGIC)
    footer |= {_FILE_ROWS: (_I64, _varint(2 * rows)), _FILE_GROUPS: (_LIST, _list_of(groups))}
    encoded = _struct_of(footer)
    target.write(encoded + len(encoded).to_bytes(4, "little") + _MAGIC)


def _moved(group: Struct, distance: int) -> bytes:
    def move(struct: Struct, *numbers: int) -> bytes:
        for number in struct.keys() & numbers:
            if offset := _integer(struct[number][1]):  # Zero stands for none.
                struct[number] = _I64, _varint(2 * (offset + distance))
        return _struct_of(struct)

    chunks = []
    for chunk in _structs(group[_GROUP_COLUMNS][1]):
        chunk[_CHUNK_METADATA] = _STRUCT, move(_fields(chunk[_CHUNK_METADATA][1]), *_PAGE_OFFSETS)
        chunks.append(move(chunk, _CHUNK_OFFSET))
    group[_GROUP_COLUMNS] = _LIST, _list_of(chunks)
    group.pop(_GROUP_ORDINAL, None)  # Only encrypted files need it.
    return move(group, _GROUP_OFFSET)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def varint(self) -> int:
        number = shift = 0
        while (byte := self.byte()) & 0x80:
            number, shift = number | (byte & 0x7F) << shift, shift + 7
        return number | byte << shift

    def list_header(self) -> tuple[int, int]:
        """The number of items, and their type."""
        count, kind = divmod(self.byte(), 16)
        return self.varint() if count == 15 else count, kind

    def struct(self) -> Struct:
        fields, number = Struct(), 0
        while header := self.byte():
            step, kind = divmod(header, 16)
            number = number + step if step else self.varint() // 2
            start = self._at
            if kind not in (_TRUE, _FALSE):
                self._skip(kind)
            fields[number] = kind, self._data[start : self._at]
        return fields

    def _skip(self, kind: int) -> None:
        if kind in (_I16, _I32, _I64):
            self.varint()
        elif kind == _STRUCT:
            self.struct()
        elif kind in (_LIST, _SET):
            count, item = self.list_header()
            for _ in range(count):
                self._skip(item)
        else:  # In a list, a bool takes a byte. Parquet has no maps.
            size = self.varint() if kind == _BINARY else {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind]
            self._at += size


def _fields(struct: bytes) -> Struct:
    return _Reader(struct).struct()


def _structs(listed: bytes) -> Iterator[Struct]:
    reader = _Reader(listed)
    return (reader.struct() for _ in range(reader.list_header()[0]))


def _integer(encoded: bytes) -> int:
    """Thrift doubles an integer that is not negative."""
    return _Reader(encoded).varint() // 2


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _list_of(structs: list[bytes]) -> bytes:
    count = len(structs)
    header = bytes([min(count, 15) * 16 + _STRUCT]) + (_varint(count) if count >= 15 else b"")
    return b"".join([header, *structs])


def _struct_of(fields: Struct) -> bytes:
    pieces, last = [], 0
    for number, (kind, value) in fields.items():
        step, last = number - last, number
        pieces += [bytes([step * 16 + kind]) if 0 < step < 16 else bytes([kind]) + _varint(2 * number), value]
    return b"".join([*pieces, b"\0"])
