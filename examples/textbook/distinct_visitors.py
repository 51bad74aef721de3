"""How many different addresses asked for each page.

mapmill run examples/textbook/distinct_visitors.py examples/textbook/data/access.log -
"""

from mapmill import Job


def mapper(offset, line):
    parts = line.split(" ")
    address, url = parts[0], parts[6]
    page = url.split("?")[0]
    yield page, address


def reducer(page, addresses):
    yield page, len(set(addresses))


job = Job(mapper=mapper, reducer=reducer)
