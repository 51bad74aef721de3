"""Look a word up in the index's part files. Their lines are sorted, so a binary search finds it."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, filterfalse, repeat
from operator import add
from typing import NamedTuple

from mapmill.jobs.search.catalog import POSITIONS, VOCABULARY, Catalog, beside_part, file_name
from mapmill.jobs.search.query import Word
from mapmill.model.errors import MapmillError, UsageError
from mapmill.storage import block_checksums

Content = mmap.mmap | bytes | bytearray
_COUNT = re.compile("-([0-9]+)[ \n]")


class Postings(NamedTuple):
    """The escaped names of the files that have a word, and its count in each.

    They are two lists and not a dict, so that a query of one word need not hash any name.
    """

    names: list[str]
    counts: list[int]

    def counts_in(self, names: list[str]) -> Iterable[int]:
        return self.counts if names == self.names else map(dict(zip(*self)).get, names, repeat(0))


def _parsed(line: bytes) -> Postings:
    fields = _COUNT.split(line.decode())
    if fields.pop():
        raise ValueError("a line does not end with a count")
    return Postings(fields[::2], list(map(int, fields[1::2])))


def added(lines: Sequence[Postings]) -> Postings:
    """The postings of several words, such as those that start with a prefix, as if they were one word."""
    if len(lines) < 2:
        return lines[0] if lines else Postings([], [])
    totals = dict(zip(*lines[0]))
    for names, counts in lines[1:]:
        totals.update(zip(names, map(add, counts, map(totals.get, names, repeat(0)))))
    return Postings(list(totals), list(totals.values()))


class Part(NamedTuple):
    """The paths of a part file and of its side files, where the index has them."""

    postings: str
    positions: str | None
    vocabulary: str | None


def parts_of(folder: str, catalog: Catalog) -> list[Part]:
    """Raises UsageError unless every one of the files is there."""

    def side_file(kind: str, number: int) -> str:
        return os.path.join(folder, file_name(beside_part(kind, number)))

    parts = [
        Part(
            os.path.join(folder, f"part-r-{number:05}"),
            side_file(POSITIONS, number) if catalog.has_positions else None,
            side_file(VOCABULARY, number) if catalog.has_vocabulary else None,
        )
        for number in range(catalog.parts)
    ]
    if missing := next(filterfalse(os.path.isfile, filter(None, chain(*parts))), None):
        raise UsageError(
            f"{missing} is missing: an index must hold all its parts, uncompressed, in the text format"
        )
    return parts


@contextlib.contextmanager
def reading(folder: str) -> Iterator[None]:
    """Turn the errors that reading an index's files may raise into messages."""
    try:
        yield
    except MapmillError:
        raise
    except OSError as error:
        raise UsageError(f"cannot read {error.filename or folder}: {error.strerror}") from None
    except (ValueError, LookupError):
        raise damaged(folder) from None


def damaged(folder: str) -> UsageError:
    return UsageError(f"{folder} is damaged, or not in the text format: build it again")


def lookups(part: Part, word: Word) -> list[Word]:
    """What to bisect a part for, so as to find each word that `word` stands for, once."""
    if not word.open_start:
        return [word] if word.stem is None else [Word(word.stem), word._replace(stem=None)]
    assert part.vocabulary
    with mapped(part.vocabulary) as vocabulary:
        block_checksums.check(part.vocabulary, vocabulary, 0, len(vocabulary))
        wanted, end, found = (word.text + "\n" * (not word.open_end)).encode(), 0, []
        while (at := vocabulary.find(wanted, end)) >= 0:
            start, end = vocabulary.rfind(b"\n", 0, at) + 1, vocabulary.find(b"\n", at)
            found.append(Word(vocabulary[start:end].decode()))
    return found


def postings_by_line(parts: Sequence[Part], word: Word) -> list[Postings]:
    lines = (
        line for part in parts for each in lookups(part, word) for line in lines_for(part.postings, each)
    )
    return list(map(_parsed, lines))


@contextlib.contextmanager
def mapped(path: str) -> Iterator[mmap.mmap | bytes]:
    """The bytes of a file of whole lines."""
    with open(path, "rb") as file:
        if not os.fstat(file.fileno()).st_size:  # An empty file cannot be mapped.
            yield b""
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content[-1:] != b"\n":
                raise ValueError("not whole lines")
            yield content


def first_line_from(part: Content, word: bytes, start: int, high: int) -> int:
    """Of the lines from `start` to `high`, the start of the first whose word does not sort before `word`."""
    while start < high:  # Both are always at the start of a line.
        middle = part.rfind(b"\n", 0, (start + high) // 2) + 1
        tab, end = tab_and_end(part, middle)
        start, high = (end + 1, high) if part[middle:tab] < word else (start, middle)
    return start


def lines_for(path: str, word: Word) -> Iterator[bytes]:
    """What follows the tab on each line whose word is `word` or, if its end is open, starts with it."""
    wanted = word.text.encode(errors="surrogatepass")
    with mapped(path) as part:
        start = first_line_from(part, wanted, 0, len(part))
        before, end = part.rfind(b"\n", 0, max(start - 1, 0)) + 1, start - 1
        while start < len(part):
            tab, end = tab_and_end(part, start)
            if not (part[start:tab].startswith(wanted) if word.open_end else part[start:tab] == wanted):
                break
            yield part[tab + 1 : end + 1]
            start = end + 1
        # The lines before and after are checked too. If they are intact, no match was missed.
        block_checksums.check(path, part, before, end + 1)


def tab_and_end(part: Content, start: int) -> tuple[int, int]:
    """The last tab of the line, and the line's end. A word may contain tabs, but postings never do."""
    end = part.find(b"\n", start)
    if (tab := part.rfind(b"\t", start, end)) < 0:
        raise ValueError("not a line of an index")
    return tab, end
