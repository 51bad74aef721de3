"""Step 2 of the friends job: from the lists that a user was sent, to that user's pairs."""

from __future__ import annotations

import numpy as np

from mapmill import Reducer
from mapmill.columns import Lists, Numbers, Text, Tuples, runs
from mapmill.jobs.friends.answers import AnswerFormat
from mapmill.jobs.friends.counting import are_among, numbered, ranked
from mapmill.jobs.friends.sort_keys import to_names
from mapmill.jobs.tables import Batches


class Pairs(Reducer):
    """Each pair of users with the friends that both list."""

    built_in = True
    independent_keys = True

    def __init__(self, answers: AnswerFormat, only_friends: bool) -> None:
        self._answers, self._only_friends = answers, only_friends

    def reduce_batch(self, keys: Text, groups: Lists[Tuples]) -> Batches:
        friends, later_followers = groups.items.fields
        others = later_followers.split(",")
        if self._only_friends:
            others = _keep_mutual_friends(others, groups)
        if not len(others.items):
            return
        names, ranks = ranked(others.items)
        # Each (user, other user, friend) is packed into one integer, so that one sort orders the output.
        # A batch is about a megabyte, or a single user, so the three never need more than 62 bits.
        other_bits, friend_bits = len(names).bit_length(), int(groups.lengths().max()).bit_length()
        users = groups.parents()
        place_in_group = np.arange(len(users)) - groups.offsets.take(users)
        user_and_friend = users << (other_bits + friend_bits) | place_in_group
        triples = user_and_friend.take(others.parents()) | ranks << friend_bits
        triples.sort()
        pairs = triples >> friend_bits
        bounds = runs(pairs)
        friend_rows = groups.offsets.take(pairs >> other_bits) + (triples & (1 << friend_bits) - 1)
        pairs = pairs.take(bounds[:-1])
        yield self._answers.pairs(
            to_names(keys).take(pairs >> other_bits),
            to_names(names).take(pairs & (1 << other_bits) - 1),
            Lists(bounds, to_names(friends).take(friend_rows)),
        )


def _keep_mutual_friends(others: Lists[Text], groups: Lists[Tuples]) -> Lists[Text]:
    """`others` has a list for each value of `groups`. Keep only the user's mutual friends in it."""
    friends = groups.items.fields[0]
    listed, people = map(Numbers, numbered(friends, others.items))
    # A user has at most one value with no friend. It holds the user's own followers.
    is_own_followers = friends.lengths() == 0
    rows = np.flatnonzero(is_own_followers)
    sent = Lists(others.offsets, people).take(rows)
    followers = Lists(sent.offsets.take(np.searchsorted(rows, groups.offsets)), sent.items)
    mutual = followers.filter_items(are_among(followers, Lists(groups.offsets, listed)))
    is_mutual = are_among(Lists(others.offsets.take(groups.offsets), people), mutual)
    return others.filter_items(is_mutual & np.repeat(~is_own_followers, others.lengths()))
