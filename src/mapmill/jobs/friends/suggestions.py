"""Step 2 of `friends --recommend`: from the lists that a user was sent, to the people to suggest."""

from __future__ import annotations

import numpy as np

from mapmill import Reducer
from mapmill.columns import Lists, Numbers, Text, Tuples
from mapmill.jobs.friends.answers import AnswerFormat
from mapmill.jobs.friends.counting import most_frequent, numbered, ranked
from mapmill.jobs.friends.sort_keys import to_names
from mapmill.jobs.tables import Batches


class Suggestions(Reducer):
    """Each user with the people they do not list, by how many friends the two have in common."""

    built_in = True
    independent_keys = True

    def __init__(self, answers: AnswerFormat, most: int) -> None:
        self._answers, self._most = answers, most

    def reduce_batch(self, keys: Text, groups: Lists[Tuples]) -> Batches:
        friends, followers = groups.items.fields
        # A person is among a user's `others` once for each friend that the two have in common.
        others = followers.split(",")
        users, listed, people = numbered(keys, friends, others.items)
        candidates = Lists(others.offsets.take(groups.offsets), Numbers(people))
        wanted = min(self._most, len(people))
        # A user with no friends gets nobody as both friend and follower, so nobody is never suggested.
        rows, counts = most_frequent(users, candidates, Lists(groups.offsets, Numbers(listed)), wanted)
        names, ranks = ranked(others.items.take(rows.items.array))
        # Each candidate is packed into one integer, which sorts by user, by falling count, and by name.
        highest = int(counts.max(initial=0))
        name_bits, count_bits = len(names).bit_length(), highest.bit_length()
        order = np.sort((rows.parents() << count_bits | highest - counts) << name_bits | ranks)
        starts = rows.offsets[:-1]
        best = Lists.from_ranges(Numbers(order), starts, np.minimum(rows.offsets[1:], starts + wanted))
        chosen = to_names(names.take(best.items.array & (1 << name_bits) - 1))
        common = Numbers(highest - (best.items.array >> name_bits & (1 << count_bits) - 1))
        yield self._answers.suggestions(to_names(keys), Lists(best.offsets, chosen), common)
