"""Common friends, in two jobs.

mapmill run examples/friends.py:pair_up examples/data/friends.txt step1
mapmill run examples/friends.py:gather step1 -
"""

from itertools import combinations

from mapmill import Job


def followers(offset, line):
    user, friends = line.split(":")
    for friend in friends.split(","):
        yield friend, user


def pairs(friend, users):
    for first, second in combinations(sorted(users), 2):
        yield f"{first}和{second}的共同好友是:{friend}", None


def by_pair(offset, line):
    pair, friend = line.split(":")
    yield pair, friend


def concatenated(pair, friends):
    yield pair, "".join(friends)


pair_up = Job(mapper=followers, reducer=pairs)
gather = Job(mapper=by_pair, reducer=concatenated)
