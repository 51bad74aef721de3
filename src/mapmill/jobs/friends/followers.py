"""Step 1 of the friends job: find each friend's followers, and send that list to each of them.

Names are sort keys here (see `sort_keys`). The empty name stands for nobody.
"""

from __future__ import annotations

import numpy as np

from mapmill import Mapper, Reducer
from mapmill.columns import Column, Lists, Text, Tuples, runs
from mapmill.jobs.friends.counting import ranked
from mapmill.jobs.friends.parsing import FriendReader
from mapmill.jobs.friends.sort_keys import nobody
from mapmill.jobs.tables import Batches


class Followers(Mapper):
    """Each friend with a user who lists them. A character before each name makes numbers sort as numbers."""

    built_in = True
    independent_records = True

    def __init__(self, reader: FriendReader, keeps_friendless: bool) -> None:
        self._reader, self._keeps_friendless = reader, keeps_friendless

    def map_batch(self, keys: Column, values: Column) -> Batches:
        users, friends = self._reader.read(keys, values)
        has_friend = friends.lengths() > 0
        yield friends.filter(has_friend), users.filter(has_friend)
        if self._keeps_friendless:
            friendless = users.filter(~has_friend)
            yield friendless, nobody(len(friendless))


class _FollowerLists:
    """The followers of a batch of friends, sorted and without repeats, and joined with commas."""

    def __init__(self, groups: Lists[Text]) -> None:
        names, ranks = ranked(groups.items)
        edges = np.sort(groups.parents() * len(names) + ranks)
        #: For each follower, the row of the friend whom they follow.
        self.friend_rows, ranks = np.divmod(edges.take(runs(edges)[:-1]), len(names))
        self.followers = names.take(ranks)
        # Every list, and every tail of a list, is a span of this one buffer.
        self._with_commas = text = self.followers.suffixed(",")
        bounds = runs(self.friend_rows)
        #: For each friend, all of their followers.
        self.whole = Text(text.data, text.starts.take(bounds[:-1]), text.ends.take(bounds[1:] - 1) - 1)

    def after_each_follower(self) -> Text:
        """For each follower, the followers of the same friend who sort after them."""
        ends = self.whole.ends.take(self.friend_rows)
        return Text(self._with_commas.data, np.minimum(self._with_commas.ends, ends), ends)


class LaterFollowers(Reducer):
    """Each user who lists a friend, with that friend and the others who list them and sort later."""

    built_in = True
    independent_keys = True

    def __init__(self, only_friends: bool) -> None:
        self._only_friends = only_friends

    def reduce_batch(self, keys: Text, groups: Lists[Text]) -> Batches:
        lists = _FollowerLists(groups)
        later = lists.after_each_follower()
        rows = np.flatnonzero((later.lengths() > 0) | self._only_friends)
        yield lists.followers.take(rows), Tuples(keys.take(lists.friend_rows), later).take(rows)
        if self._only_friends:
            # To tell who is a mutual friend, step 2 needs each user's own followers. They go with no friend.
            yield keys, Tuples(nobody(len(keys)), lists.whole)


class AllFollowers(Reducer):
    """Each user who lists a friend, with that friend and all who list them."""

    built_in = True
    independent_keys = True

    def reduce_batch(self, keys: Text, groups: Lists[Text]) -> Batches:
        is_follower = groups.items.lengths() > 0
        friendless = keys.take(groups.parents()[~is_follower])
        yield friendless, Tuples(nobody(len(friendless)), nobody(len(friendless)))
        groups = groups.filter_items(is_follower)
        if len(rows := np.flatnonzero(groups.lengths())):
            lists = _FollowerLists(groups.take(rows))
            yield lists.followers, Tuples(keys.take(rows), lists.whole).take(lists.friend_rows)
