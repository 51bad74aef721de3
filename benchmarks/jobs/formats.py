"""Jobs for the format rows, as plain functions."""

from mapmill import Job, Sum


def by_city(place, order):
    yield order["city"], int(order["cents"])


def as_row(place, order):
    yield None, order


def as_line(offset, line):
    yield None, line


def line_count(name, text):
    yield name, text.count("\n")


totals = Job(mapper=by_city, reducer=Sum)
convert = Job(mapper=as_row, reducers=0)
copy = Job(mapper=as_line, reducers=0)
lines = Job(mapper=line_count, reducer=Sum)
add = Job(reducer=Sum)
same = Job(reducers=0)
