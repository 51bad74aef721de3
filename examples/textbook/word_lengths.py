"""How many words there are of each length.

mapmill run examples/textbook/word_lengths.py examples/textbook/data/story.txt -
"""

from mapmill import Job


def mapper(offset, line):
    for word in line.split():
        yield len(word), 1


def reducer(length, counts):
    yield length, sum(counts)


job = Job(mapper=mapper, combiner=reducer, reducer=reducer)
