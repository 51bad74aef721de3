"""PageRank: run one job again and again, until a counter says that no rank has moved.

python examples/patterns/pagerank.py examples/patterns/data/links.txt ranks

A line of input is `page: page page`. Each round reads the folder that the round before it wrote, and
writes page<TAB>rank<TAB>links. Counters carry figures out of a job, and `conf` carries them in.
"""

import itertools
import shutil
import sys
import tempfile
from pathlib import Path

from mapmill import Job, Reducer

DAMPING = 0.85
TOLERANCE = 1e-6  # A rank has settled once it moves by less than this share of itself.
SCALE = 10**15  # Counters are whole numbers, so rank is counted in parts this small.


def pages(offset, line):
    page, links = line.split(":")
    yield page.strip(), links.split()
    for link in links.split():
        yield link, []  # A page that is only linked to is a page too.


def ranked(context, page, rank, links):
    """A page's line, and the figures that the next round needs."""
    context.count("PageRank", "Pages")
    if not links:
        context.count("PageRank", "Rank in dead ends", round(rank * SCALE))
    return page, (rank, " ".join(links))


class Start(Reducer):
    """Every page starts with a rank of 1, so ranks add up to the number of pages."""

    def reduce(self, page, link_lists):
        yield ranked(self.context, page, 1.0, sorted(set().union(*link_lists)))


def share_out(offset, line):
    page, rank, links = line.split("\t")
    rank, links = float(rank), links.split()
    yield page, ("was", rank, links)  # The graph must go through the shuffle too, or it would be lost.
    for link in links:
        yield link, ("gets", rank / len(links))


class AddUp(Reducer):
    """A page's new rank, from the shares that it was sent."""

    def reduce(self, page, messages):
        received = float(self.context.conf["from dead ends"])
        for kind, *content in messages:
            if kind == "was":
                old_rank, links = content
            else:
                received += content[0]
        rank = 1 - DAMPING + DAMPING * received
        if abs(rank - old_rank) > TOLERANCE * rank:
            self.context.count("PageRank", "Moved")
        yield ranked(self.context, page, rank, links)


def by_rank(offset, line):
    page, rank, _ = line.split("\t")
    yield float(rank), page


class AsShares(Reducer):
    def reduce(self, rank, pages):
        for page in pages:
            yield page, f"{rank / int(self.context.conf['pages']):.6f}"


start = Job(mapper=pages, reducer=Start)
one_round = Job(mapper=share_out, reducer=AddUp)
finish = Job(mapper=by_rank, reducer=AsShares, descending=True)


def pagerank(links, output):
    """Write page<TAB>rank, highest first, with ranks that add up to 1. Returns the number of rounds."""
    with tempfile.TemporaryDirectory() as folder:
        result = start.run(links, Path(folder, "0"), quiet=True)
        for rounds in itertools.count(1):
            figures = result.counters["PageRank"]
            # A page with no links shares its rank among all pages.
            conf = {"from dead ends": figures["Rank in dead ends"] / SCALE / max(figures["Pages"], 1)}
            before = result.path
            result = one_round.run(before, Path(folder, str(rounds)), conf=conf, quiet=True)
            shutil.rmtree(before)
            if result.counters["PageRank"]["Moved"] == 0:
                break
        finish.run(result.path, output, conf={"pages": figures["Pages"]}, quiet=True)
    return rounds


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: python pagerank.py LINKS OUTPUT")
    print(f"Settled in round {pagerank(*sys.argv[1:])}.", file=sys.stderr)
