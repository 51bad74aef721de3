"""Words that occur five times or more, without case, punctuation or stop words.

mapmill run examples/textbook/common_words.py examples/textbook/data/story.txt -
"""

import string

from mapmill import Job

STOP_WORDS = {"a", "an", "and", "in", "is", "it", "of", "the", "to"}


def clean(word):
    return word.strip(string.punctuation).lower()


def mapper(offset, line):
    for word in line.split():
        word = clean(word)
        if word and word not in STOP_WORDS:
            yield word, 1


def reducer(word, counts):
    total = sum(counts)
    if total >= 5:
        yield word, total


job = Job(mapper=mapper, reducer=reducer)
