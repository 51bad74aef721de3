"""Each year's temperatures, warmest first, without sorting anything in the reducer.

mapmill run examples/patterns/secondary_sort.py examples/patterns/data/temperatures.txt -

The shuffle sorts only keys, so the temperature goes into the key. group_by=1 then partitions and
groups on the year alone. In Hadoop that takes a partitioner and two comparators.
"""

from mapmill import Job


def by_year_and_degrees(offset, line):
    date, degrees = line.split(",")
    yield (date[:4], int(degrees)), f"{degrees} on {date[5:]}"


def listed(key, readings):
    year, _ = key  # The group's first key.
    yield year, ", ".join(readings)


job = Job(mapper=by_year_and_degrees, reducer=listed, group_by=1, descending=(False, True))
