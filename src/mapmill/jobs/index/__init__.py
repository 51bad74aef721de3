"""Inverted index: `word<TAB>a.html-4 b.html-4`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mapmill import Job, UsageError
from mapmill.formats import TextInput
from mapmill.jobs.html.input import PageInput
from mapmill.jobs.index.postings import PostingLists, Postings
from mapmill.jobs.tables import for_rows_like, has_columns
from mapmill.jobs.words import Words
from mapmill.storage import block_checksums


@dataclass(frozen=True)
class _UncutTextInput(TextInput):  # type: ignore[misc]
    """A word's position counts from the start of its file, so one task reads the whole file."""

    def cuts(self, *_: Any) -> Sequence[int]:
        return ()


def index(words: Words | None = None, *, positions: bool = False, output_format: Any = None) -> Job:
    """In a format with columns, each posting is a row. Only the text format can be searched.

    With `positions`, the index also stores where each word stands, so that it can find phrases.
    """
    words, as_table = words or Words(), has_columns(output_format)
    if positions and as_table:
        raise UsageError("--positions is for searching, which needs the text format and not a table")
    lines = _UncutTextInput if positions else TextInput
    return Job(
        Postings(words, as_table, positions),
        reducer=PostingLists(words, as_table, positions),
        input_format=PageInput() if words.html else lines(key="file"),
        output_format=for_rows_like(output_format, word="", file="", count=0),
        name="index",
        conf={block_checksums.SETTING: "true"},
    )
