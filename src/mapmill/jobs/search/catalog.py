"""The side file that makes an index searchable: its word settings, and its files' names and lengths.

It has three lines: a JSON object, the escaped names, and each one's number of words.
The last two are not JSON, because parsing 100,000 entries would take longer than the search.
"""

from __future__ import annotations

import dataclasses
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, count, repeat
from operator import add, indexOf
from typing import BinaryIO

from mapmill import UsageError
from mapmill.jobs.words import Words
from mapmill.storage import block_checksums

VERSION = 2
ATTACHMENT = "index"
#: The kinds of side file that a part may have.
POSITIONS, VOCABULARY = "positions", "vocabulary"


def file_name(attachment: str) -> str:
    return f"_mapmill-{attachment}"


def beside_part(kind: str, part: int) -> str:
    """The name of the attachment that holds a part's positions or its vocabulary."""
    return f"{kind}-{part:05}"


def escape(name: str, unsafe: str = r"\s%") -> str:
    """Percent-escape the `unsafe` characters, and the bytes of a name that is not Unicode."""

    def escaped(match: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))

    return re.sub(rf"[{unsafe}\udc80-\udcff]", escaped, name)


def unescape(name: str) -> str:
    raw = re.sub(b"%(..)", lambda match: bytes([int(match[1], 16)]), name.encode())
    return raw.decode(errors="surrogateescape")


def encode(
    words: Words,
    lengths: Mapping[str, int],
    parts: int,
    folders: Sequence[str],
    encoding: str,
    positions: bool,
) -> bytes:
    """`lengths` is by escaped name. `folders` are those that the names lie below, as seen from the index."""
    header = {
        "version": VERSION,
        "words": dataclasses.asdict(words),
        "parts": parts,
        "total_length": sum(lengths.values()),
        "folders": folders,
        "encoding": encoding,
        "positions": positions,
    }
    names = sorted(lengths)
    lines = json.dumps(header), " ".join(names), " ".join(str(lengths[name]) for name in names), ""
    return "\n".join(lines).encode()


def _stamp(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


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
        content = first + file.read()
        block_checksums.check(self._path, content, 0, len(content))
        _, names, lengths, _ = content.decode().split("\n")
        self._names, self._lengths = names.split(" "), lengths.split(" ")
        if len(self._names) != len(self._lengths):
            raise ValueError("names and lengths differ in number")
        self.words = Words(**header["words"])
        self.files = len(self._names)
        self.mean_length: float = header["total_length"] / self.files
        self.parts: int = int(header["parts"])
        self.folders = [os.path.join(os.path.realpath(folder), below) for below in header["folders"]]
        self.encoding: str = header["encoding"]
        self.version: int = header["version"]
        self.has_positions: bool = self.version > 1 and header["positions"]
        self.has_vocabulary = self.version > 1 and self.words.tokens == "chinese"

    def is_current(self) -> bool:
        """Whether the index is still the one that was read."""
        try:
            return _stamp(self._path) == self._stamp
        except OSError:
            return False

    def lengths_of(self, names: Iterable[str]) -> Iterator[int]:
        """For sorted names, in one walk along all names. It raises ValueError for one that is not here."""
        gaps = map(indexOf, repeat(iter(self._names)), names)
        return map(int, map(self._lengths.__getitem__, map(add, accumulate(gaps), count())))
