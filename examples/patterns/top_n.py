"""The three most frequent words.

mapmill run examples/patterns/top_n.py examples/data/pages -

No word can be ruled out before its count is whole, so ranking is a second step. There, all words go
to one key, but Top lets only each map task's best three through the shuffle.
"""

from mapmill import Job, Sum, Top


def words(offset, line):
    for word in line.split():
        yield word, 1


def under_one_key(word, count):
    # Tuples compare by their first field. A None key is left out of the output.
    yield None, (count, word)


job = Job(mapper=words, reducer=Sum).then(Job(mapper=under_one_key, reducer=Top(3)))
