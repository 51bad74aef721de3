"""Web pages, read as the lines of text that a browser shows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from mapmill.columns import Numbers, Text, runs
from mapmill.formats import TextInput
from mapmill.formats.base import Piece, ReadSettings, Records
from mapmill.formats.text.blocks import opened
from mapmill.jobs.html.visible_text import (
    DECLARATION_BYTES,
    declares_another_charset,
    decoded_as_declared,
    is_page,
    visible_text,
)
from mapmill.model.options import AUTO

_BATCH_CHARACTERS = 1 << 19


@dataclass(frozen=True)
class PageInput(TextInput):  # type: ignore[misc]
    """(the file's place in `context.input_names`, a visible line). A page is parsed whole."""

    key: str = "file"
    reads_in_python = True

    def cuts(self, *_: Any) -> Sequence[int]:
        return ()

    def read(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        for are_pages, alike in groupby(pieces, lambda piece: is_page(piece.file.name)):
            yield from (self._read_pages if are_pages else super().read)(list(alike), settings)

    def _read_pages(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[Records]:
        pages: dict[int, list[str]] = {}
        size = 0
        for file, source in self._sources(pieces, settings):
            text = visible_text(source)
            pages[file] = [line for line in text.split("\n") if line and not line.isspace()]
            if (size := size + len(text)) > _BATCH_CHARACTERS:
                yield _as_records(pages, pieces)
                pages, size = {}, 0
        if pages:
            yield _as_records(pages, pieces)

    def _sources(self, pieces: Sequence[Piece], settings: ReadSettings) -> Iterator[tuple[int, str]]:
        """Each page's number and decoded source. An encoding that the user named beats a page's own."""
        for declares, alike in groupby(
            pieces, lambda piece: not settings.encoding_is_named and _declares(piece)
        ):
            if declares:
                yield from ((piece.file_number, _declared_source(piece, settings)) for piece in alike)
                continue
            for file, stretches in groupby(_stretches(super().read(list(alike), settings)), itemgetter(0)):
                yield file, "".join(source for _, source in stretches)


def _declares(piece: Piece) -> bool:
    with opened(piece.file) as stream:
        return declares_another_charset(stream.read(DECLARATION_BYTES))


def _declared_source(piece: Piece, settings: ReadSettings) -> str:
    with opened(piece.file) as stream:
        source = decoded_as_declared(stream.read())
    if settings.encoding == AUTO:
        settings.note_encoding(piece.file, "as the page declares")
    elif settings.errors == "strict" and (at := source.find("\ufffd")) >= 0:
        *earlier, line = source[: at + 1].split("\n")
        problem = (
            "this is not text in the charset that the page declares. Name its encoding with --encoding "
            "(such as gb18030 or utf-8), or go on with --errors replace"
        )
        settings.reject(f"{piece.file.label}:{len(earlier) + 1}", line, problem)
        return ""
    return source.partition("\n")[2] if settings.skip_header else source


def _stretches(batches: Iterator[Any]) -> Iterator[tuple[int, str]]:
    """(file, some of its source)"""
    for batch in batches:
        for start, stop in pairwise(runs(batch.keys.array).tolist()):
            yield batch.keys[start], str(batch.values.slice(start, stop).suffixed("\n").data.data, "utf-8")


def _as_records(pages: dict[int, list[str]], pieces: Sequence[Piece]) -> Records:
    files = np.repeat(list(pages), list(map(len, pages.values())))
    return Records(
        Numbers(files),
        Text.from_list([line for lines in pages.values() for line in lines]),
        lambda row: next(piece.file.label for piece in pieces if piece.file_number == files[row]),
    )
