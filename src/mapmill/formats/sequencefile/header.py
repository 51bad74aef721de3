"""The header of a Hadoop SequenceFile, version 6."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mapmill.formats.sequencefile.writables import PACKAGE, WRITABLES, read_vint, vints
from mapmill.model.records import record

_MAGIC = b"SEQ\6"
#: Written in place of a record's length, to say that a sync mark follows.
SYNC_ESCAPE = b"\xff" * 4
CODEC_CLASSES = {
    "deflate": "compress.DefaultCodec",
    "gz": "compress.GzipCodec",
    "bz2": "compress.BZip2Codec",
    "zst": "compress.ZStandardCodec",
    "snappy": "compress.SnappyCodec",
    "lz4": "compress.Lz4Codec",
}
_CODECS = {name: codec for codec, name in CODEC_CLASSES.items()} | {"compress.DeflateCodec": "deflate"}


@record
class Header:
    key_class: str
    value_class: str
    codec: str | None
    in_blocks: bool
    marker: bytes

    @property
    def sync(self) -> bytes:
        return SYNC_ESCAPE + self.marker

    def __bytes__(self) -> bytes:
        classes = _class_name(self.key_class) + _class_name(self.value_class)
        codec = _class_name(CODEC_CLASSES[self.codec]) if self.codec else b""
        no_metadata = bytes(4)
        return (
            _MAGIC + classes + bytes([bool(self.codec), self.in_blocks]) + codec + no_metadata + self.marker
        )


def _class_name(name: str) -> bytes:
    encoded = (PACKAGE + name).encode()
    return bytes(vints(np.array([len(encoded)]))[0]) + encoded


def read_header(read: Callable[[int], bytes]) -> Header:
    """Parse a header. `read(n)` must return exactly n bytes. Raises ValueError if it is unsupported."""

    def name() -> str:
        return read(read_vint(read)).decode(errors="replace").removeprefix(PACKAGE)

    if read(len(_MAGIC)) != _MAGIC:
        raise ValueError("it is not a SequenceFile of version 6")
    classes = name(), name()
    is_compressed, in_blocks = read(2)
    codec = name() if is_compressed else None
    for _ in range(2 * int.from_bytes(read(4))):  # Skip the metadata's keys and values.
        name()
    for found, known in (classes[0], WRITABLES), (classes[1], WRITABLES), (codec, _CODECS):
        if found is not None and found not in known:
            raise ValueError(f"it uses {found}, and mapmill reads only {', '.join(known)}")
    return Header(*classes, _CODECS.get(codec or ""), bool(in_blocks), read(16))
