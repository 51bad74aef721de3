"""Item-based collaborative filtering: each film's five most alike."""

import math
from itertools import combinations

from mapmill import Job


def by_user(_, line):
    user, film, rating, _ts = line.split(",")
    yield user, (int(film), float(rating))


def rated_together(user, ratings):
    for (f1, r1), (f2, r2) in combinations(sorted(ratings), 2):
        yield (f1, f2), (r1, r2)


def cosine(pair, ratings):
    xx = yy = xy = n = 0
    for x, y in ratings:
        xx += x * x
        yy += y * y
        xy += x * y
        n += 1
    if n >= 5:
        yield pair, xy / (math.sqrt(xx) * math.sqrt(yy))


def both_ways(pair, score):
    a, b = pair
    yield a, (score, b)
    yield b, (score, a)


def best(film, scores):
    yield film, ",".join(str(other) for _, other in sorted(scores, reverse=True)[:5])


job = (
    Job(mapper=by_user, reducer=rated_together)
    .then(Job(reducer=cosine))
    .then(Job(mapper=both_ways, reducer=best))
)
