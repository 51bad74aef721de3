"""Word count: word<TAB>count."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mapmill import Job, Mapper, Sum
from mapmill.columns import Column, Numbers, Text


class Words(Mapper):
    independent_records = True

    def map_batch(self, keys: Column, values: Text) -> Iterator[tuple[Column, Column]]:
        words = values.composed().split().items
        yield words, Numbers(np.ones(len(words), np.int64))


def wordcount() -> Job:
    return Job(mapper=Words, reducer=Sum, name="wordcount")
