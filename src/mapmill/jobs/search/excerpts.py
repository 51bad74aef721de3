"""A line of an indexed file that shows why it matched."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TextIO

from mapmill.jobs.html.visible_text import visible_text
from mapmill.jobs.search.catalog import Catalog
from mapmill.jobs.search.query import Word
from mapmill.jobs.words import Words

_MOST_CHARACTERS = 16 << 20  # Read of each file.
_MOST_LINES_COMPARED = 200
_BEFORE = 30

#: Stretches of text, and whether each is a matching word.
Excerpt = list[tuple[str, bool]]


def excerpt(catalog: Catalog, name: str, wanted: Sequence[Word], width: int) -> Excerpt:
    """From the first line with the most wanted words. It is empty if the file has gone or changed."""
    words = catalog.words
    best: tuple[int, str, list[tuple[int, int]]] = 0, "", []
    for _, line in zip(range(_MOST_LINES_COMPARED), _likely(_lines(catalog, name), words, wanted)):
        normal = words.normalized(line)
        hits = [(span, w) for span in words.spans(normal) for w in wanted if w.matches(normal[slice(*span)])]
        if (count := len({word for _, word in hits})) > best[0]:
            original = dataclasses.replace(words, lower=False, stop_words=()).normalized(line)
            # Lower case changes a few letters' length, and with it where the words lie.
            best = count, original if len(original) == len(normal) else normal, sorted(dict(hits))
        if count == len(wanted):
            break
    return _marked(best[1], best[2], width) if best[0] else []


def _likely(lines: Iterable[str], words: Words, wanted: Sequence[Word]) -> Iterator[str]:
    for line in lines:
        normal = words.normalized(line)
        if any(word.text in normal for word in wanted) and any(
            word.matches(found) for found in words.split(normal) for word in wanted
        ):
            yield line


def _lines(catalog: Catalog, name: str) -> list[str]:
    paths = list(filter(os.path.isfile, (os.path.join(folder, name) for folder in catalog.folders)))
    if len(paths) == 1:  # Of several, only one was indexed, and the catalog does not say which.
        # Codecs' errors vary.
        with contextlib.suppress(Exception), _open(paths[0], catalog.encoding) as file:
            text = file.read(_MOST_CHARACTERS).removeprefix("\ufeff")
            return (visible_text(text) if catalog.words.html else text).split("\n")
    return []


def _open(path: str, encoding: str) -> contextlib.AbstractContextManager[TextIO]:
    if not path.lower().endswith((".gz", ".bz2", ".xz", ".zst")):
        return open(path, encoding=encoding, errors="replace")
    import fsspec

    codec = fsspec.utils.infer_compression(path.lower())
    file: TextIO = fsspec.filesystem("file").open(
        path, "rt", compression=codec, encoding=encoding, errors="replace"
    )
    return file


def _marked(line: str, spans: list[tuple[int, int]], width: int) -> Excerpt:
    indent = min(len(line) - len(line.lstrip()), spans[0][0])
    first = indent if spans[0][1] - indent <= width else max(spans[0][0] - _BEFORE, indent)
    last = min(first + width, max(len(line.rstrip()), spans[-1][1]))
    edges = [first, *(min(edge, last) for span in spans for edge in span), last]
    # A control character in a file must not reach the terminal as a command.
    shown = "".join(" " if unicodedata.category(c) == "Cc" else c for c in line[first:last])
    stretches = [(shown[a - first : b - first], i % 2 == 1) for i, (a, b) in enumerate(pairwise(edges))]
    return [("…" * (first > indent), False), *stretches, ("…" * (last < len(line.rstrip())), False)]
