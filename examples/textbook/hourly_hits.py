"""Requests in each hour of the day, found with a regular expression.

mapmill run examples/textbook/hourly_hits.py examples/textbook/data/access.log -
"""

import re

from mapmill import Job

TIME = re.compile(r"\[\d+/\w+/\d+:(\d\d):")


def mapper(offset, line):
    match = TIME.search(line)
    if match:
        yield match.group(1), 1


def reducer(hour, hits):
    yield hour, sum(hits)


job = Job(mapper=mapper, reducer=reducer)
