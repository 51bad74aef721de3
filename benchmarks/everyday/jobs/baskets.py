"""Market baskets: the pairs of items that are bought together at least SUPPORT times."""

import itertools

from mapmill import Job, Sum

SUPPORT = 20


def item_pairs(_, line):
    items = sorted({item.strip() for item in line.split(",")[1:]} - {""})
    for pair in itertools.combinations(items, 2):
        yield pair, 1


def frequent(pair, counts):
    total = sum(counts)
    if total >= SUPPORT:
        yield pair, total


job = Job(mapper=item_pairs, combiner=Sum, reducer=frequent)
