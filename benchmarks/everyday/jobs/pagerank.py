"""Two rounds of PageRank. A line is a page, a tab, and the pages that it links to."""

from mapmill import Job

DAMPING = 0.85


def load(_, line):
    page, tab, links = line.partition("\t")
    if tab:
        yield from spread(page, (1.0, links.split()))


def spread(page, node):
    rank, links = node
    yield page, ("links", links)
    for link in links:
        yield link, ("rank", rank / len(links))


def gather(page, messages):
    links, total = [], 0.0
    for kind, payload in messages:
        if kind == "links":
            links = payload
        else:
            total += payload
    yield page, (1 - DAMPING + DAMPING * total, links)


def report(page, messages):
    for _, (rank, links) in gather(page, messages):
        yield page, (f"{rank + 1e-9:.4f}", len(links))


job = Job(mapper=load, reducer=gather).then(Job(mapper=spread, reducer=report))
