"""Common friends: `A,B<TAB>C,E` for every pair of users whose friend lists overlap.

A user who lists a friend is called that friend's follower. Step 1 (`followers`) finds each friend's
followers, and sends that list to each of them. Step 2 (`pairs` or `suggestions`) then works on one user
at a time. So the shuffle carries lists, and never a record for each (user, other user, friend).

Limit: all the lists that are sent to one user are in memory together.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from mapmill import Job, UsageError
from mapmill.jobs.friends.answers import AnswerFormat
from mapmill.jobs.friends.followers import AllFollowers, Followers, LaterFollowers
from mapmill.jobs.friends.one_pair import OnePair, TwoLists, sort_keys_of_pair
from mapmill.jobs.friends.pairs import Pairs
from mapmill.jobs.friends.parsing import FriendReader
from mapmill.jobs.friends.spreadsheets import FriendListInput
from mapmill.jobs.friends.suggestions import Suggestions


def _counted_from_0(columns: Sequence[int] | None) -> tuple[int, int] | None:
    match columns:
        case None:
            return None
        case [int(first), int(second)] if first != second and min(first, second) >= 1:
            return first - 1, second - 1
    raise UsageError("--columns takes two different column numbers, counted from 1, as in 1,2")


def friends(
    *,
    edges: bool = False,
    columns: Sequence[int] | None = None,
    bracketed_names: bool = False,
    only_friends: bool = False,
    counts: bool = False,
    pair: Sequence[str | int] | None = None,
    recommend: int | None = None,
    output_format: Any = None,
) -> Job:
    """The keywords are the flags of `mapmill friends`."""
    reader = FriendReader(edges or columns is not None, bracketed_names, _counted_from_0(columns))
    answers, lines = AnswerFormat(output_format, counts), None if reader.edges else FriendListInput()
    if recommend is not None:
        if only_friends or pair is not None:
            raise UsageError("--recommend cannot go with --only-friends or --pair")
        if recommend < 1:
            raise UsageError(f"recommend must be 1 or more, not {recommend}")
        first = Job(
            Followers(reader, keeps_friendless=True),
            reducer=AllFollowers,
            input_format=lines,
            name="followers",
        )
        suggestions = Suggestions(answers, recommend)
        return first.then(
            Job(reducer=suggestions, output_format=answers.for_suggestions(), name="suggestions")
        )
    if pair is not None:
        users = sort_keys_of_pair(pair)
        reducer = OnePair(answers, users, only_friends)
        return Job(
            TwoLists(reader, users),
            reducer=reducer,
            input_format=lines,
            output_format=answers.for_pairs(),
            name="pair",
        )
    # Step 1 has a single partition, so each user's values reach step 2 sorted by friend.
    mapper = Followers(reader, keeps_friendless=False)
    first = Job(mapper, reducer=LaterFollowers(only_friends), input_format=lines, name="followers")
    return first.then(
        Job(reducer=Pairs(answers, only_friends), output_format=answers.for_pairs(), name="pairs")
    )
