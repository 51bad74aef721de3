"""Common friends: A,B<TAB>C,E for every pair of users whose lists overlap.

Step 1 finds who lists each friend, and sends each of them the list of those that sort later.
Step 2 pairs them up, one user at a time, so no (pair, friend) triple is ever shuffled on its own.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from mapmill import Job, Mapper, Reducer
from mapmill.columns import Column, Lists, Text, Tuples, distinct, join, join_lists, ranks, runs, sort_order
from mapmill.jobs.names import split_lists, to_forms, to_names

Batches = Iterator[tuple[Column, Column]]


def _ranked(forms: Text) -> tuple[Text, np.ndarray]:
    """The distinct names in order, and each row's place among them."""
    unique, codes = distinct(forms)
    order = sort_order(unique)
    return unique.take(order).pack(), ranks(order).take(codes)


class Followers(Mapper):
    """user:friend,friend -> (friend, user)"""

    independent_records = True

    def map_batch(self, keys: Column, values: Text) -> Batches:
        users, lists = split_lists(values.composed())
        friends = lists.split(",")
        followed, followers = to_forms(friends.items), to_forms(users).take(friends.parents())
        named = followed.lengths() > 0
        yield followed.filter(named), followers.filter(named)


class LaterFollowers(Reducer):
    """friend, its followers -> (follower, (friend, "the followers after it"))"""

    independent_keys = True

    def reduce_batch(self, keys: Text, groups: Lists[Text]) -> Batches:
        names, places = _ranked(groups.items)
        edges = np.sort(groups.parents() * len(names) + places)
        friends, places = np.divmod(edges.take(runs(edges)[:-1]), len(names))
        followers = names.take(places)
        listed = followers.suffixed(",")
        list_ends = listed.ends.take(runs(friends)[1:] - 1).take(friends) - 1
        later = Text(listed.data, listed.ends, list_ends)
        rows = np.flatnonzero(later.starts < later.ends)
        yield followers.take(rows), Tuples(to_names(keys).take(friends.take(rows)), later.take(rows))


class Pairs(Reducer):
    """user, (friend, "other,other") in the order of friends -> ("user,other", "friend,friend")"""

    independent_keys = True

    def reduce_batch(self, keys: Text, groups: Lists[Tuples]) -> Batches:
        friends, later = groups.items.fields
        others = later.split(",")
        names, places = _ranked(others.items)
        # One integer for each triple, in the order of output: user, other, then which of the user's values.
        place_bits, value_bits = len(names).bit_length(), int(groups.lengths().max()).bit_length()
        users = groups.parents()
        outer = users << (place_bits + value_bits) | np.arange(len(users)) - groups.offsets.take(users)
        triples = outer.take(others.parents()) | places << value_bits
        triples.sort()
        pairs = triples >> value_bits
        bounds = runs(pairs)
        rows = groups.offsets.take(pairs >> place_bits) + (triples & (1 << value_bits) - 1)
        pairs = pairs.take(bounds[:-1])
        user, other = (
            to_names(keys).take(pairs >> place_bits),
            to_names(names).take(pairs & (1 << place_bits) - 1),
        )
        yield join(user, other, separator=","), join_lists(Lists(bounds, friends.take(rows)), ",")


def friends() -> Job:
    # One part in step 1 keeps each user's values in the order of friends.
    followers = Job(mapper=Followers, reducer=LaterFollowers, reducers=1, name="followers")
    return followers.then(Job(reducer=Pairs, name="pairs"))
