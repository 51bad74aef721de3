"""Each service's calls by speed, and its percentiles."""

import math
from collections import OrderedDict

from mapmill import Job

BUCKETS = OrderedDict([("fast", 20), ("ok", 100), ("slow", 500), ("awful", float("inf"))])


def mapper(_, line):
    fields = line.rstrip("\n").split("\t")
    try:
        yield fields[0], float(fields[2])
    except (IndexError, ValueError):
        return


def percentile(ordered, p):
    return ordered[max(0, math.ceil(len(ordered) * p / 100) - 1)]


def reducer(service, times):
    times = sorted(times)
    counts = {name: 0 for name in BUCKETS}
    for t in times:
        for name, limit in BUCKETS.items():
            if t < limit:
                counts[name] += 1
                break
    yield service, (*counts.values(), *(percentile(times, p) for p in (50, 95, 99)))


job = Job(mapper=mapper, reducer=reducer)
