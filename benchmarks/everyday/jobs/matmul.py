"""A times B in one step. A line is matrix,row,column,value."""

from mapmill import Job

N = 120


def spread(_, line):
    m, i, j, v = line.split(",")
    i, j, v = int(i), int(j), int(v)
    for k in range(N):
        if m == "A":
            yield (i, k), ("A", j, v)
        else:
            yield (k, j), ("B", i, v)


def dot(cell, values):
    a, b = {}, {}
    for m, j, v in values:
        if m == "A":
            a[j] = v
        else:
            b[j] = v
    yield cell, sum(a[j] * b[j] for j in a if j in b)


job = Job(mapper=spread, reducer=dot)
