"""The side file that makes an index searchable: its word settings, and its files' names and lengths.

Its lines are a JSON object, the escaped names, each one's number of words, and each one's input folder.
The names are not JSON, because parsing 100,000 of them would take longer than the search. Version 1 lacks
the last line. `mapmill.jobs.index.side_files` writes the file.
"""

from __future__ import annotations

import functools
import json
import mmap
import os
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, chain, count, repeat
from operator import add, indexOf
from typing import BinaryIO

from mapmill.jobs.words import Words
from mapmill.model.errors import UsageError
from mapmill.storage import block_checksums

VERSION = 2
ATTACHMENT = "index"
#: The kinds of side file that a part may have.
POSITIONS, VOCABULARY = "positions", "vocabulary"
_UNSAFE = r"\s%"
_SPLIT_BYTES = 1 << 16


def file_name(attachment: str) -> str:
    return f"_mapmill-{attachment}"


def beside_part(kind: str, part: int) -> str:
    """The name of the attachment that holds a part's positions or its vocabulary."""
    return f"{kind}-{part:05}"


def escape(name: str, unsafe: str = _UNSAFE) -> str:
    """Percent-escape the `unsafe` characters, and the bytes of a name that is not Unicode."""
    return _pattern_of(unsafe).sub(_escaped, name)


def escape_all(names: Collection[str]) -> list[str]:
    """Most folders have no name to escape, which one search of all of them shows."""
    return list(map(escape, names) if _pattern_of(_UNSAFE).search("".join(names)) else names)


@functools.cache
def _pattern_of(unsafe: str) -> re.Pattern[str]:
    return re.compile(rf"[{unsafe}\udc80-\udcff]")


def _escaped(match: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))


def unescape(name: str) -> str:
    if "%" not in name:
        return name
    raw = re.sub(b"%(..)", lambda match: bytes([int(match[1], 16)]), name.encode())
    return raw.decode(errors="surrogateescape")


def _stamp(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


def _line_spans(content: mmap.mmap, start: int) -> Iterator[slice]:
    while (end := content.find(b"\n", start)) >= 0:
        yield slice(start, end)
        start = end + 1
    yield slice(start, None)


def _split_lazily(names: bytes) -> Iterator[list[str]]:
    """A few thousand at a time, which reuse the same memory. Fresh memory would take as long as splitting."""
    start = 0
    while start < len(names):
        stop = names.find(b" ", start + _SPLIT_BYTES) % (len(names) + 1)
        yield names[start:stop].decode().split(" ")
        start = stop + 1


class Catalog:
    """An index's side file, read and checked. A missing or damaged one raises UsageError."""

    def __init__(self, folder: str) -> None:
        self._path = path = os.path.join(folder, file_name(ATTACHMENT))
        try:
            with open(path, "rb") as file:
                self._stamp = _stamp(path)
                self._parse(file, folder)
        except (FileNotFoundError, NotADirectoryError):
            problem = (
                f"it has no {file_name(ATTACHMENT)}" if os.path.isdir(folder) else "there is no such folder"
            )
            problem = "it is a file; give its folder" if os.path.isfile(folder) else problem
            if "://" in folder:
                raise UsageError("an index is searched on this machine: copy its folder here first") from None
            raise UsageError(
                f"{folder} is not an index: {problem}. Make one with mapmill index, in its text format"
            ) from None
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        except UsageError:
            raise
        except (ValueError, TypeError, KeyError):
            raise UsageError(f"{path} is damaged: build the index again") from None

    def _parse(self, file: BinaryIO, folder: str) -> None:
        first = file.readline()
        header = json.loads(first)  # A later version may change everything but this line.
        if header["version"] not in range(1, VERSION + 1):
            raise UsageError(
                f"{folder} is an index of version {header['version']}, and this mapmill reads up to "
                f"version {VERSION}: upgrade mapmill, or build the index again"
            )
        self.version: int = header["version"]
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            block_checksums.check(self._path, content, 0, len(content))
            self._names, lengths, *rest = (content[span] for span in _line_spans(content, len(first)))
        if len(rest) != self.version:
            raise ValueError("the number of lines is wrong")
        self._folder_numbers = rest[0].decode()
        self.has_escapes = b"%" in self._names
        #: Each file's number of words, in the order of `names`. JSON is the quickest way to numbers.
        self.lengths: list[int] = json.loads(b"[%b]" % lengths.replace(b" ", b","))
        self.files = len(self.lengths)
        if self.files != self._names.count(b" ") + bool(self._names):
            raise ValueError("names and lengths differ in number")
        self.words = Words(**header["words"])
        self.mean_length: float = header["total_length"] / max(self.files, 1)
        self.parts: int = int(header["parts"])
        self.folder = os.path.realpath(folder)
        self.input_folders = list(map(self.resolve, header["folders"]))
        #: None stands for the default: UTF-8, unless a web page declares another.
        self.encoding: str | None = header["encoding"]
        self.has_positions: bool = self.version > 1 and header["positions"]
        self.has_vocabulary = self.version > 1 and self.words.tokens == "chinese"

    @functools.cached_property
    def names(self) -> list[str]:
        """The files' escaped names, sorted."""
        return list(self._each_name())

    def _each_name(self) -> Iterator[str]:
        return chain.from_iterable(_split_lazily(self._names))

    def resolve(self, path: str) -> str:
        """The absolute form of a path that the index has stored."""
        return os.path.normpath(os.path.join(self.folder, path))

    def places_of(self, name: str) -> list[str]:
        """Where an indexed file was read from, if that was on this machine. Version 1 may give several."""
        folders = self.input_folders
        if self._folder_numbers:
            number = self._each_folder_number[bisect_left(self.names, escape(name))]
            folders = [] if number == "-" else [folders[int(number)]]
        return [os.path.join(folder, name.replace("/", os.sep)) for folder in folders]

    @functools.cached_property
    def _each_folder_number(self) -> list[str]:
        return self._folder_numbers.split(" ")

    def is_current(self) -> bool:
        """Whether the index is still the one that was read."""
        try:
            return _stamp(self._path) == self._stamp
        except OSError:
            return False

    def lengths_of(self, names: Iterable[str]) -> Iterator[int]:
        """For sorted names, in one walk along all names. It raises ValueError for one that is not here."""
        gaps = map(indexOf, repeat(self._each_name()), names)
        return map(self.lengths.__getitem__, map(add, accumulate(gaps), count()))
