"""Inverted index: `word<TAB>a.html-4 b.html-4`."""

from __future__ import annotations

from typing import Any

from mapmill import Job
from mapmill.formats import TextInput
from mapmill.jobs.html.input import PageInput
from mapmill.jobs.index.postings import PostingLists, Postings
from mapmill.jobs.tables import for_rows_like, has_columns
from mapmill.jobs.words import Words
from mapmill.storage import block_checksums


def index(words: Words | None = None, *, output_format: Any = None) -> Job:
    """In a format with columns, each posting is a row. Only the text format can be searched."""
    words, as_table = words or Words(), has_columns(output_format)
    return Job(
        Postings(words, as_table),
        reducer=PostingLists(words, as_table),
        input_format=PageInput() if words.html else TextInput(key="file"),
        output_format=for_rows_like(output_format, word="", file="", count=0),
        name="index",
        conf={block_checksums.SETTING: "true"},
    )
