"""PageRank: run one job again and again, until a counter says that no rank has moved.

python examples/patterns/pagerank.py examples/patterns/data/links.txt ranks

A line of input is `page: page page`. Each round reads the result of the round before it, whose pairs are
(page, (rank, links)). Counters carry figures out of a round, and the reducer's fields carry them in.
"""

import itertools
import sys
from dataclasses import dataclass

from mapmill import Job, Reducer

DAMPING = 0.85
TOLERANCE = 1e-6  # A rank has settled once it moves by less than this share of itself.
SCALE = 10**9  # Counters are whole numbers, so rank is counted in parts this small.


def pages(offset, line):
    page, links = line.split(":")
    yield page.strip(), links.split()
    for link in links.split():
        yield link, []  # A page that is only linked to is a page too.


def ranked(context, page, rank, links):
    """A page's pair, and the figures that the next round needs."""
    context.count("PageRank", "Pages")
    if not links:
        context.count("PageRank", "Rank in dead ends", round(rank * SCALE))
    return page, (rank, links)


class Start(Reducer):
    """Every page starts with a rank of 1, so ranks add up to the number of pages."""

    def reduce(self, page, link_lists):
        yield ranked(self.context, page, 1.0, sorted({link for links in link_lists for link in links}))


def share_out(page, state):
    rank, links = state
    for link in links:
        yield link, rank / len(links)


@dataclass
class AddUp(Reducer):
    """A page's new rank, from the shares that it was sent."""

    from_dead_ends: float

    def reduce(self, page, states, shares):
        [(old_rank, links)] = states
        rank = 1 - DAMPING + DAMPING * (self.from_dead_ends + sum(shares))
        if abs(rank - old_rank) > TOLERANCE * rank:
            self.context.count("PageRank", "Moved")
        yield ranked(self.context, page, rank, links)


def by_rank(page, state):
    yield state[0], page


def pagerank(links, output):
    """Write page<TAB>rank, highest first, with ranks that add up to 1. Returns the number of rounds."""
    result = Job(mapper=pages, reducer=Start).run(links, quiet=True)
    count = max(result.counters["PageRank"]["Pages"], 1)
    for rounds in itertools.count(1):  # noqa: B007
        # A page with no links shares its rank among all pages.
        add_up = AddUp(result.counters["PageRank"]["Rank in dead ends"] / SCALE / count)
        one_round = Job(mapper={"states": None, "shares": share_out}, reducer=add_up, cogroup=True)
        result = one_round.run({"states": result, "shares": result}, quiet=True)
        if result.counters["PageRank"]["Moved"] == 0:
            break

    def as_shares(rank, pages):
        for page in pages:
            yield page, f"{rank / count:.6f}"

    Job(mapper=by_rank, reducer=as_shares, descending=True).run(result, output, quiet=True)
    return rounds


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: python pagerank.py LINKS OUTPUT")
    print(f"Settled in round {pagerank(*sys.argv[1:])}.", file=sys.stderr)
