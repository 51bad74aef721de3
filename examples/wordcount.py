"""Word count.

mapmill run examples/wordcount.py examples/data/words.txt -
"""

from mapmill import Job


def words(offset, line):
    for word in line.split():
        yield word, 1


def total(word, counts):
    yield word, sum(counts)


job = Job(mapper=words, combiner=total, reducer=total)
