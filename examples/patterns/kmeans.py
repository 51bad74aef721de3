"""k-means: parse the points once, and then move the centres until they stay where they are.

python examples/patterns/kmeans.py examples/patterns/data/points.txt 2

A line of input is `x,y`. It prints x<TAB>y<TAB>points for each centre.
"""

import itertools
import sys

from mapmill import Job

MOST_ROUNDS = 100


def parse(offset, line):
    x, y = line.split(",")
    yield None, (float(x), float(y))


def mean(centre, points):
    count, total_x, total_y = 0, 0.0, 0.0
    for x, y in points:
        count, total_x, total_y = count + 1, total_x + x, total_y + y
    yield (total_x / count, total_y / count), count


def kmeans(path, k):
    """Returns (centre, number of points) pairs. The first k different points are the first centres."""

    def to_nearest(_, point):
        x, y = point
        distances = [(x - a) * (x - a) + (y - b) * (y - b) for a, b in centres]
        yield distances.index(min(distances)), point

    with Job(mapper=parse, reducers=0).run(path, quiet=True) as points:
        centres = []
        for _, point in itertools.takewhile(lambda _: len(centres) < k, points.pairs()):
            if point not in centres:
                centres.append(point)
        for _ in range(MOST_ROUNDS):
            found = Job(mapper=to_nearest, reducer=mean).collect(points)
            before, centres = centres, [centre for centre, _ in found]
            if centres == before:
                break
    return found


if __name__ == "__main__":
    if len(sys.argv) != 3 or not sys.argv[2].isdecimal() or not int(sys.argv[2]):
        sys.exit("usage: python kmeans.py POINTS K")
    for (x, y), count in kmeans(sys.argv[1], int(sys.argv[2])):
        print(f"{x:.4f}\t{y:.4f}\t{count}")
