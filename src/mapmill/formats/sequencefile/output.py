"""Write Hadoop SequenceFiles: plain, or with a codec on each value or on blocks of records."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, BinaryIO, Literal

import numpy as np

from mapmill.columns import Bytes, Column, Strings, Tuples, concat
from mapmill.formats.base import Encoded, InputFormat, OutputFormat
from mapmill.formats.rows.pairs import regroup, weave
from mapmill.formats.sequencefile.header import Header
from mapmill.formats.sequencefile.input import SequenceFileInput
from mapmill.formats.sequencefile.writables import WRITABLES, fixed, natural_writables, serialize, vints
from mapmill.model import hadoop_keys
from mapmill.model.errors import JobError, UsageError, brief
from mapmill.model.records import record
from mapmill.storage.compression import compressor, in_threads

# These sizes are Hadoop's defaults.
SYNC_BYTES = 102_400
BLOCK_BYTES = 1_000_000


@record
class _Serialized:
    classes: tuple[str, str]
    pairs: Tuples


@dataclass(frozen=True)
class SequenceFileOutput(OutputFormat):
    """Writes each part as a SequenceFile with one class of keys and one class of values."""

    #: Writables by name, such as "IntWritable". If not given, they follow from the Python types.
    key_class: str | None = None
    value_class: str | None = None
    #: What a codec is applied to, if there is one.
    compression: Literal["record", "block"] = "block"

    compresses_itself = True
    parts_stand_alone = True
    codecs = ("deflate", "gz", "bz2", "zst")

    def __post_init__(self) -> None:
        for name in self.key_class, self.value_class:
            if name is not None and name not in WRITABLES:
                raise UsageError(f"unknown writable {brief(name)}: choose from {', '.join(WRITABLES)}")
        if self.compression not in ("record", "block"):
            raise UsageError(f"compression must be record or block, not {brief(self.compression)}")

    def configured(self, conf: Mapping[str, str]) -> OutputFormat:
        if not hadoop_keys.boolean(conf, hadoop_keys.COMPRESS, False):
            return self
        compression: Any = conf.get(hadoop_keys.COMPRESSION_TYPE, "record").strip().lower()
        return replace(self, compression=compression)

    def encode(self, keys: Column, values: Column) -> Encoded:
        key_class = self.key_class or _only(natural_writables(keys), "key")
        value_class = self.value_class or _only(natural_writables(values), "value")
        pairs = Tuples(serialize(keys, key_class), serialize(values, value_class))
        return Encoded(_Serialized((key_class, value_class), pairs), pairs.nbytes, (key_class, value_class))

    def write(self, chunks: Iterable[_Serialized], file: BinaryIO, codec: str | None) -> None:
        self.check_codec(codec)
        in_blocks = bool(codec) and self.compression == "block"
        chunks = iter(chunks)
        first = next(chunks, None)
        # A part with no pairs has the classes of the output's first pair.
        usual: tuple[str, str] = self._layout or (self.key_class or "Text", self.value_class or "Text")
        classes = first.classes if first else usual
        pairs = _pairs(chain([first], chunks) if first else (), classes)
        bodies = _blocks(pairs, codec) if codec and in_blocks else _runs_of_records(pairs, codec)
        opening = next(bodies, b"")
        # The sync mark is a hash of the first data. A random one would make the output differ between runs,
        # and a fixed one would break a file that has another SequenceFile as a value.
        header = Header(*classes, codec, in_blocks, hashlib.blake2b(opening, digest_size=16).digest())
        file.write(bytes(header) + header.sync * (in_blocks and bool(opening)) + opening)
        for body in bodies:
            file.write(header.sync + body)

    def reader(self) -> InputFormat:
        return SequenceFileInput()


def _only(writables: set[str], side: str) -> str:
    if len(writables) > 1:
        raise JobError(
            f"a SequenceFile has one class of {side}, but these need {' and '.join(sorted(writables))}. "
            f"Give them one type, or name the class: --output-format sequencefile:{side}_class=Text"
        )
    return next(iter(writables), "Text")


def _pairs(chunks: Iterable[_Serialized], classes: tuple[str, str]) -> Iterator[Tuples]:
    for chunk in chunks:
        for side, *both in zip(("key", "value"), classes, chunk.classes):
            _only(set(both), side)
        yield chunk.pairs


def _runs_of_records(batches: Iterable[Tuples], codec: str | None) -> Iterator[bytes]:
    """Yield the bytes that go between one sync mark and the next."""
    # Compress on one thread. The calls are so short that two threads would mostly wait for the GIL.
    framed = map(functools.partial(_records, codec), batches)
    for run in regroup(((records, records.lengths()) for records in framed), SYNC_BYTES):
        yield b"".join(records.contiguous()[0] for records in run)


def _records(codec: str | None, pairs: Tuples) -> Strings:
    keys, values = pairs.fields
    if codec:
        values = Bytes.from_encoded(list(map(compressor(codec), values)))
    lengths = np.column_stack([keys.lengths() + values.lengths(), keys.lengths()]).astype(">i4")
    return weave([fixed(lengths.view("V8").ravel(), "V8"), keys, values], len(keys))


def _blocks(batches: Iterable[Tuples], codec: str) -> Iterator[bytes]:
    sized = ((pairs, np.maximum(sum(side.lengths() for side in pairs.fields), 1)) for pairs in batches)
    return in_threads(functools.partial(_block, codec), regroup(sized, BLOCK_BYTES), 2)


def _block(codec: str, parts: list[Tuples]) -> bytes:
    pairs = concat(parts)
    columns = [column for side in pairs.fields for column in (vints(side.lengths()), side)]
    buffers = [compressor(codec)(column.contiguous()[0]) for column in columns]
    count, *sizes = vints(np.array([len(pairs), *map(len, buffers)]))
    return b"".join([count, *chain.from_iterable(zip(sizes, buffers))])
