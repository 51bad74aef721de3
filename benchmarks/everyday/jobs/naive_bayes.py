"""Train naive Bayes: count each word under each label, then take smoothed log probabilities."""

import math
import re

from mapmill import Job, Sum

WORD = re.compile(r"[a-z']+")
VOCABULARY = 50_000


def count_words(_, line):
    label, _, text = line.partition("\t")
    for word in WORD.findall(text.lower()):
        yield (label, word), 1


def by_label(key, n):
    label, word = key
    yield label, (word, n)


def probabilities(label, counts):
    counts = dict(counts)
    total = sum(counts.values())
    for word, n in counts.items():
        yield (label, word), "%.5f" % math.log((n + 1) / (total + VOCABULARY))  # noqa: UP031


job = Job(mapper=count_words, reducer=Sum).then(Job(mapper=by_label, reducer=probabilities))
