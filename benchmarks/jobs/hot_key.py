"""One key with every value, for a reducer that looks at them one by one."""

from mapmill import Job


def numbers(offset, line):
    for number in line.split():
        yield "all", int(number)


def rises(key, values):
    count, previous = 0, next(values)
    for value in values:
        count += value > previous
        previous = value
    yield key, count


job = Job(mapper=numbers, reducer=rises)
in_order = Job(mapper=numbers, reducer=rises, sort_values=True)
