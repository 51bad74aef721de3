"""Friend suggestions, written by hand."""

from itertools import combinations

from mapmill import Job


def pairs(_, line):
    user, _, friends = line.partition("\t")
    friends = [int(f) for f in friends.split(",") if f]
    for f in friends:
        yield (int(user), f), -1
    for a, b in combinations(friends, 2):
        yield (a, b), 1
        yield (b, a), 1


def mutual(pair, marks):
    marks = list(marks)
    if -1 not in marks:
        yield pair[0], (-len(marks), pair[1])


def top(user, others):
    yield user, ",".join(str(other) for _, other in sorted(others)[:10])


job = Job(mapper=pairs, reducer=mutual).then(Job(reducer=top))
