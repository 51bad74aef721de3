"""One round of parallel breadth-first search. A line is node, distance (or INF) and neighbours."""

from mapmill import Job


def expand(_, line):
    try:
        node, distance, neighbours = line.split("\t")
        node = int(node)
        links = [int(n) for n in neighbours.split(",") if n]
        distance = None if distance == "INF" else int(distance)
    except ValueError:
        return
    yield node, ("node", distance, links)
    if distance is not None:
        for other in links:
            yield other, ("reached", distance + 1)


def settle(node, messages):
    best, links = None, []
    for message in messages:
        if message[0] == "node":
            links = message[2]
        d = message[1]
        if d is not None and (best is None or d < best):
            best = d
    yield node, ("INF" if best is None else best, ",".join(map(str, links)))


job = Job(mapper=expand, reducer=settle)
