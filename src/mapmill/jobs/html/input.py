"""Web pages, read as the lines of text that a browser shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from mapmill.columns import Numbers, Text, runs
from mapmill.formats import TextInput
from mapmill.jobs.html.visible_text import visible_text

_BATCH_CHARACTERS = 1 << 19


@dataclass(frozen=True)
class PageInput(TextInput):  # type: ignore[misc]
    """(the file's place in `context.input_names`, a visible line). A page is parsed whole."""

    key: str = "file"
    reads_in_python = True

    def cuts(self, *_: Any) -> Sequence[int]:
        return ()

    def read(self, pieces: Sequence[Any], settings: Any) -> Iterator[Any]:
        pages: dict[int, list[str]] = {}
        size = 0
        for file, stretches in groupby(_stretches(super().read(pieces, settings)), itemgetter(0)):
            _, sources, batches = zip(*stretches)
            text = visible_text("".join(sources))
            pages[file] = [line for line in text.split("\n") if line and not line.isspace()]
            if (size := size + len(text)) > _BATCH_CHARACTERS:
                yield _as_records(pages, batches[0], pieces)
                pages, size = {}, 0
        if pages:
            yield _as_records(pages, batches[0], pieces)


def _stretches(batches: Iterator[Any]) -> Iterator[tuple[int, str, Any]]:
    """(file, some of its source, the batch that it is from)"""
    for batch in batches:
        for start, stop in pairwise(runs(batch.keys.array).tolist()):
            source = batch.values.slice(start, stop).suffixed("\n").data
            yield batch.keys[start], str(source.data, "utf-8"), batch


def _as_records(pages: dict[int, list[str]], like: Any, pieces: Sequence[Any]) -> Any:
    files = np.repeat(list(pages), list(map(len, pages.values())))
    return replace(
        like,
        keys=Numbers(files),
        values=Text.from_list([line for lines in pages.values() for line in lines]),
        place=lambda row: next(piece.file.label for piece in pieces if piece.file_number == files[row]),
    )
