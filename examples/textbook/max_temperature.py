"""The highest temperature of each year, in tenths of a degree, from fixed-width weather records.

mapmill run examples/textbook/max_temperature.py examples/textbook/data/weather.txt -
"""

from mapmill import Job

MISSING = 9999


def mapper(offset, line):
    year = line[15:19]
    temperature = int(line[87:92])
    quality = line[92]
    if temperature != MISSING and quality in "01459":
        yield year, temperature


def reducer(year, temperatures):
    yield year, max(temperatures)


job = Job(mapper=mapper, combiner=reducer, reducer=reducer)
