"""Autocomplete from trigrams: the three likeliest words after each pair seen at least five times."""

import string
from collections import Counter

from mapmill import Job

NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
MIN_COUNT = 5


def tokenize(text):
    return text.lower().translate(NO_PUNCTUATION).split()


def ngrams(tokens, n):
    return zip(*[tokens[i:] for i in range(n)])


def mapper(_, line):
    for gram in ngrams(tokenize(line), 3):
        yield " ".join(gram[:-1]), gram[-1]


def reducer(prefix, followers):
    counts = Counter(followers)
    total = sum(counts.values())
    if total >= MIN_COUNT:
        best = sorted(counts.items(), key=lambda kv: (-kv[1], kv[0]))[:3]
        yield prefix, (total, ", ".join(f"{word}:{n}" for word, n in best))


job = Job(mapper=mapper, reducer=reducer)
