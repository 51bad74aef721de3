"""`friends --pair`: the common friends of two given users, in a single step."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from mapmill import BadRecordError, InputError, Mapper, Reducer, UsageError
from mapmill.columns import Column, Lists, Text, Tuples, concat, distinct
from mapmill.jobs.friends.answers import AnswerFormat
from mapmill.jobs.friends.parsing import FriendReader
from mapmill.jobs.friends.sort_keys import nobody, to_names, to_sort_key
from mapmill.jobs.tables import Batches


def sort_keys_of_pair(pair: Sequence[str | int]) -> list[str]:
    try:
        keys = sorted({to_sort_key(unicodedata.normalize("NFC", str(name))) for name in pair} - {""})
    except BadRecordError:
        keys = []
    if isinstance(pair, str) or len(keys) != 2:
        raise UsageError(f"a pair must be the names of two different users, not {pair!r}")
    return keys


class TwoLists(Mapper):
    """The friends of the two users, as (user, friend), all under one key."""

    built_in = True
    independent_records = True

    def __init__(self, reader: FriendReader, pair: Sequence[str]) -> None:
        self._reader, self._pair = reader, pair

    def setup(self) -> Iterator[tuple[str, tuple[str, str]]]:
        # This makes the reducer run, and report the missing users, even if the input has neither.
        yield "", ("", "")

    def map_batch(self, keys: Column, values: Column) -> Batches:
        users, friends = self._reader.read(keys, values)
        # The two users come first, so they get the codes 0 and 1.
        _, codes = distinct(concat([Text.from_list(self._pair), users]))
        rows = np.flatnonzero(codes[2:] < 2)
        yield nobody(len(rows)), Tuples(users, friends).take(rows)


class OnePair(Reducer):
    """The pair with the friends that both list."""

    built_in = True

    def __init__(self, answers: AnswerFormat, pair: Sequence[str], only_friends: bool) -> None:
        self._answers, self._pair, self._only_friends = answers, pair, only_friends

    def reduce_batch(self, keys: Text, groups: Lists[Tuples]) -> Batches:
        names, edges = to_names(Text.from_list(self._pair)), groups.items.to_list()
        first, second = lists = [{friend for user, friend in edges if user == one} for one in self._pair]
        for name, listed in zip(names, lists):
            if not listed:
                raise InputError(f"the input has no line for the user {name}")
        if not self._only_friends or (self._pair[1] in first and self._pair[0] in second):
            common = to_names(Text.from_list(sorted(first & second - {""})))
            yield self._answers.pairs(names[:1], names[1:], Lists(np.array([0, len(common)]), common))
