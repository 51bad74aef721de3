"""What every input and output format provides."""

from __future__ import annotations

import codecs
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby
from typing import Any, BinaryIO, ClassVar, NamedTuple

from mapmill.columns import Column, concat
from mapmill.model.errors import InputError, UsageError, brief
from mapmill.model.options import AUTO, Options
from mapmill.model.records import record
from mapmill.storage.compression import CODECS
from mapmill.storage.listing import InputFile

_MANY_ROWS = 4096


@record
class Decoded:
    """The text of one piece of a file that can only be decoded from its start. See `text.unpacking`."""

    encoding: str
    #: From the format's `layout_for_pieces`.
    layout: Any
    lines_before: int = 0
    #: (offset, whole lines in UTF-8), or None if they have yet to be decoded.
    blocks: Iterable[tuple[int, bytes]] | None = field(default=None, repr=False)


@record(slots=True)
class Piece:
    """A byte range of one input file, like Hadoop's FileSplit.

    A record belongs to the piece in which it starts, even if it ends after `stop`.
    """

    file: InputFile
    file_number: int
    start: int
    stop: int
    #: Under --limit, how many of its records are mapped, if not all. Formats need not heed it.
    most_records: int | None = None
    #: If given, `start` and `stop` are offsets in the decoded text.
    decoded: Decoded | None = None

    @property
    def size(self) -> int:
        return self.stop - self.start


@record
class Records:
    """A batch of input records, as a column of keys and a column of values."""

    keys: Column
    values: Column
    #: Gives a row's place in the input, such as `a.txt:12`. It may be slow, so it is only for errors.
    place: Callable[[int], str]
    #: Whether a job yielded the keys. Otherwise a number for a key is an offset, which errors leave out.
    has_yielded_keys: bool = False

    def __len__(self) -> int:
        return len(self.keys)

    def slice(self, start: int, stop: int) -> Records:
        keys, values = self.keys.slice(start, stop), self.values.slice(start, stop)
        return Records(keys, values, lambda row: self.place(start + row), self.has_yielded_keys)


def gathered(batches: Iterable[Records], size: int = 256 << 10) -> Iterator[Records]:
    """Join small batches that have the same layout, because every batch has a fixed cost in a job."""
    # Asking for a batch's layout or size would decode all its fields, so one with many rows is not asked.
    for kind, alike in groupby(batches, lambda each: each.values.kind if len(each) < _MANY_ROWS else None):
        if kind is None:
            yield from alike
            continue
        held: list[Records] = []
        filled = 0
        for records in alike:
            held.append(records)
            filled += records.values.nbytes
            if filled >= size or len(held) >= 256:
                yield _joined(held)
                held, filled = [], 0
        if held:
            yield _joined(held)


def _joined(batches: list[Records]) -> Records:
    starts = [0, *accumulate(map(len, batches))]

    def place(row: int) -> str:
        batch = bisect_right(starts, row) - 1
        return batches[batch].place(row - starts[batch])

    return Records(concat([part.keys for part in batches]), concat([part.values for part in batches]), place)


def even_cuts(file: InputFile, split_size: int) -> range:
    """Cut every `split_size` bytes. As in Hadoop, the last piece may be a tenth larger, to avoid a tiny
    one.
    """
    return range(split_size, file.size - split_size // 10, split_size)


def refuse(place: str, record: Any, problem: str) -> None:
    raise InputError(f"{place}: {problem}\n  record: {brief(record)}")


def _ignore(file: InputFile, encoding: str | None) -> None:
    pass


@record
class ReadSettings:
    """The job's options that apply to every input format."""

    encoding: str = "utf-8"
    errors: str = "strict"
    skip_header: bool = False
    #: Called with (place, record, problem) for an unreadable record. If it returns, the record is left out.
    reject: Callable[[str, Any, str], None] = refuse
    #: False if `encoding` is only the default, which a web page's own declaration may overrule.
    encoding_is_named: bool = False
    #: Under --encoding auto, called with each file and its encoding, or None if the file is left out.
    note_encoding: Callable[[InputFile, str | None], None] = _ignore
    #: Batches may be this many times their usual size.
    batch_scale: int = 1

    @classmethod
    def of(cls, options: Options) -> ReadSettings:
        return cls(
            options.encoding, options.errors, options.skip_header, encoding_is_named=options.encoding_is_named
        )

    @property
    def is_utf8(self) -> bool:
        return self.encoding != AUTO and codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig")


class InputFormat(ABC):
    """Cuts files into pieces, and reads pieces as batches of records.

    However a file is cut, reading its pieces in order must give the same records as reading it whole.
    """

    #: Whether reading mostly runs in Python. If so, the job needs processes to use several cores.
    reads_in_python = False
    uses_arrow = False
    #: Whether one mapper reads several small files, up to split_size in all, as with CombineFileInputFormat.
    combines_files = False
    #: Whether a format that is named when the job is run overrides this one.
    is_a_default = False

    def configured(self, conf: Mapping[str, str]) -> InputFormat:
        """This format, with the settings that Hadoop's class of the same kind would read from `conf`."""
        return self

    def unpacks_archives(self) -> bool:
        """Whether an archive that is named as an input is read like a folder, and not as one file."""
        return True

    def cuts(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        """The offsets at which the file's second and later pieces start. By default a file is one piece."""
        return ()

    def reader_bytes(self, file: InputFile) -> int:
        """The memory that reading this file takes besides its batches, if that is much."""
        return 0

    def layout_for_pieces(self, file: InputFile, settings: ReadSettings) -> Any:
        """What it needs from the file's start to read pieces that are decoded already. None if it cannot."""
        return None

    def ends_in_a_record(self, layout: Any, offset: int, lines: bytes, starts_in_one: bool) -> bool:
        """Whether the last record of this block of decoded lines goes on in the next block."""
        return False

    def ranges_to_scan(self, file: InputFile, split_size: int, settings: ReadSettings) -> Sequence[int]:
        """For a format whose `cuts` reads the file: the offsets at which ranges for `scan` start.

        On a cluster, tasks then scan those ranges, and the driver calls `cuts_from` instead of `cuts`.
        """
        return ()

    def scan(self, piece: Piece, split_size: int, settings: ReadSettings) -> list[Any]:
        """A short summary of one range. This default suits a format whose only range is the whole file."""
        return list(self.cuts(piece.file, split_size, settings))

    def cuts_from(self, summaries: Iterable[Any]) -> Sequence[int]:
        """The same as `cuts`, from what `scan` returned for each range, joined in order."""
        return list(summaries)

    @abstractmethod
    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        """The pieces' records in order, a megabyte or a few at a time. A batch may span pieces."""


class Encoded(NamedTuple):
    """A batch of pairs that is encoded and ready for `OutputFormat.write`."""

    #: The data. It must be picklable, and must not be a view that keeps a larger buffer alive.
    chunk: Any
    nbytes: int
    #: What the rest of the output needs to know about these pairs, such as the types of their columns.
    layout: Any = None


@dataclass(frozen=True)
class OutputFormat(ABC):
    """Turns pairs into part files, in two stages.

    Tasks call `encode` in parallel, and each call gives a chunk. `write` then joins the chunks of one part
    in order. A chunk may come with a layout, such as its Parquet types. The layouts of all chunks are
    merged in order, and `with_layout` passes the result to the format that writes or reads the parts.

    Invariant: the file's bytes do not depend on where the chunks were cut.
    """

    _layout: Any = field(default=None, kw_only=True, repr=False)

    suffix = ""
    #: Whether encoding mostly runs in Python. If so, the job needs processes to use several cores.
    encodes_in_python = False
    uses_arrow = False
    #: Whether `write` applies the codec inside the file. If not, the whole file is compressed.
    compresses_itself = False
    #: Whether writing any part must wait until the layout of the whole output is known.
    needs_whole_layout = False
    #: Whether a part that has pairs can be written with no layout, and so by its own reduce task.
    parts_stand_alone = False
    codecs: ClassVar[Sequence[str]] = CODECS

    def configured(self, conf: Mapping[str, str]) -> OutputFormat:
        """This format, with the settings that Hadoop's class of the same kind would read from `conf`."""
        return self

    def check_codec(self, codec: str | None) -> None:
        if codec is not None and codec not in self.codecs:
            raise UsageError(
                f"cannot compress this output with {codec!r}: choose from {', '.join(self.codecs)}"
            )

    def for_rows_like(self, example: dict[str, Any]) -> OutputFormat:
        """A copy of this format that knows the columns, so that even a part with no rows has them."""
        return self

    def folder_columns(self) -> Sequence[str]:
        """The columns that are kept in the names of the output's folders, and not in its files."""
        return ()

    def without_columns(self, names: Sequence[str]) -> OutputFormat:
        """A copy of this format for rows from which these columns have been taken."""
        return self

    def part_name(self, output: str, side: str, number: int) -> str:
        """`output` is "part" or a side output's name; `side` is "m" or "r"."""
        return f"{output}-{side}-{number:05}{self.suffix}"

    def bytes_added_per_row(self, values: Column) -> int:
        """How many bytes encoding adds to each row. Batches are cut smaller to leave room for them."""
        return 0

    @abstractmethod
    def encode(self, keys: Column, values: Column) -> Encoded:
        """Encode a batch. Raises UnwritableError or UnicodeEncodeError if a pair cannot be written whole."""

    def merge_layouts(self, earlier: Any, later: Any) -> Any:
        """Combine two layouts, neither None. The result must not depend on where the chunks were cut."""
        return earlier

    def with_layout(self, layout: Any) -> OutputFormat:
        return replace(self, _layout=layout)

    def with_threads(self, threads: int) -> OutputFormat:
        """A copy whose `write` may use this many threads, each with some 40 MiB."""
        return self

    def marker_files(self) -> Sequence[str]:
        """The names of empty files that belong beside the parts."""
        return ()

    def write(self, chunks: Iterable[Any], file: BinaryIO, codec: str | None) -> None:
        for chunk in chunks:
            file.write(chunk)

    @abstractmethod
    def reader(self) -> InputFormat:
        """The format that reads such files back as pairs."""
