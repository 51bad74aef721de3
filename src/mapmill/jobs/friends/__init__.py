"""Common friends: A,B<TAB>C,E for every pair of users whose lists overlap. Also suggestions, and one pair.

Step 1 finds who lists each friend, and sends that list to each of them. Step 2 works through one user
at a time, so no (pair, friend) triple is ever shuffled on its own. Names travel as the forms of `names`.
Limit: the lists that one user is sent are in memory together.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapmill import BadRecordError, InputError, Job, Mapper, Reducer, UsageError, formats
from mapmill.columns import Column, Lists, Numbers, Text, Tuples, concat, distinct, join, join_lists, runs
from mapmill.jobs.friends.counting import are_among, most_met, numbered, ranked
from mapmill.jobs.friends.names import to_form, to_names
from mapmill.jobs.friends.parsing import FriendReader
from mapmill.jobs.records import Batches, for_rows_like, has_columns, table


@dataclass(frozen=True)
class _Layout:
    """How answers are written."""

    as_table: bool
    #: Whether a table's cell may hold a list.
    nests: bool
    counts: bool

    def _listed(self, people: Lists[Text]) -> Any:
        return people if self.nests else join_lists(people, ",")

    def pairs(self, users: Text, others: Text, common: Lists[Text]) -> tuple[Column, Column]:
        name, answer = (
            ("count", Numbers(common.lengths())) if self.counts else ("friends", self._listed(common))
        )
        if self.as_table:
            return table(user=users, other=others, **{name: answer})
        return join(users, others, separator=","), answer

    def suggestions(self, users: Text, people: Lists[Text]) -> tuple[Column, Column]:
        listed = self._listed(people)
        return table(user=users, suggestions=listed) if self.as_table else (users, listed)


def _nobody(count: int) -> Text:
    return Text.repeat("", count)


class Followers(Mapper):
    """Each friend with a user who lists them. A character before each name makes numbers sort as numbers."""

    independent_records = True

    def __init__(self, read: FriendReader, keeps_loners: bool) -> None:
        self._read, self._keeps_loners = read, keeps_loners

    def map_batch(self, keys: Column, values: Column) -> Batches:
        users, friends = self._read(keys, values)
        named = friends.lengths() > 0
        yield friends.filter(named), users.filter(named)
        if self._keeps_loners:
            yield users.filter(~named), _nobody(len(named) - int(named.sum()))


class _Audience:
    """Each friend's followers, distinct and in order. `listed` has them as one text, a comma after each."""

    def __init__(self, groups: Lists[Text]) -> None:
        names, places = ranked(groups.items)
        edges = np.sort(groups.parents() * len(names) + places)
        self.friends, places = np.divmod(edges.take(runs(edges)[:-1]), len(names))
        self.followers = names.take(places)
        self.listed = self.followers.suffixed(",")
        bounds = runs(self.friends)
        self.whole_lists = Text(
            self.listed.data, self.listed.starts.take(bounds[:-1]), self.listed.ends.take(bounds[1:] - 1) - 1
        )


class LaterFollowers(Reducer):
    """Each user who lists a friend, with that friend and the others who list them and sort later."""

    independent_keys = True

    def __init__(self, only_friends: bool) -> None:
        self._only_friends = only_friends

    def reduce_batch(self, keys: Text, groups: Lists[Text]) -> Batches:
        audience = _Audience(groups)
        ends = audience.whole_lists.ends.take(audience.friends)
        later = Text(audience.listed.data, np.minimum(audience.listed.ends, ends), ends)
        rows = np.flatnonzero((later.lengths() > 0) | self._only_friends)
        yield audience.followers.take(rows), Tuples(keys.take(audience.friends), later).take(rows)
        if self._only_friends:  # Under no friend's name, each user hears who lists them.
            yield keys, Tuples(_nobody(len(keys)), audience.whole_lists)


class AllFollowers(Reducer):
    """Each user who lists a friend, with that friend and all who list them."""

    independent_keys = True

    def reduce_batch(self, keys: Text, groups: Lists[Text]) -> Batches:
        named = groups.items.lengths() > 0
        loners = keys.take(groups.parents()[~named])
        yield loners, Tuples(_nobody(len(loners)), _nobody(len(loners)))
        groups = groups.filter_items(named)
        if len(rows := np.flatnonzero(groups.lengths())):
            audience = _Audience(groups.take(rows))
            yield audience.followers, Tuples(keys.take(rows), audience.whole_lists).take(audience.friends)


class Pairs(Reducer):
    """Each pair of users with the friends that both list."""

    independent_keys = True

    def __init__(self, layout: _Layout, only_friends: bool) -> None:
        self._layout, self._only_friends = layout, only_friends

    def reduce_batch(self, keys: Text, groups: Lists[Tuples]) -> Batches:
        friends, later = groups.items.fields
        others = later.split(",")
        if self._only_friends:
            others = _among_mutual_friends(others, groups)
        if not len(others.items):
            return
        names, places = ranked(others.items)
        # One integer for each triple, in the order of output: user, other, then which of the user's values.
        # A batch is about a megabyte, or one user, so the three never need more than 62 bits.
        place_bits, value_bits = len(names).bit_length(), int(groups.lengths().max()).bit_length()
        users = groups.parents()
        outer = users << (place_bits + value_bits) | np.arange(len(users)) - groups.offsets.take(users)
        triples = outer.take(others.parents()) | places << value_bits
        triples.sort()
        pairs = triples >> value_bits
        bounds = runs(pairs)
        rows = groups.offsets.take(pairs >> place_bits) + (triples & (1 << value_bits) - 1)
        pairs = pairs.take(bounds[:-1])
        yield self._layout.pairs(
            to_names(keys).take(pairs >> place_bits),
            to_names(names).take(pairs & (1 << place_bits) - 1),
            Lists(bounds, to_names(friends).take(rows)),
        )


def _among_mutual_friends(others: Lists[Text], groups: Lists[Tuples]) -> Lists[Text]:
    """Of each value's others, those whom the user lists and who list the user."""
    friends = groups.items.fields[0]
    own, people = map(Numbers, numbered(friends, others.items))
    is_news = friends.lengths() == 0  # The one value at most in which a user hears who lists them.
    rows = np.flatnonzero(is_news)
    news = Lists(others.offsets, people).take(rows)
    followers = Lists(news.offsets.take(np.searchsorted(rows, groups.offsets)), news.items)
    mutual = followers.filter_items(are_among(followers, Lists(groups.offsets, own)))
    kept = are_among(Lists(others.offsets.take(groups.offsets), people), mutual)
    return others.filter_items(kept & np.repeat(~is_news, others.lengths()))


class Suggestions(Reducer):
    """Each user with the people they do not list, by how many friends the two have in common."""

    independent_keys = True

    def __init__(self, layout: _Layout, most: int) -> None:
        self._layout, self._most = layout, most

    def reduce_batch(self, keys: Text, groups: Lists[Tuples]) -> Batches:
        friends, audiences = groups.items.fields
        others = audiences.split(",")
        users, listed, people = numbered(keys, friends, others.items)
        met, wanted = (
            Lists(others.offsets.take(groups.offsets), Numbers(people)),
            min(self._most, len(people)),
        )
        # A user with no friends is sent the empty name as both friend and follower, which rules it out.
        rows, counts = most_met(users, met, Lists(groups.offsets, Numbers(listed)), wanted)
        names, places = ranked(others.items.take(rows.items.array))
        highest = int(counts.max(initial=0))
        place_bits, count_bits = len(names).bit_length(), highest.bit_length()
        order = np.sort((rows.parents() << count_bits | highest - counts) << place_bits | places)
        starts = rows.offsets[:-1]
        best = Lists.from_ranges(Numbers(order), starts, np.minimum(rows.offsets[1:], starts + wanted))
        chosen = to_names(names.take(best.items.array & (1 << place_bits) - 1))
        yield self._layout.suggestions(to_names(keys), Lists(best.offsets, chosen))


class TwoLists(Mapper):
    """The friends of the two users, as (user, friend), all under one key."""

    independent_records = True

    def __init__(self, read: FriendReader, pair: Sequence[str]) -> None:
        self._read, self._pair = read, pair

    def setup(self) -> Iterator[tuple[str, tuple[str, str]]]:
        yield "", ("", "")  # So that the reducer runs even if neither user turns up.

    def map_batch(self, keys: Column, values: Column) -> Batches:
        users, friends = self._read(keys, values)
        rows = np.flatnonzero(distinct(concat([Text.from_list(self._pair), users]))[1][2:] < 2)
        yield _nobody(len(rows)), Tuples(users, friends).take(rows)


class OnePair(Reducer):
    """The pair with the friends that both list."""

    def __init__(self, layout: _Layout, pair: Sequence[str], only_friends: bool) -> None:
        self._layout, self._pair, self._only_friends = layout, pair, only_friends

    def reduce_batch(self, keys: Text, groups: Lists[Tuples]) -> Batches:
        names, mentions = to_names(Text.from_list(self._pair)), groups.items.to_list()
        first, second = lists = [{friend for user, friend in mentions if user == one} for one in self._pair]
        for name, listed in zip(names, lists):
            if not listed:
                raise InputError(f"the input has no line for the user {name}")
        if not self._only_friends or (self._pair[1] in first and self._pair[0] in second):
            common = to_names(Text.from_list(sorted(first & second - {""})))
            yield self._layout.pairs(names[:1], names[1:], Lists(np.array([0, len(common)]), common))


def _pair_of_forms(pair: Sequence[str | int]) -> list[str]:
    try:
        forms = sorted({to_form(unicodedata.normalize("NFC", str(name))) for name in pair} - {""})
    except BadRecordError:
        forms = []
    if isinstance(pair, str) or len(forms) != 2:
        raise UsageError(f"a pair is two different users' names, not {pair!r}")
    return forms


def friends(
    *,
    edges: bool = False,
    bracketed_names: bool = False,
    only_friends: bool = False,
    counts: bool = False,
    pair: Sequence[str | int] | None = None,
    recommend: int | None = None,
    output_format: Any = None,
) -> Job:
    """The arguments are the flags of `mapmill friends`."""
    read, as_table = FriendReader(edges, bracketed_names), has_columns(output_format)
    layout = _Layout(as_table, as_table and formats.output_format(output_format).suffix != ".csv", counts)
    people = [""] if layout.nests else ""
    if recommend is not None:
        if only_friends or counts or pair is not None:
            raise UsageError("--recommend cannot go with --only-friends, --counts or --pair")
        if recommend < 1:
            raise UsageError(f"recommend must be 1 or more, not {recommend}")
        output_format = for_rows_like(output_format, user="", suggestions=people)
        first = Job(Followers(read, keeps_loners=True), reducer=AllFollowers, name="followers")
        return first.then(
            Job(reducer=Suggestions(layout, recommend), output_format=output_format, name="suggestions")
        )
    found = {"count": 0} if counts else {"friends": people}
    output_format = for_rows_like(output_format, user="", other="", **found)
    if pair is not None:
        forms = _pair_of_forms(pair)
        answer = OnePair(layout, forms, only_friends)
        return Job(TwoLists(read, forms), reducer=answer, output_format=output_format, name="pair")
    # Step 1 has one part, which keeps each user's values in the order of friends.
    first = Job(Followers(read, keeps_loners=False), reducer=LaterFollowers(only_friends), name="followers")
    return first.then(Job(reducer=Pairs(layout, only_friends), output_format=output_format, name="pairs"))
