"""The mean and standard deviation of each feature in each class, with NumPy arrays as values."""

import numpy as np

from mapmill import Job

FEATURES = 16


def vector(_, line):
    label, *features = line.split(",")
    try:
        x = np.array([float(f) for f in features])
    except ValueError:
        return
    if len(x) == FEATURES:
        yield label, x


def moments(label, vectors):
    n, total, squares = 0, np.zeros(FEATURES), np.zeros(FEATURES)
    for x in vectors:
        n += 1
        total += x
        squares += x * x
    mean = total / n
    yield label, (n, f"{mean.sum():.3f}", f"{np.sqrt(np.abs(squares / n - mean**2)).max():.3f}")


job = Job(mapper=vector, reducer=moments)
