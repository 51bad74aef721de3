"""One round of k-means."""

from mapmill import Job

CENTRES = [[(17 * c + 31 * d) % 97 + 0.37 for d in range(6)] for c in range(8)]


def assign(_, line):
    point = [float(x) for x in line.split()]
    best, nearest = None, float("inf")
    for i, centre in enumerate(CENTRES):
        distance = sum((a - b) ** 2 for a, b in zip(point, centre))
        if distance < nearest:
            best, nearest = i, distance
    yield best, (point, 1)


def add(centre, values):
    total, n = None, 0
    for point, k in values:
        total = point if total is None else [a + b for a, b in zip(total, point)]
        n += k
    yield centre, (total, n)


def mean(centre, values):
    for _, (total, n) in add(centre, values):
        yield centre, " ".join(f"{x / n:.3f}" for x in total)


job = Job(mapper=assign, combiner=add, reducer=mean)
