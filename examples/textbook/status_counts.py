"""How often a web server answered with each status code.

mapmill run examples/textbook/status_counts.py examples/textbook/data/access.log -
"""

from mapmill import Job


def mapper(offset, line):
    fields = line.split()
    if len(fields) > 8:
        yield fields[8], 1


def reducer(status, counts):
    yield status, sum(counts)


job = Job(mapper=mapper, reducer=reducer)
