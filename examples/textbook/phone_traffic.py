"""Bytes up, down and in all for each phone number.

mapmill run examples/textbook/phone_traffic.py examples/textbook/data/phones.tsv -
"""

from mapmill import Job


def mapper(offset, line):
    fields = line.split("\t")
    phone = fields[1]
    up = int(fields[-3])
    down = int(fields[-2])
    yield phone, (up, down)


def reducer(phone, flows):
    total_up = 0
    total_down = 0
    for up, down in flows:
        total_up += up
        total_down += down
    yield phone, (total_up, total_down, total_up + total_down)


job = Job(mapper=mapper, reducer=reducer)
