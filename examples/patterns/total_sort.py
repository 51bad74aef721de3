"""Sort readings from coldest to warmest over three reducers: the parts, read in turn, are in order.

mapmill run examples/patterns/total_sort.py examples/patterns/data/temperatures.txt sorted

A hash would scatter neighbouring keys. total_order=True gives each reducer a range of keys instead,
with borders taken from a sample. With no reducer, the sorted pairs are written as they are.
"""

from mapmill import Job


def by_degrees(offset, line):
    date, degrees = line.split(",")
    yield int(degrees), date  # As text, "9" would sort after "35".


job = Job(mapper=by_degrees, reducers=3, total_order=True)
