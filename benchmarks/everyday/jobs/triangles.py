"""Count the triangles at each node that is the lowest of the three. A line is an edge."""

from mapmill import Job, Sum


def edge(_, line):
    if line.startswith("#"):
        return
    try:
        a, b = map(int, line.split())
    except ValueError:
        return
    if a != b:
        yield min(a, b), max(a, b)


def wedges(node, higher):
    higher = sorted(set(higher))
    for i, b in enumerate(higher):
        yield (node, b), "edge"
        for c in higher[i + 1 :]:
            yield (b, c), node


def close(pair, values):
    values = list(values)
    if "edge" in values:
        for node in values:
            if node != "edge":
                yield node, 1


job = Job(mapper=edge, reducer=wedges).then(Job(reducer=close)).then(Job(reducer=Sum))
